"""Fixtures for the outside data sets and reference answers, which are read in place."""

import functools
import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import followup as fu

SHARED = Path(os.environ.get("FOLLOWUP_SHARED", Path(__file__).resolve().parents[2] / "shared"))

settings.register_profile(
    "quick", derandomize=True, max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_runtest_makereport(item, call):
    """In CI nothing may skip: a skipped reference test would pass unseen."""
    if os.environ.get("CI") and call.excinfo is not None and call.excinfo.errisinstance(pytest.skip.Exception):
        reason = call.excinfo.value
        call.excinfo = pytest.CallInfo.from_call(lambda: pytest.fail(f"skipped in CI: {reason}"), call.when).excinfo


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the outside data sets are absent; set FOLLOWUP_SHARED to their folder")
    return SHARED


@pytest.fixture(scope="session")
def dataset(shared):
    """dataset("fev_data.rda") gives a fresh copy of that table."""
    read = functools.cache(lambda name: fu.read(shared / "data" / name))
    return lambda name: read(name).copy()


@pytest.fixture(scope="session")
def reference(shared):
    """reference("mmrm") gives the answers from R in mmrm.json."""
    return functools.cache(lambda name: json.loads((shared / "reference" / f"{name}.json").read_text()))
