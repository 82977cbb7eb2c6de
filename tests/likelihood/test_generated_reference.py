"""Agreement with mmrm and nlme on a simulated three-arm trial; tests/reference holds it and the scripts."""

import json
from pathlib import Path

import pandas as pd
import pytest
from mmrm_cases import assert_agrees, assert_rows, fit_case, in_order_of

import followup as fu
from followup.covariance import STRUCTURES

FOLDER = Path(__file__).parents[1] / "reference"
CASES = json.loads((FOLDER / "mmrm.json").read_text())
DATA = pd.read_csv(FOLDER / "three_arms.csv")
COLUMNS = {name: name for name in ("estimate", "std_error", "df")}


def label(case):
    return " ".join([case["formula"].rpartition("+ ")[2], case.get("method", ""), case.get("vcov", "")])


@pytest.mark.parametrize("case", CASES["mmrm"], ids=label)
def test_agrees_with_mmrm(case):
    fit = fit_case(case, DATA)
    assert_agrees(fit, case)
    assert_rows(
        fit.means("arm", by="visit", weights="proportional", at={"baseline": 25}), case["proportional"], COLUMNS
    )
    assert_rows(fit.contrasts("arm", by="visit", pairwise=True, adjust="holm"), case["holm"], {"p_value": "p_value"})
    assert_rows(fit.anova(type=2), case["type2"], {"df_num": "Df", "df": "Res.Df", "statistic": "F"})
    if case["method"] == "reml":
        assert fit.aicc == pytest.approx(case["aicc"], abs=2e-4)


@pytest.mark.parametrize("case", CASES["nlme"], ids=label)
def test_structures_that_mmrm_lacks_agree_with_nlme(case):
    fit = fu.fit(case["formula"], DATA)
    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-4)
    table = in_order_of(fit.coefficients(), case["coefficients"])
    assert_rows(table, case["coefficients"], {"estimate": "estimate", "std_error": "std_error"})


def test_every_structure_has_a_reference():
    assert {label(case).partition("(")[0] for case in CASES["mmrm"] + CASES["nlme"]} == set(STRUCTURES)
