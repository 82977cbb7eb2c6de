"""The quick form of simulation-based calibration. validation/calibration.py is the long one."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

sbc = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "validation" / "calibration.py")))
REPLICATES = {"us": 200, "us-complete": 300}


@pytest.mark.parametrize("name", sbc.CASES)
def test_ranks_are_uniform(name):
    ranks = sbc.ranks(sbc.CASES[name], REPLICATES.get(name, 50), seed=list(name.encode()), thin=5)
    assert sbc.p_value(ranks) > sbc.FALSE_ALARM / 10


def test_one_degree_of_freedom_too_many_is_caught():
    ranks = sbc.ranks(sbc.CASES["us-complete"], REPLICATES["us-complete"], seed=0, wrong_df=1, thin=5)
    assert sbc.p_value(ranks) < sbc.FALSE_ALARM / 10
