"""Fit a reference case that was made with R's mmrm, and hold the fit to it."""

import re

import numpy as np
import pytest

import followup as fu

VCOV = {"Empirical": "cr0", "Empirical-Bias-Reduced": "cr2", "Empirical-Jackknife": "cr3"}


def fit_case(case, data):
    options = {"method": case["method"], "df": case["df"].lower(), "vcov": VCOV.get(case["vcov"], "model")}
    return fu.fit(case["formula"], data, weights=case["weights"], **options)


def r_name(term):
    """R writes ARMCDTRT for ARMCD[T.TRT], and may order an interaction differently."""
    return frozenset(re.sub(r"\[(?:T\.)?(.*?)\]", r"\1", term).replace("(Intercept)", "Intercept").split(":"))


def assert_rows(table, rows, columns):
    assert len(table) == len(rows)
    for ours, theirs in columns.items():
        np.testing.assert_allclose(table[ours], [row[theirs] for row in rows], rtol=1e-3, err_msg=ours)


def in_order_of(table, rows):
    position = {r_name(term): index for index, term in enumerate(table["term"])}
    assert len(position) == len(rows)
    return table.iloc[[position[r_name(row["term"])] for row in rows]]


def assert_agrees(fit, case):
    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-4)
    if case["method"] == "reml":
        assert (fit.aic, fit.bic) == pytest.approx((case["aic"], case["bic"]), abs=2e-4)
    columns = {name: name for name in ("estimate", "std_error", "df")}
    assert_rows(in_order_of(fit.coefficients(), case["coefficients"]), case["coefficients"], columns)
    assert_rows(fit.means(case["arm"], by=case["visit"]), case["means"], columns)
    assert_rows(fit.contrasts(case["arm"], by=case["visit"], reference=case["reference"]), case["contrasts"], columns)
    tests = {"df_num": "Df", "df": "Res.Df", "statistic": "F"}
    assert_rows(in_order_of(fit.anova(), case["type3"]), case["type3"], tests)
