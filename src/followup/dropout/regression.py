"""Linear models of the completed data sets: an ANCOVA at each visit, all data sets at once, or an MMRM for each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from followup.design import Design, Inputs, build_design
from followup.design.basis import EXACT_FIT_TOLERANCE
from followup.design.factors import Factor
from followup.dropout.completion import codes_of
from followup.dropout.resampling import Resamples, take_subjects
from followup.likelihood.fitting import fit_model
from followup.likelihood.model import Model
from followup.likelihood.result import Fit
from followup.linalg import Array
from followup.progress import progress_bar

Blocks = Iterable[tuple[slice, Array]]
FITS_FOR_DF = 10  # with complete data the df hardly depends on the outcomes, and a fit is too large to keep each


@dataclass(frozen=True, eq=False)
class Regression:
    """One model's estimates in R data sets. Their covariance is scale * root @ root.T."""

    design: Design
    beta: Array  # (R, p)
    root: Array  # (R, p, r), or (1, p, r) if all share it
    scale: Array  # (R,)
    fits: list[Fit]  # a few whole fits of an MMRM, which give its df
    reduced: list[int]  # the resamples that determine fewer coefficients
    exact: bool = False  # whether the terms reproduce the outcome, as a baseline does at the baseline visit

    def df(self, L: Array) -> Array:
        if self.fits:
            return np.mean([fit.estimate(L).df for fit in self.fits], axis=0)
        return np.full(len(L), float(len(self.design.y) - self.design.basis.rank))

    def variance(self, L: Array) -> Array:
        return self.scale[:, None] * ((L @ self.root) ** 2).sum(axis=2)

    def covariance(self, L: Array) -> Array:
        ell = L @ self.root
        return (self.scale[:, None, None] * (ell @ ell.mT)).mean(axis=0)


def ancova_designs(inputs: Inputs, n_visits: int) -> list[tuple[Design, slice]]:
    """One design for all visits, or one for each if a covariate varies by visit. Only their X is used."""
    n, names = len(inputs.subjects), inputs.formula.predictors
    varies = any(np.ptp(codes_of(inputs.columns[name]).reshape(n, -1), axis=1).any() for name in names)
    single = Factor(np.zeros(n, dtype=np.intp), (1,), ordered=True)
    stand_in = {inputs.formula.outcome.name: np.random.default_rng(0).standard_normal(n)}
    designs = []
    for visit in range(n_visits if varies else 1):
        rows = np.arange(n) * n_visits + visit
        columns = {name: inputs.columns[name][rows] for name in names} | stand_in
        at_visit = replace(inputs, columns=columns, subject=np.arange(n), visit=single, group=single)
        designs.append((build_design(at_visit), slice(visit, visit + 1) if varies else slice(n_visits)))
    return designs


def fit_ancovas(
    designs: list[tuple[Design, slice]], blocks: Blocks, resamples: Resamples | None, kept: Array
) -> Iterator[Regression]:
    """A regression for each visit. `kept` marks the trial's subjects who are in the blocks and the designs."""
    orthonormal = [np.ascontiguousarray(design.conditioned()[:, 0, :-1]) for design, _ in designs]
    found: list[list[tuple[Array, ...]]] = [[] for _ in designs]
    exacts = []
    for part, completed in blocks:
        counts = None if resamples is None else resamples.counts(part)[:, kept]
        for (_, visits), Q, pieces in zip(designs, orthonormal, found, strict=True):
            y = completed[..., visits]
            if not pieces:  # the first data set tells
                exacts.append(_least_squares(Q, y[:1], None)[1][0] <= EXACT_FIT_TOLERANCE**2 * (y[0] ** 2).sum(axis=0))
            pieces.append(_least_squares(Q, y, counts))
    for (design, _), Q, pieces, exact in zip(designs, orthonormal, found, exacts, strict=True):
        gamma, squares, rank = map(np.concatenate, zip(*pieces, strict=True))
        root, scale = design.basis.transform[:-1, :-1], squares / (len(Q) - Q.shape[1])
        reduced = np.flatnonzero(rank < Q.shape[1]).tolist()
        for visit in range(gamma.shape[2]):
            beta = gamma[..., visit] @ root.T
            yield Regression(design, beta, root[None], scale[:, visit], [], reduced, bool(exact[visit]))


def _least_squares(Q: Array, y: Array, counts: Array | None) -> tuple[Array, Array, Array]:
    """The coefficients (B, r, K) of y (B, n, K) on orthonormal Q, the residual sums of squares and the ranks."""
    B, r = len(y), Q.shape[1]
    if counts is None:
        gamma = Q.T @ y
        residuals = y - Q @ gamma
        return gamma, np.einsum("bnk,bnk->bk", residuals, residuals), np.full(B, r)
    products, moments = np.tile(np.eye(r), (B, 1, 1)), Q.T @ y
    for index, count in enumerate(counts):  # only the subjects who are not there once change the sums
        changed = np.flatnonzero(count != 1)
        weighted = Q[changed].T * (count[changed] - 1)
        products[index] += weighted @ Q[changed]
        moments[index] += weighted @ y[index, changed]
    inverse = np.linalg.pinv(products, rtol=1e-10, hermitian=True)
    return inverse @ moments, np.full((B, y.shape[2]), np.nan), np.rint((inverse * products).sum(axis=(1, 2)))


def fit_mmrms(
    model: Model, blocks: Blocks, size: int, resamples: Resamples | None, kept: Array, progress: bool | None
) -> Regression:
    """REML on each data set, starting from the first one's estimate."""
    design = model.design
    beta, root = np.empty((size, design.model.size)), np.zeros((size, design.model.size, design.basis.rank))
    fits, reduced, start = [], [], None
    with progress_bar("Fitting the MMRM", size, progress) as advance:
        for index, y in enumerate(y for _, block in blocks for y in block):
            refit = replace(design, values=np.concatenate([design.X, y[..., None]], axis=2))
            if resamples is not None:
                refit = take_subjects(refit, resamples.members(index, kept))
            fit = fit_model(replace(model, design=refit), start=start)
            beta[index], root[index, :, : refit.basis.rank] = fit.beta, fit.inference.to_ell
            if refit.basis.rank < design.basis.rank:
                reduced.append(index)
            if index < FITS_FOR_DF:
                fits.append(fit)
            start = fits[0].theta
            advance(index + 1)
    return Regression(design, beta, root, np.ones(size), fits, reduced)
