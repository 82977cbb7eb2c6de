"""The antidepressant trial against rbmi, and the whole of PANSS."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import followup as fu

MODEL = "CHANGE ~ BASVAL*VISIT + THERAPY*VISIT + us(VISIT | PATIENT)"
ARMS = {"arm": "THERAPY", "reference": "PLACEBO"}


@pytest.mark.parametrize("number", range(7))
def test_conditional_means_and_jackknife_agree_with_rbmi(dataset, reference, number):
    case = reference("imputation")["cases"][number]
    data = dataset("antidepressant_data.rda")
    imputed = fu.impute(MODEL, data, **ARMS, strategy=case["strategy"], method="conditional-mean")
    table = imputed.analyze("CHANGE ~ THERAPY + BASVAL", delta=case["delta"]).contrasts()
    assert table.VISIT.tolist() == [row["visit"] for row in case["contrasts"]]
    for column in ("estimate", "std_error", "p_value"):
        assert_allclose(table[column], [row[column] for row in case["contrasts"]], atol=1e-3)


def test_bayesian_imputation_agrees_with_the_published_results_of_rbmi(dataset):
    """The CAMIS project's figures, which are rounded to two decimals and have Monte Carlo error of their own."""
    published = {"MAR": (-2.83, 1.12), "CR": (-2.39, 1.11), "JR": (-2.15, 1.14), "CIR": (-2.48, 1.11)}
    data = dataset("antidepressant_data.rda")
    imputed = fu.impute(f"{MODEL} + GENDER", data, **ARMS, imputations=5000, seed=1)
    table = imputed.compare("CHANGE ~ THERAPY + BASVAL + GENDER", strategies=list(published)).query("VISIT == '7'")
    estimate, std_error = np.array(list(published.values())).T
    assert (abs(table.estimate - estimate) < 0.005 + 4 * np.sqrt(2) * table.mcse).all()
    # The between-imputation variance has a relative error of sqrt(2 / M), and is a share fmi of the squared error.
    assert (abs(table.std_error - std_error) < 0.005 + 4 * table.std_error * table.fmi / np.sqrt(5000)).all()


def test_panss_with_a_numeric_arm_and_week(dataset):
    weeks = ["Week1", "Week2", "Week4", "Week6", "Week8"]
    data = fu.to_long(dataset("Schizo_PANSS.rda"), weeks, visit="week", outcome="panss")
    formula = "panss ~ Treat * C(week) + us(week | Id)"
    imputed = fu.impute(formula, data, arm="Treat", reference="-1", method="conditional-mean")
    table = imputed.analyze().contrasts()
    expected = fu.fit(formula, data).contrasts("Treat", by="week", reference=-1)
    assert imputed.exclusions.subjects_used == 2151
    assert table.contrast.tolist() == expected.contrast.tolist()
    assert_allclose(table.estimate, expected.estimate, atol=1e-6)
    assert_allclose(table.std_error, expected.std_error, rtol=0.1)  # one is robust, the other model-based
