"""A progress bar for long runs."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

QUIET_SECONDS = 1.0


@contextmanager
def progress_bar(description: str, total: int, show: bool | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the amount of work done so far.

    The bar appears on standard error once the run has lasted a second. With `show=None`, it appears only
    in a terminal or a notebook.
    """
    if show is None:
        show = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
    started = time.monotonic()
    bar = None

    def update(done: int) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)
        elif show and time.monotonic() - started > QUIET_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), redirect_stdout=False))
            bar.add_task(description, total=total, completed=done)

    with ExitStack() as stack:
        yield update
