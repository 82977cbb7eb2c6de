"""Small simulated trials for the tests of the design and the likelihood."""

import numpy as np

import followup as fu

FORMULA = "y ~ base + arm * visit + us(visit | id)"


def trial(seed=1, n=30, visits=4, arms=2, **settings):
    """Columns id, arm (a, b, ...), base, sex, visit (V1, ... as text), week and y."""
    settings = {
        "sd": np.linspace(2, 3, visits),
        "correlation": 0.2 + 0.8 * 0.6 ** np.abs(np.subtract.outer(np.arange(visits), np.arange(visits))),
        "dropout": fu.Dropout(0.25, gaps=0.08),
    } | settings
    data = fu.simulate(
        means={arm: -0.4 * index * np.arange(visits) for index, arm in enumerate("abcdef"[:arms])},
        n=n,
        covariates={"base": fu.Covariate(mean=20, sd=3, effect=0.5), "sex": fu.Covariate(levels={"F": 0.4, "M": 0.6})},
        times={"week": np.cumsum(np.arange(1, visits + 1))},
        seed=seed,
        **{name: value for name, value in settings.items() if value is not None},
    )
    return data.rename(columns={"subject": "id"}).astype({"arm": str, "sex": str, "visit": str})


def numbers(table, columns=("estimate", "std_error", "df")):
    return table[list(columns)].to_numpy(dtype=float)


def assert_same(first, second, rtol=1e-6, columns=("estimate", "std_error", "df")):
    np.testing.assert_allclose(numbers(first, columns), numbers(second, columns), rtol=rtol, atol=1e-9)
