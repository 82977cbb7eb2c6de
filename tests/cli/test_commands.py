"""The command line gives the library's numbers, and one line for bad input."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from trials import assert_same

import followup as fu
from followup.cli import main

TRIAL = Path(__file__).parents[2] / "examples" / "trial.csv"
DATA = fu.read(TRIAL)
FORMULA = "change ~ baseline + arm * visit + us(visit | subject)"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        code = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed.err if status else json.loads(printed.out) if "--json" in arguments else printed.out

    return run


def test_fit_gives_the_librarys_tables(run):
    result = run(
        "fit", TRIAL, FORMULA, "--json", "--df", "kenward-roger", "--anova", "--level", "0.9",
        "--means", "arm", "--contrasts", "arm", "--by", "visit", "--reference", "placebo", "--at", "baseline=20",
        "--adjust", "holm", "--family", "all", "--alternative", "less", "--test", "baseline = 0.1",
        "--joint-test", "baseline, arm[T.placebo]", "--compare", FORMULA.replace("us(", "cs("),
        "--residuals", "pearson", "--predict", TRIAL, "--conditional",
    )  # fmt: skip
    fit = fu.fit(FORMULA, DATA, df="kenward-roger")
    options = {"by": "visit", "at": {"baseline": 20}, "level": 0.9}
    expected = {
        "coefficients": fit.coefficients(level=0.9),
        "means": fit.means("arm", **options),
        "contrasts": fit.contrasts(
            "arm", reference="placebo", adjust="holm", family="all", alternative="less", **options
        ),
        "tests": fit.test("baseline = 0.1", level=0.9, alternative="less"),
        "predictions": fit.predict(DATA, conditional=True, level=0.9),
    }
    for name, table in expected.items():
        assert_same(pd.DataFrame(result[name]), table, columns=["estimate", "std_error", "df", "upper"])
    assert_same(pd.DataFrame(result["anova"]), fit.anova(), columns=["statistic", "p_value"])
    np.testing.assert_allclose(pd.DataFrame(result["residuals"])["residual"], fit.residuals("pearson"))
    assert result["contrasts"][0]["lower"] is None
    assert (result["comparison"][1]["df"], result["joint_test"][0]["df_num"]) == (8, 2)
    assert (result["loglik"], result["left_out"]["rows"]) == (fit.loglik, fit.exclusions.rows_by_reason)


def test_a_wide_file_takes_its_names_from_the_formula(run):
    wide = DATA.pivot(index=["subject", "arm"], columns="week", values="change").add_prefix("Week").reset_index()
    wide.to_csv("wide.csv", index=False)
    formula, options = "change ~ arm * week + us(week | subject)", ["--missing", "complete", "--method", "ml"]
    result = run("fit", "wide.csv", formula, "--wide", "Week2,Week4,Week8,Week12", *options, "--json")
    assert result["visits"] == [2, 4, 8, 12]
    assert_same(
        pd.DataFrame(result["coefficients"]), fu.fit(formula, DATA, missing="complete", method="ml").coefficients()
    )
    left_out = wide.isna().any(axis=1).sum()
    assert f"left out {left_out} " in run("fit", "wide.csv", formula, "--wide", "Week2,Week4,Week8,Week12", *options)


def test_describe_by_group(run):
    result = run("describe", TRIAL, "change", "--by", "arm", "--json")
    assert [row["mean"] for row in result["description"]] == pytest.approx(
        DATA.groupby("arm")["change"].mean().tolist()
    )


def test_sample_gives_the_librarys_draws(run):
    priors = ["--prior", "beta ~ Normal(0, var=100)", "--prior", "residual ~ InverseWishart(df=5, scale=10)"]
    result = run(
        "sample", TRIAL, FORMULA, *priors, "--seed", "3", "--draws", "600", "--probability", "baseline < -0.3",
        "--contrasts", "arm", "--by", "visit", "--threshold", "2", "--save-draws", "draws.csv", "--json",
    )  # fmt: skip
    prior = fu.Prior(beta=fu.Normal(0, var=100), residual=fu.InverseWishart(df=5, scale=10))
    post = fu.sample(FORMULA, DATA, prior=prior, seed=3, draws=600)
    assert_same(pd.DataFrame(result["summary"]), post.summary(), columns=["mean", "sd", "rhat"])
    assert_same(
        pd.DataFrame(result["contrasts"]), post.contrasts("arm", by="visit", threshold=2), columns=["prob_above"]
    )
    assert result["probabilities"][0]["probability"] == post.probability("baseline < -0.3")
    np.testing.assert_allclose(pd.read_csv("draws.csv")["baseline"], post["baseline"].ravel())


def test_sample_checks_and_predictions(run):
    import xarray

    result = run(
        "sample", TRIAL, FORMULA, "--seed", "1", "--draws", "300", "--compare", "change ~ 1 + us(visit | subject)",
        "--predict-missed", "--predict", TRIAL, "--show", "corr", "--save-draws", "draws.nc", "--json",
    )  # fmt: skip
    assert result["cross_validation"][0]["model"] == FORMULA
    assert (len(result["missed_visits"]), len(result["predictions"])) == (DATA["change"].isna().sum(), len(DATA))
    assert len(result["summary"]) == 6
    with xarray.open_datatree("draws.nc") as tree:
        assert tree["posterior"].sizes["draw"] == 300


def test_unconverged_chains_are_said_to_be(run):
    assert "Note: " in run("sample", TRIAL, FORMULA, "--draws", "10", "--seed", "1", "--probability", "baseline < 0")


def test_tables_are_saved(run):
    run("fit", TRIAL, FORMULA, "--contrasts", "arm", "--save", "out.csv")
    assert_same(pd.read_csv("out.csv"), fu.fit(FORMULA, DATA).contrasts("arm"))
    run("fit", TRIAL, FORMULA, "--save", "out.xlsx")
    assert fu.read("out.xlsx", sheet="covariance").shape == (4, 5)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["fit", "absent.csv", FORMULA], 1, "absent.csv"),
        (["fit", "in.csv", "change ~ baselin"], 1, "Did you mean 'baseline'"),
        (["fit", "in.csv", "change ~ (arm"], 1, "Cannot read"),
        (["fit", "in.csv", FORMULA, "--df", "kenward-roger", "--method", "ml"], 1, "--method reml"),
        (["fit", "in.csv", FORMULA, "--contrasts", "arm", "--reference", "plasebo"], 1, "Did you mean 'placebo'"),
        (["fit", "in.csv", FORMULA, "--by", "visit"], 1, "go with --means"),
        (["fit", "in.csv", FORMULA, "--level", "95"], 1, "between 0 and 1"),
        (["fit", "in.csv", FORMULA, "--save", "in.csv"], 1, "overwrite the input"),
        (["fit", "in.csv", FORMULA, "--report", "out.docx"], 1, ".pdf"),
        (["fit", "in.csv", FORMULA, "--metod", "ml"], 2, "--method"),
        (["fit", "in.csv"], 2, "FORMULA"),
        (["sample", "in.csv", FORMULA, "--prior", "beta ~ Normal(0, 1)"], 1, "sd="),
        (["sample", "in.csv", FORMULA, "--save-draws", "in.csv"], 1, "overwrite the input"),
        (["describe", "in.csv", "--by", "arms"], 1, "Did you mean 'arm'"),
    ],
)
def test_bad_input_gives_one_line_and_changes_nothing(run, arguments, status, message):
    shutil.copy(TRIAL, "in.csv")
    error = run(*arguments, status=status)
    assert message in error
    assert error.count("\n") == 1
    assert [path.name for path in Path().iterdir()] == ["in.csv"]
    assert Path("in.csv").read_bytes() == TRIAL.read_bytes()


@pytest.mark.parametrize("label", ["<script>", "=1+1", "$x$", "[bold]", "#let", "安慰剂", "\x1b[31mred"])
def test_labels_reach_the_terminal_and_the_workbook_as_typed(run, label):
    DATA.replace({"arm": {"placebo": label}}).to_csv("in.csv", index=False)
    printed = run("fit", "in.csv", FORMULA, "--means", "arm", "--save", "out.xlsx")
    assert "\x1b" not in printed
    assert "\n" + label.replace("\x1b", "\\x1b") + " " in printed
    assert label in fu.read("out.xlsx", sheet="means")["arm"].tolist()


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [(["--help"], ["numpy", "pandas"]), (["fit", str(TRIAL), FORMULA], ["numba", "matplotlib", "scipy.stats"])],
)
def test_commands_import_only_what_they_need(arguments, heavy):
    script = f"import sys; from followup.cli import main; main({arguments}); print(set({heavy}) & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.endswith("set()\n")


def test_describe_explains_only_the_columns_named(run):
    reading = " ".join(run("describe", TRIAL, "change", "--explain", "--report", "out.html", "--json")["reading"])
    assert "change" in reading
    assert "baseline" not in reading
