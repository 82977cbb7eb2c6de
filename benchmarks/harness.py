"""What every benchmark suite shares: timing, running an R peer, and one row of the result."""

import json
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

PEERS = Path(__file__).parent / "peers"


@dataclass(frozen=True)
class Row:
    """`ratio` is larger when we do better, and is held against `target`."""

    work: str
    ours: str
    peer: str
    ratio: float
    target: float


@dataclass(frozen=True)
class Bench:
    data: Path  # the folder with the outside data sets
    rscript: str
    scratch: Path

    def r(self, script, *arguments, rscript=None):
        """Run peers/SCRIPT and read the JSON on its last line of output."""
        command = [rscript or self.rscript, str(PEERS / script), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=PEERS, check=False)
        if done.returncode:
            raise SystemExit(f"{script} failed:\n{done.stderr}")
        return json.loads(done.stdout.strip().splitlines()[-1])


def seconds(work):
    """The median wall time of `work()` after one warm-up call, over at least three calls and one second."""
    work()
    times = []
    while len(times) < 3 or sum(times) < 1:
        times.append(timed(work))
    return statistics.median(times)


def in_turns(*measures, rounds=5):
    """The median of each measure. They take turns, so that a machine whose speed drifts treats them alike."""
    return np.median([[measure() for measure in measures] for _ in range(rounds)], axis=0).tolist()


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def duration(time_taken):
    return f"{time_taken:.3g} s" if time_taken >= 1 else f"{1000 * time_taken:.3g} ms"


def faster(work, ours, peer_name, peer, target):
    """The row for two times in seconds."""
    return Row(work, duration(ours), f"{peer_name}: {duration(peer)}", peer / ours, target)
