"""The command line as a whole process, with its imports."""

import os
import subprocess
import sys
from functools import partial

from harness import PEERS, faster, in_turns, seconds, timed
from suite_fitting import FEV

PANSS = ["panss ~ Treat * week + us(week | Id)", "--wide", "Week1,Week4,Week8", "--missing", "complete"]


def process(*command, **environment):
    return lambda: subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def followup(*arguments, **environment):
    return process(sys.executable, "-m", "followup", *arguments, **environment)


def run(bench):
    fev, panss, glaucoma = (bench.data / name for name in ("fev_data.rda", "Schizo_PANSS.rda", "glaucoma.rds"))
    ours, peer = in_turns(
        partial(timed, followup("fit", fev, FEV, "--contrasts", "ARMCD", "--by", "AVISIT")),
        partial(timed, process(bench.rscript, PEERS / "fev_process.R", fev)),
        rounds=9,
    )
    yield faster("FEV from the command line", ours, "Rscript, mmrm and emmeans", peer, 1)
    yield faster("`followup --help`", seconds(followup("--help")), "limit", 0.3, 1)
    for name, arguments in (("PANSS", [panss, *PANSS]), ("Glaucoma", [glaucoma, "progression ~ iop"])):
        for ending in ("html", "pdf"):
            ours = seconds(followup("sample", *arguments, "--seed", "1", "--report", bench.scratch / f"r.{ending}"))
            yield faster(f"{name} posterior and report, {ending.upper()}", ours, "limit", 6, 1)
    first = timed(followup("sample", panss, *PANSS, NUMBA_CACHE_DIR=str(bench.scratch / "empty-cache")))
    yield faster("First `followup sample`, with compiling", first, "limit", 15, 1)
