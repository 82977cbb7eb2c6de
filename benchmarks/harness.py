"""What every benchmark suite shares: timing, running an R peer, and one row of the result."""

import json
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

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


def seconds(work, budget=1.0):
    """The median wall time of `work()` after one warm-up call, over at least three calls."""
    work()
    times = []
    while len(times) < 3 or sum(times) < budget:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def duration(time_taken):
    return f"{time_taken:.3g} s" if time_taken >= 1 else f"{1000 * time_taken:.3g} ms"


def faster(work, ours, peer_name, peer, target):
    """The row for two times in seconds."""
    return Row(work, duration(ours), f"{peer_name}: {duration(peer)}", peer / ours, target)
