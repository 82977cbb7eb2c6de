"""Messages speak of the flags that the running command has, and leave the user's own text alone."""

from pathlib import Path

import pytest

import followup as fu
from followup.cli import main
from followup.cli.messages import with_flags

TRIAL = Path(__file__).parents[2] / "examples" / "trial.csv"
FORMULA = "change ~ arm * visit + us(visit | subject)"
FLAGS = {"--df", "--arm", "--at", "--na", "--missing", "--text", "--draws", "--pairwise", "--visit-order"}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('Or choose df="satterthwaite".', "Or choose --df satterthwaite."),
        ("Give arm= one of: a, b.", "Give --arm one of: a, b."),
        ("Give text=['my id'].", "Give --text 'my id'."),
        ("Keep at most draws=12,500; then stop.", "Keep at most --draws 12500; then stop."),
        ("A reference or pairwise=True, not both.", "A reference or --pairwise, not both."),
        ("As in at={'x': [1, 2.5]} (--at on the command line).", "As in --at x=1,2.5."),
        ("State it with visit_order=[...] (--visit-order on the command line).", "State it with --visit-order."),
        ('Give missing=["-99"], or use missing="available".', "Give --na -99, or use --missing available."),
        ('Use method="bayes".', None),
        ("The data have no column 'the arm=\"a\" df= x'.", None),
        ("Choose from: arm=1, arm=high.", None),
        ("It has df=3. Use InverseWishart(df=6, scale=...).", None),
    ],
)
def test_keywords_become_flags(message, expected):
    assert with_flags(message, FLAGS) == (expected or message)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sample", TRIAL, FORMULA, "--adjust", "holm"], "sample has no --adjust. A posterior has no p-values"),
        (["sample", TRIAL, FORMULA, "--method", "ml"], "no choice between ML and REML"),
        (["sample", TRIAL, FORMULA, "--df", "kenward-roger"], "needs no approximate degrees of freedom"),
        (["sample", TRIAL, FORMULA, "--prior", "residual ~ InverseWishart(df=2, scale=1)"], "but has df=2"),
        (["impute", TRIAL, FORMULA, "--contrasts", "arm"], "always contrasts the levels of --arm"),
        (["impute", TRIAL, FORMULA, "--arm", "arm", "--strategy", "JR"], "Give --reference one of"),
        (["fit", TRIAL, "change", "~", "arm"], "Put quotes around a formula"),
        (["fit", FORMULA, TRIAL], "the file first"),
        (["fit", TRIAL, FORMULA, "--missing", "-99"], "use --na"),
        (["fit", TRIAL, FORMULA, "--means", "arm", "--mean-weights", "cells"], "--mean-weights cannot be 'cells'"),
        (["fit", TRIAL, FORMULA, "--units", "points"], "go with --explain or --report"),
        (["fit", TRIAL, FORMULA, "--title", "Mine"], "goes with --report"),
        (["fit", "wide.csv", "y ~ week + us(week | id)"], "stack them with --wide Week1,Week4"),
        (["simulate", "study.toml"], 'with method="reml"'),
    ],
)
def test_a_beginners_mistake_is_answered(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("wide.csv").write_text("id,Week1,Week4\n1,2,3\n2,4,4\n")
    Path("study.toml").write_text(
        "[trial]\nmeans = {a = [0, 0], b = [0, 1]}\nsd = 1\ncorrelation = 0.5\nn = 20\n"
        '[study]\nformula = "y ~ arm * visit + us(visit | subject)"\n'
        'method = "ml"\ndf = "kenward-roger"\nreplicates = 2\n'
    )
    assert main(list(map(str, arguments))) > 0
    assert message in capsys.readouterr().err


def test_long_facts_wrap_and_coded_groups_are_pointed_out(capsys, tmp_path):
    data = fu.read(TRIAL)
    data.assign(diet=data["subject"] % 3 + 1).to_csv(path := tmp_path / "in.csv", index=False)
    assert (
        main(["fit", str(path), "change ~ diet + us(visit | subject)", "--missing", "complete", "--contrasts", "diet"])
        == 0
    )
    printed = capsys.readouterr().out
    facts = printed.partition("\n\n")[0].splitlines()
    assert max(map(len, facts)) <= 100
    assert facts[2].startswith(" " * len("Log-likelihood: "))
    assert "C(diet)" in printed


def test_a_report_says_what_the_threshold_and_the_scale_are(tmp_path):
    flags = ["--contrasts", "arm", "--by", "visit", "--threshold", "0.3", "--standardize", "--draws", "200"]
    assert main(["sample", str(TRIAL), FORMULA, *flags, "--seed", "1", "--report", str(tmp_path / "r.html")]) == 0
    caption = "Contrasts in standard deviations, with the probability of a value below and above 0.3."
    assert caption in (tmp_path / "r.html").read_text(encoding="utf-8")
