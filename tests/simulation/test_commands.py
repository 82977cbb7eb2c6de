"""`followup simulate` and `followup fit-many` give what the library gives."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import followup as fu
from followup.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
FORMULA = "y ~ x + arm * visit + us(visit | subject)"
PILOT_FORMULA = "change ~ baseline + arm * visit + us(visit | subject)"
TRIAL = fu.Trial(
    means={"placebo": [0, 0], "active": [1, 2]},
    sd=1,
    correlation=0.5,
    n=30,
    covariates={"x": fu.Covariate(effect=1)},
    dropout=fu.Dropout(0.3, previous=1),
)
TRIAL_TEXT = """
[trial]
means = { placebo = [0, 0], active = [1, 2] }
sd = 1
correlation = 0.5
n = 30
covariates.x.effect = 1
dropout = { rate = 0.3, previous = 1 }
"""
STUDY_TEXT = f'{TRIAL_TEXT}[study]\nformula = "{FORMULA}"\nreplicates = 4\nseed = 7\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copy(EXAMPLES / "trial.csv", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def simulate(capsys):
    def run(text, *flags, status=0):
        Path("study.toml").write_text(text)
        assert main(["simulate", "study.toml", *flags]) == status, capsys.readouterr().err
        captured = capsys.readouterr()
        return captured.err if status else json.loads(captured.out) if "--json" in flags else captured.out

    return run


def assert_same(records, table):
    pd.testing.assert_frame_equal(pd.DataFrame(records), table, check_dtype=False)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('n = [20, 30]\ndf = "kenward-roger"\nlevel = 0.8', {"n": [20, 30], "df": "kenward-roger", "level": 0.8}),
        (
            'analysis = "sample"\nprior = "beta ~ Normal(0, sd=1)"\nmargin = 1',
            {"analysis": "sample", "prior": fu.Prior(beta=fu.Normal(0, sd=1)), "margin": 1},
        ),
    ],
)
def test_a_file_states_the_study_of_the_library(simulate, text, options):
    expected = fu.study(TRIAL, FORMULA, replicates=4, seed=7, **options).summary()
    assert_same(simulate(STUDY_TEXT + text, "--json")["summary"], expected)


def test_flags_take_the_place_of_the_files_settings(simulate):
    flags = ["--n", "15,25", "--replicates", "3", "--seed", "0", "--level", "0.95", "--json"]
    expected = fu.study(TRIAL, "y ~ arm + cs(visit | subject)", n=[15, 25], replicates=3, seed=0).summary()
    assert_same(simulate(f"{STUDY_TEXT}level = 0.5", "y ~ arm + cs(visit | subject)", *flags)["summary"], expected)


@pytest.mark.parametrize("method", ['method = "conditional-mean"', "imputations = 20"])
def test_a_study_by_imputation(simulate, method):
    def jump(data, seed):
        options = {"method": "conditional-mean"} if "mean" in method else {"imputations": 20, "seed": seed}
        imputed = fu.impute(FORMULA, data, arm="arm", reference="placebo", strategy="jump-to-reference", **options)
        return imputed.analyze(delta=0.5).contrasts(alternative="greater").tail(1).loc[:, :"upper"]

    text = (
        f'{STUDY_TEXT}analysis = "impute"\nalternative = "greater"\nat.visit = "V2"\n'
        f'[impute]\nstrategy = "jump-to-reference"\n{method}\n[analyze]\ndelta = 0.5'
    )
    expected = fu.study(TRIAL, FORMULA, analysis=jump, replicates=4, seed=7).summary()
    assert expected["truth"].tolist() == [2]
    assert_same(simulate(text, "--json")["summary"], expected)


def test_a_study_from_pilot_data(simulate, capsys):
    fit = fu.fit(PILOT_FORMULA, fu.read("trial.csv"))
    expected = fu.study(fu.FittedTrial(fit, arm="arm"), PILOT_FORMULA, n=40, replicates=3, seed=1).summary()
    flags = ["--n", "40", "--replicates", "3", "--seed", "1", "--json"]
    text = f'[pilot]\ndata = "trial.csv"\nformula = "{PILOT_FORMULA}"\n[trial]\narm = "arm"\n[study]'
    assert_same(simulate(text, *flags)["summary"], expected)
    assert "trial.csv" in simulate(text, "--save-trial", "trial.csv", status=1)
    assert main(["simulate", "trial.csv", PILOT_FORMULA, "--arm", "arm", *flags]) == 0
    assert_same(json.loads(capsys.readouterr().out)["summary"], expected)


def test_tables_and_trials_are_saved(simulate):
    study = fu.study(TRIAL, FORMULA, replicates=4, seed=7)
    simulate(STUDY_TEXT, "--save-estimates", "each.csv", "--save-trial", "first.csv")
    np.testing.assert_allclose(fu.read("each.csv")["p_value"], study.estimates()["p_value"])
    np.testing.assert_allclose(fu.read("first.csv")["y"], study.data(1)["y"])
    simulate(TRIAL_TEXT, "--seed", "3", "--save", "one.csv")
    np.testing.assert_allclose(fu.read("one.csv")["y"], fu.simulate(TRIAL, seed=3)["y"])


def test_a_report_holds_the_study(simulate):
    simulate(STUDY_TEXT, "--n", "20,30", "--report", "study.html")
    assert FORMULA in Path("study.html").read_text()


def test_failures_are_printed(simulate):
    shown = simulate(STUDY_TEXT, "--n", "3", "--replicates", "12")
    assert "Commonest failures" in shown and "of 12 replicates failed" in shown


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[trial", "not valid TOML"),
        ("", "needs means and n"),
        ("trial = 3", "must be a table"),
        (f"{STUDY_TEXT}[studdy]", "Did you mean 'study'"),
        (STUDY_TEXT.replace("previous", "previus"), "Did you mean 'previous'"),
        (STUDY_TEXT.replace("x.effect = 1", "x = 1"), "[trial.covariates.x]"),
        (f"{STUDY_TEXT}workers = 3", "cannot set workers"),
        (f'{STUDY_TEXT}analysis = "anova"', "fit, sample, impute"),
        (f'{STUDY_TEXT}[impute]\nstrategy = "last-mean"', "go with analysis"),
        (f'{STUDY_TEXT}analysis = "impute"\n[impute]\nstrategy = "jump"', "jump"),
        (f'{STUDY_TEXT}analysis = "impute"\n[analyze]\ndelat = 1', "Did you mean 'delta'"),
        ("[pilot]\ndata = 1", "needs data"),
    ],
)
def test_a_faulty_file_gives_one_line(simulate, text, message):
    error = simulate(text, status=1)
    assert message in error and error.count("\n") == 1


def test_fit_many(capsys):
    data = fu.simulate(TRIAL, seed=0).assign(m1=lambda d: d["y"] ** 2, m2=lambda d: d["y"] + d["x"] ** 2, m3="ND")
    data.to_csv("markers.csv", index=False)
    flags = ["--outcomes", "m*", "--contrasts", "arm", "--by", "visit", "--reference", "placebo", "--df", "residual"]
    assert main(["fit-many", "markers.csv", FORMULA, *flags, "--json"]) == 0
    found = pd.DataFrame(json.loads(capsys.readouterr().out)["results"])
    with pytest.warns(fu.FollowupWarning):
        expected = fu.fit_many(FORMULA, data, "m*", contrasts="arm", by="visit", df="residual")
    np.testing.assert_allclose(found[["estimate", "df", "q_value"]], expected[["estimate", "df", "q_value"]])
    assert found["subjects"].iloc[0] == 60 and found["subjects"].isna().iloc[-1]
    assert main(["fit-many", "markers.csv", FORMULA, *flags, "--report", "many.html"]) == 0
    assert "must hold numbers" in capsys.readouterr().out and FORMULA in Path("many.html").read_text()
