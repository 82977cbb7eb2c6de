"""Run many small jobs here, on local cores or on a Dask cluster, with the same results."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from math import ceil
from pickle import PicklingError
from typing import Any

from followup.errors import LimitError, OptionError, check_count, import_extra
from followup.linalg import one_blas_thread
from followup.progress import progress_bar

TRIAL_SECONDS = 0.1  # work done here first, to learn how long an item takes
WORTH_WORKERS_SECONDS = 3.0  # worker processes take about a second to start
BATCH_SECONDS = (0.02, 0.25)  # long enough to outweigh sending it, and short enough to show progress
CONNECT_SECONDS = 10
MAX_WORKERS = 512

Batch = tuple[int, Sequence[Any]]  # the position of its first item, and the items or their results


def check_workers(workers: Any, client: Any) -> None:
    if workers is not None:
        check_count("workers", workers)
        if workers > MAX_WORKERS:
            raise LimitError(f"workers is {workers:,}; the limit is {MAX_WORKERS}. Use about one for each core.")
    if workers is not None and client is not None:
        raise OptionError("Give either workers, for local processes, or a Dask client, not both.")
    if client is not None and not isinstance(client, str) and not hasattr(client, "nthreads"):
        raise OptionError(f"client takes a Dask client or the address of a scheduler, not {client!r:.60}.")


def run_all(
    work: Callable[[Any], Any],
    items: Sequence[Any],
    *,
    workers: int | None,
    client: Any,
    progress: bool | None,
    description: str,
) -> list[Any]:
    """[work(item) for item in items]. Without `workers` or `client`, all cores are used once that pays."""
    results: list[Any] = [None] * len(items)
    done = 0
    with (
        progress_bar(description, len(items), progress) as show,
        _connected(client) as cluster,
        closing(_batches(work, items, workers, cluster)) as batches,
    ):
        for start, batch in batches:
            results[start : start + len(batch)] = batch
            done += len(batch)
            show(done)
    return results


def _batches(
    work: Callable[[Any], Any], items: Sequence[Any], workers: int | None, cluster: Any
) -> Generator[Batch, None, None]:
    # The first item pays for imports and compiling, so it is not timed. A wrong option also fails here, and plainly.
    yield _run_batch(work, (0, items[:1]))
    done, started = 1, time.perf_counter()
    with one_blas_thread():
        while done < len(items) and (workers == 1 or time.perf_counter() - started < TRIAL_SECONDS):
            yield done, [work(items[done])]
            done += 1
            if cluster is not None or (workers or 1) > 1:
                break
    if done >= len(items):
        return
    each = max(1e-6, (time.perf_counter() - started) / max(1, done - 1))
    left = len(items) - done
    if cluster is not None:
        workers = max(1, sum(cluster.nthreads().values()))
    elif workers is None:
        workers = _cores() if each * left > WORTH_WORKERS_SECONDS else 1
    batches = list(_split(items, done, workers, each))
    if cluster is not None:
        yield from _on_cluster(work, batches, cluster)
    elif workers > 1:
        yield from _on_cores(work, batches, min(workers, left))
    else:
        yield from (_run_batch(work, batch) for batch in batches)


def _split(items: Sequence[Any], start: int, workers: int, seconds_each: float) -> Iterator[Batch]:
    """Batches shrink towards the end, so that the workers finish together."""
    least, most = (ceil(seconds / seconds_each) for seconds in BATCH_SECONDS)
    least = min(least, ceil((len(items) - start) / (4 * workers)))
    while start < len(items):
        size = min(most, max(least, (len(items) - start) // (4 * workers)))
        yield start, items[start : start + size]
        start += size


def _run_batch(work: Callable[[Any], Any], batch: Batch) -> Batch:
    with one_blas_thread():
        return batch[0], [work(item) for item in batch[1]]


def _cores() -> int:
    from joblib import cpu_count  # it heeds affinity and container quotas

    return cpu_count()


def _on_cores(work: Callable[[Any], Any], batches: list[Batch], workers: int) -> Iterator[Batch]:
    from joblib import Parallel, delayed, parallel_config

    # loky starts workers that do not import the caller's script, so no `__main__` guard is needed.
    with parallel_config(backend="loky", inner_max_num_threads=1):
        pool = Parallel(n_jobs=workers, batch_size=1, max_nbytes=None, return_as="generator_unordered")
    try:
        yield from pool(delayed(_run_batch)(work, batch) for batch in batches)
    except PicklingError as error:
        raise OptionError("The analysis holds something that cannot be sent to a worker. Use workers=1.") from error


def _on_cluster(work: Callable[[Any], Any], batches: list[Batch], client: Any) -> Iterator[Batch]:
    from distributed import as_completed

    # Nothing is scattered: Dask can redo a task that was lost with its worker, but cannot restore scattered data.
    futures = [client.submit(_run_batch, work, batch, pure=False) for batch in batches]
    try:
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
            future.release()
    finally:
        client.cancel(futures)


@contextmanager
def _connected(client: Any) -> Iterator[Any]:
    """An address is connected to for this run; a client is the caller's to close."""
    with ExitStack() as stack:
        if isinstance(client, str):
            distributed = import_extra("distributed", "dask", "Running on a cluster")
            try:
                client = stack.enter_context(distributed.Client(client, timeout=CONNECT_SECONDS, set_as_default=False))
            except (OSError, ValueError) as error:
                raise OptionError(
                    f"No Dask scheduler answers at {client!r} ({error}). Give its address as tcp://HOST:PORT."
                ) from None
        yield client
