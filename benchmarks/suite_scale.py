"""One fit on 100,000 and on 1,000,000 subjects, each in a process of its own so that its peak memory is known."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from harness import Row, duration, seconds

import followup as fu


def measure(subjects):
    """Seconds for a fit with contrasts, and the peak gigabytes of the process, the table included."""
    steps = np.arange(6)
    data = fu.simulate(
        means={"a": 0 * steps, "b": 0.1 * steps},
        n=subjects // 2,
        sd=2 + steps / 3,
        correlation=0.5,
        dropout=fu.Dropout(0.3, previous=0.5, gaps=0.03),
        covariates={"base": fu.Covariate(mean=20, sd=4, effect=0.5)},
        seed=1,
    )
    time = seconds(lambda: fu.fit("y ~ base + arm * visit + us(visit | subject)", data).contrasts("arm", by="visit"))
    return time, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def run(bench):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        (small, _), (large, memory) = pool.map(measure, [100_000, 1_000_000])
    peer = f"limit: 13 x the {duration(small)} of 100,000"
    yield Row("1,000,000 subjects x 6 visits, time", duration(large), peer, 13 * small / large, 1)
    yield Row("1,000,000 subjects x 6 visits, memory", f"{memory:.2f} GB", "limit: 4 GB", 4 / memory, 1)
