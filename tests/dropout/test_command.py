"""followup impute gives what the library gives."""

import json

import pandas as pd
import pytest
from dropout import dense
from dropout.dense import MODEL, STRATEGIES, draws, means, trial
from numpy.testing import assert_allclose

from followup.cli import main

DATA = trial(n=40)
MEANS = ["--method", "conditional-mean"]


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("trial.csv", index=False)

    def run(*flags, status=0):
        assert main(["impute", "trial.csv", MODEL, "--arm", "arm", "--reference", "placebo", *flags]) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out) if "--json" in flags else out

    return run


def test_strategies_side_by_side_with_tipping_points(run):
    flags = ["--strategy", "all", "--tipping-point", "--deltas", "0:4:3", "--reference-deltas", "-1,0", "--means"]
    result = run("--imputations", "20", "--seed", "1", *flags, "--json")
    imputed = draws(DATA)
    found, expected = pd.DataFrame(result["contrasts"]), imputed.compare()
    assert result["strategies"] == STRATEGIES
    assert list(found.columns) == list(expected.columns)
    assert_allclose(found[["estimate", "std_error"]], expected[["estimate", "std_error"]], rtol=1e-6)
    assert result["tipping_points"][0]["delta"] == pytest.approx(imputed.tipping_point().delta, rel=1e-6)
    assert (len(result["tipping_grid"]), len(result["means"])) == (5 * 3 * 2, 5 * 8)


@pytest.mark.parametrize(
    ("flags", "delta"),
    [
        (["--delta", "-2.5"], -2.5),
        (["--delta", "0,1,2,3"], [0, 1, 2, 3]),
        (["--delta", "V4=3"], {"V4": 3}),
        (["--delta", "placebo=-1", "--delta", "active=0,0,1,2"], {"placebo": -1, "active": [0, 0, 1, 2]}),
    ],
)
def test_delta(run, flags, delta):
    found = pd.DataFrame(run(*MEANS, *flags, "--json")["contrasts"])
    assert_allclose(found.estimate, means(DATA).analyze(delta=delta).contrasts().estimate, rtol=1e-6)


def test_events_file_and_export(run):
    events = dense.as_table({subject: (at, STRATEGIES[subject % 4]) for subject, at in dense.dropouts(DATA).items()})
    events.to_csv("events.csv", index=False)
    assert "by-subject" in run(*MEANS, "--events", "events.csv", "--delta", "1", "--save-completed", "out.csv")
    assert_allclose(pd.read_csv("out.csv").y, means(DATA, events=events).completed(delta=1).y, atol=1e-6)
    for name in ("trial.csv", "events.csv"):
        assert "overwrite" in run("--events", "events.csv", "--save-completed", name, status=1)


def test_reading_and_report(run, tmp_path):
    out = run(*MEANS, "--strategy", "MAR,JR", "--tipping-point", "--explain", "--report", "out.html")
    estimate = means(DATA, strategy="JR").analyze().contrasts().estimate[3]
    assert f"difference {estimate:.2f}" in " ".join(out.split())
    assert "jump-to-reference" in (tmp_path / "out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--strategy", "MAR,jump"], "no strategy 'jump'"),
        (["--delta", "three"], "must be a number"),
        (["--deltas", "0,1"], "go with --tipping-point"),
        (["--tipping-point", "--deltas", "0:4"], "FROM:TO:COUNT"),
        (["--weights", "x"], "no weight"),
    ],
)
def test_mistakes_give_one_line(run, flags, message):
    error = run(*MEANS, *flags, status=1)
    assert message in error
    assert error.count("\n") == 1
