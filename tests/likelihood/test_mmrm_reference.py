"""Agreement with mmrm 0.3.18, emmeans and car on outside data."""

import numpy as np
import pytest
from mmrm_cases import assert_agrees, fit_case

import followup as fu


def table_of(case, dataset):
    name = case["data"].split(",")[0]
    if name != "Schizo_PANSS.rda":
        return dataset(name)
    long = fu.to_long(dataset(name), [f"Week{week}" for week in (1, 2, 4, 6, 8)], visit="week", outcome="panss")
    return long.astype({"week": "category", "Treat": "category"})


@pytest.mark.parametrize("index", range(26))
def test_case_agrees(index, dataset, reference):
    case = reference("mmrm")[index]
    assert_agrees(fit_case(case, table_of(case, dataset)), case)


def test_every_case_is_covered(reference):
    assert len(reference("mmrm")) == 26


@pytest.mark.parametrize("name", ["panss", "simulated"])
def test_complete_case_ml_agrees_with_iterated_gls(name, dataset, reference):
    if name == "panss":
        data = fu.to_long(dataset("Schizo_PANSS.rda"), ["Week1", "Week4", "Week8"], visit="week", outcome="panss")
    else:
        data = dataset("simulated.csv.gz")
    expected = reference("core")[name]
    fit = fu.fit(expected["model"].split(";")[0], data, method="ml", missing="complete")
    table = fit.coefficients()
    np.testing.assert_allclose(table["estimate"], expected["ml"]["beta"], rtol=1e-6)
    np.testing.assert_allclose(table["std_error"], expected["ml"]["se"], rtol=1e-6)
    np.testing.assert_allclose(fit.covariance, expected["ml"]["sigma"], rtol=1e-6)
    assert fit.loglik == pytest.approx(expected["ml"]["loglik"], abs=1e-6)
    assert np.all(np.diff(fit.convergence.trace) >= -1e-7)
