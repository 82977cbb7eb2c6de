"""Give each prior its dimension in one model, and fill in the defaults."""

from typing import Any

import numpy as np

from followup.bayes.distributions import (
    Gamma,
    HalfT,
    InverseGamma,
    InverseWishart,
    Normal,
    ScalePrior,
    conform,
)
from followup.bayes.draws import Sites
from followup.bayes.prior_text import parse_prior
from followup.bayes.priors import Means, Prior
from followup.bayes.propriety import check_structured, scale_in_place_of_jeffreys
from followup.bayes.resolved import ResolvedPrior
from followup.design import Design
from followup.design.hypotheses import hypothesis
from followup.errors import FormulaError, OptionError, listing
from followup.likelihood.model import Model
from followup.linalg import Array, independent_columns

DEFAULT_DF = Gamma(shape=2, rate=0.1)
SITE_DF = 3
DEPENDENT = 1e-9
MOST_EXTREME = 1e60  # a prior's distance or spread, in standard errors of the data


def resolve_prior(prior: Any, model: Model, sites: Sites | None, student: bool, df: float | None) -> ResolvedPrior:
    """`prior` is a Prior, its text or None. With `student` the errors are t, and `df` may fix theirs."""
    if not isinstance(prior, Prior | str | list | tuple | None):
        raise OptionError(f"prior takes a Prior, such as Prior(beta=Normal(0, sd=10)), not {prior!r:.80}.")
    prior = prior if isinstance(prior, Prior) else parse_prior(prior or [])
    given = prior if any(vars(prior).values()) else None
    root, target, statements = _coefficients(prior, model.design)
    wishart, residual_sd_prior, stated = _residual(prior.residual, model, sites)
    statements += stated
    site_sd = None
    if sites is not None:
        site_sd = prior.site or HalfT(df=SITE_DF, scale=residual_sd(model.design))
        name = "site_sd^2" if isinstance(site_sd, InverseGamma) else "site_sd"
        statements += [("site effects", "Normal(0, sd=site_sd)"), (name, str(site_sd))]
    elif prior.site is not None:
        raise OptionError('There is a prior on the site effects, but no sites. Name their column, as in site="site".')
    if prior.df is not None and (not student or df is not None):
        raise OptionError('A prior on df needs errors="student-t", and no fixed df.')
    tails = None if not student else df or prior.df or DEFAULT_DF
    if tails is not None:
        statements.append(("df", f"{tails}, above 1" if isinstance(tails, Gamma) else f"fixed at {tails:g}"))
    _check_range(model.design, root, target, wishart, [residual_sd_prior, site_sd])
    return ResolvedPrior(root, target, tuple(statements), wishart, residual_sd_prior, site_sd, tails, given)


def residual_sd(design: Design) -> float:
    """The sd of a least-squares residual of average weight."""
    weight = 1 if design.weights is None else design.weights.sum() / design.patterns.n_observed
    return float(design.basis.scale / np.sqrt(weight))


def _coefficients(prior: Prior, design: Design) -> tuple[Array, Array, list[tuple[str, str]]]:
    """Rows with root @ beta ~ Normal(target, I): the stated effects, and `beta`'s prior given their values."""
    kept, p = design.basis.kept, len(design.terms)
    L, root, target, statements = np.zeros((0, len(kept))), np.zeros((0, len(kept))), np.zeros(0), []
    for key, normal in (prior.effects or {}).items():
        rows, constant, names = _effect(design, key)
        mean, factor = normal.moments(names, str(key), by_label=False)
        L = np.vstack([L, rows[:, kept]])
        if len(independent_columns((L / design.basis.column_size[kept]).T, DEPENDENT)) < len(L):
            raise OptionError(
                f"The prior on {key} says the same thing twice: the model ties its rows to each other or to those "
                "of another prior. Keep rows that can vary freely, for example with at=."
            )
        root = np.vstack([root, np.linalg.solve(factor, rows[:, kept])])
        target = np.append(target, np.linalg.solve(factor, mean + constant))
        statements.append((str(key), str(normal) + (f" for {listing(names, most=12)}" if len(names) > 1 else "")))
    if isinstance(prior.beta, Normal):
        mean, factor = prior.beta.moments(design.terms, "beta")
        factor = np.linalg.qr(factor[kept].T)[1].T if len(kept) < p else factor
        # In beta's whitened coordinates, the directions that the effects leave alone keep their prior.
        free = np.linalg.qr((L @ factor).T, mode="complete")[0][:, len(L) :]
        rest = np.linalg.solve(factor.T, free).T
        root, target = np.vstack([root, rest]), np.append(target, rest @ mean[kept])
    if len(L) < len(kept):
        statements.append(("rest of beta" if len(L) else "beta", "flat" if prior.beta is None else str(prior.beta)))
    whole = np.zeros((len(root), p))
    whole[:, kept] = root
    return whole, target, statements


def _effect(design: Design, key: str | Means) -> tuple[Array, Array, list[str]]:
    """Rows of L, the constant that the key subtracts from each, and their names."""
    if isinstance(key, Means):
        rows, constant = key.rows(design), np.zeros(1)
    elif key in design.terms:
        if key in design.aliased:
            raise OptionError(f"{key} is aliased with earlier terms and is not estimated, so it cannot have a prior.")
        return np.eye(1, len(design.terms), design.terms.index(key)), np.zeros(1), [key]
    else:
        try:
            rows, constant = hypothesis(design, key)
        except FormulaError as error:
            raise FormulaError(str(error).replace("hypothesis", "prior", 1)) from None
    names = [" ".join(map(str, labels)) for labels in zip(*(values for _, values in rows.labels), strict=True)]
    if not rows.estimable.all():
        lost = listing(name for name, estimable in zip(names, rows.estimable, strict=True) if not estimable)
        raise OptionError(f"The prior on {key} holds rows that these data cannot estimate: {lost}. Leave them out.")
    return rows.L, constant, names


def _residual(
    prior: InverseWishart | ScalePrior | None, model: Model, sites: Sites | None
) -> tuple[tuple[float, Array] | None, ScalePrior | None, list[tuple[str, str]]]:
    structure, visits = model.structure, model.design.layout.visits
    K, each = len(visits), " in each group" if model.n_groups > 1 else ""
    name = "sigma2" if model.design.formula.covariance is None else f"Sigma{each}"
    if structure.name != "us":
        if isinstance(prior, InverseWishart):
            raise OptionError(
                f"InverseWishart is a prior for us, not for {structure.name}. Use InverseGamma on its variances, "
                "or HalfNormal or HalfT on its standard deviations."
            )
        if prior is None:
            check_structured(model, sites)
        name = "variance" if isinstance(prior, InverseGamma) else "sd"
        name += " at each visit" * (structure.n_scales > 1) + each
        others = [(f"{structure.name} correlations", structure.prior_text)] * (structure.size > structure.n_scales)
        return None, prior, [(name, "flat on the log scale" if prior is None else str(prior)), *others]
    if prior is None:
        if (scale := scale_in_place_of_jeffreys(model, sites)) is None:
            return (0.0, np.zeros((model.n_groups, K, K))), None, [(name, "Jeffreys")]
        text = f"InverseWishart(df={K + 2}, scale=the REML estimate), as too few subjects have all visits for Jeffreys"
        return (K + 2.0, scale), None, [(name, text)]
    if isinstance(prior, InverseWishart):
        if prior.df <= K - 1:
            raise OptionError(f"InverseWishart needs df above {K - 1} for {K} visits, but has df={prior.df:g}.")
        df, scale = prior.df, conform(prior.scale, visits, "the residuals")
    elif K > 1:
        raise OptionError(
            f"{type(prior).__name__} is a prior for one variance, and us has {K} visits. Use "
            f"InverseWishart(df={K + 2}, scale=...), whose mean is then its scale, or another structure."
        )
    elif isinstance(prior, InverseGamma):
        df, scale = 2 * prior.shape, np.array([2 * prior.rate])
    else:
        return None, prior, [("sigma" if name == "sigma2" else f"sd{each}", str(prior))]
    scale = scale if scale.ndim == 2 else np.diag(scale)
    return (df, np.broadcast_to(scale, (model.n_groups, K, K))), None, [(name, str(prior))]


def _check_range(
    design: Design, root: Array, target: Array, wishart: tuple[float, Array] | None, scales: list[ScalePrior | None]
) -> None:
    basis = design.basis
    with np.errstate(all="ignore"):
        sizes = [root @ basis.to_beta, target - root @ basis.offset]
        sizes += [np.sqrt(np.abs(prior.density_of_log_sd(basis.scale))) for prior in scales if prior is not None]
        sizes += [np.sqrt(np.abs(wishart[1])) / basis.scale, np.array(wishart[0])] if wishart else []
    if not all((np.abs(size) < MOST_EXTREME).all() for size in sizes):
        raise OptionError(
            f"A prior is too narrow or too far from the data to compute with: the residual sd is {basis.scale:.3g}. "
            "State priors in the units of the outcome."
        )
