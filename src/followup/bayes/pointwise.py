"""The log-likelihood of each subject in each draw."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from followup.bayes.draws import Draws
from followup.bayes.panel import Law, fitted_panel, patterns_of, squared_length, whiten
from followup.errors import LimitError
from followup.likelihood.model import Model
from followup.linalg import Array, one_blas_thread

MAX_VALUES = 250_000_000  # in one array of draws x subjects or rows: 2 GB


def log_likelihood(model: Model, draws: Draws) -> Array:
    """(chain, draw, subject)"""
    n, (chains, length) = len(model.design.layout.subjects), draws.beta.shape[:2]
    if n * chains * length > MAX_VALUES:
        raise LimitError(
            f"The log-likelihood of {n:,} subjects in {chains * length:,} draws is past the limit of "
            f"{MAX_VALUES:,} values. Sample with fewer draws, or call loo(), which never holds them all."
        )
    values = np.empty((n, chains * length))
    with one_blas_thread():
        for subjects, part in log_likelihood_parts(model, draws):
            values[subjects] = part
    return np.moveaxis(values.reshape(n, chains, length), 0, 2)


def log_likelihood_parts(model: Model, draws: Draws) -> Iterator[tuple[Array, Array]]:
    """A few subjects at a time: their positions, and (subjects, S) log densities given the site effects."""
    panel, law = fitted_panel(model, draws), Law(model, draws)
    df = law.df

    @cache
    def constant(k: int) -> Array | float:
        if df is None:
            return -k / 2 * np.log(2 * np.pi)
        from scipy.special import betaln, gammaln

        # log Gamma((df + k) / 2) - log Gamma(df / 2), in a form that keeps its digits for a huge df
        return gammaln(k / 2) - betaln(df / 2, k / 2) - k / 2 * np.log(df * np.pi)

    for members, k in patterns_of(panel):
        factor = law.factor(panel, members[0])
        height = constant(k) - np.log(factor[range(k), range(k)]).sum(axis=0)
        for rows in law.batches(members):
            distance = squared_length(whiten(panel, rows, law.mean(panel, rows), factor))
            values = height - (distance / 2 if df is None else (df + k) / 2 * np.log1p(distance / df))
            if panel.weight is not None:
                values += np.log(panel.weight[rows]).sum(axis=1, keepdims=True) / 2
            yield panel.subject[rows[:, 0]], values
