"""`sample`: draws from the posterior of the repeated-measures model."""

import inspect
import secrets
import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from followup.bayes.draws import Settings, Sites
from followup.bayes.posterior import Posterior
from followup.bayes.priors import Prior
from followup.bayes.resolution import resolve_prior
from followup.bayes.resolved import ResolvedPrior
from followup.bayes.sites import find_sites, with_site_column
from followup.errors import FollowupWarning, LimitError, OptionError, check_choice, check_count, suggestion
from followup.likelihood.fitting import check_fallback, first_to_converge
from followup.likelihood.model import Model, formula_or_arrays, prepare
from followup.linalg import one_blas_thread

DEFAULT_DRAWS = 2_000
MAX_STORED = 250_000_000  # numbers in all draws together: 2 GB
MAX_CHAINS = 256
MAX_SWEEPS = 10**12
MAX_DF = 1e6
INITS = ("dispersed", "prior")
ERRORS = ("normal", "student-t")
_ONLY_FOR_FIT = {
    "method": "the posterior averages over Sigma, so there is no choice between ML and REML",
    "vcov": 'a posterior has no sandwich form; errors="student-t" guards against outliers',
}


@one_blas_thread()
def sample(
    formula: Any = None,
    data: Any = None,
    *,
    prior: Prior | str | Sequence[str] | None = None,
    chains: int = 4,
    warmup: int | None = None,
    draws: int | None = None,
    thin: int | None = None,
    init: str = "dispersed",
    seed: int | None = None,
    site: str | None = None,
    errors: str = "normal",
    df: float | None = None,
    missing: str = "available",
    weights: str | None = None,
    visit_order: Sequence[Any] | None = None,
    structure: str | None = None,
    fallback: Sequence[str] | str = (),
    y: Any = None,
    X: Any = None,
    terms: Sequence[str] | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    prior_only: bool = False,
    **others: Any,
) -> Posterior:
    """Draw from the posterior of y_i ~ Normal(X_i beta, Sigma), for any formula and table or arrays that `fit` takes.

    Args:
        prior: A `Prior`, or statements such as "beta ~ Normal(0, sd=10)". The default is free of units.
        chains: How many independent chains to run.
        warmup: Sweeps to discard in each chain. By default 500, and more if the chains mix slowly.
        draws: Draws to keep in each chain; 2,000 by default.
        thin: Sweeps for each kept draw. By default as many as make the kept draws nearly independent.
        init: "dispersed" starts widely around an estimate; "prior" at draws from a proper prior.
        seed: Fixes the draws, on any number of threads. The one used is in the result's `settings`.
        site: The name of a column that groups subjects; each group gets a random intercept.
        errors: "normal" or "student-t".
        df: The degrees of freedom of t errors. By default they are estimated.
        fallback: Structures to try in turn if the first has no proper posterior.
        threads: At most this many chains run at once; by default one for each core.
        progress: Whether a long run shows a bar; by default in terminals and notebooks.
        prior_only: Draw from the prior instead, as `sample_prior` does.

    `missing`, `weights`, `visit_order`, `structure`, `y`, `X` and `terms` are as for `fit`.
    """
    for name in others:
        if name in _ONLY_FOR_FIT:
            raise OptionError(f"sample takes no {name}: {_ONLY_FOR_FIT[name]}.")
        known = list(inspect.signature(sample).parameters)[:-1]
        raise OptionError(f"sample has no option {name!r}. {suggestion(name, known)}")
    formula, data = formula_or_arrays(formula, data, y, X)
    if site is not None and not isinstance(formula, str):
        raise OptionError("site names a column, so it needs a formula and a table.")
    fallback = check_fallback(fallback)
    model = prepare(
        formula, data, missing=missing, weights=weights, visit_order=visit_order, terms=terms, structure=structure
    )
    if site is not None:
        model, column = with_site_column(model, data, site)

    def attempt(tried: Model) -> Posterior:
        return sample_model(
            tried,
            prior=prior,
            chains=chains,
            warmup=warmup,
            draws=draws,
            thin=thin,
            init=init,
            seed=seed,
            sites=None if site is None else find_sites(tried, site, column),
            errors=errors,
            df=df,
            threads=threads,
            progress=progress,
            prior_only=prior_only,
        )

    posterior, failures = first_to_converge(model, fallback, attempt)
    if not failures:
        return posterior
    used = posterior.model.structure.name
    warnings.warn(f"Sampled {used} in place of {failures[0][0]}. {failures[0][1]}", FollowupWarning, stacklevel=3)
    return replace(posterior, settings=replace(posterior.settings, failures=failures))


def sample_prior(formula: Any = None, data: Any = None, *, prior: Any, **options: Any) -> Posterior:
    """Draw from a proper prior, with the options of `sample`. Its predictive draws are the prior predictive.

    The table gives the design. Its outcomes set only the default scale of the site effects.
    """
    return sample(formula, data, prior=prior, prior_only=True, **options)


@one_blas_thread()
def sample_model(
    model: Model,
    *,
    prior: Prior | str | Sequence[str] | None = None,
    chains: int = 4,
    warmup: int | None = None,
    draws: int | None = None,
    thin: int | None = None,
    init: str = "dispersed",
    seed: int | np.random.SeedSequence | None = None,
    sites: Sites | None = None,
    errors: str = "normal",
    df: float | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    prior_only: bool = False,
) -> Posterior:
    """`sample` for a prepared model."""
    draws = DEFAULT_DRAWS if draws is None else draws
    if isinstance(seed, np.random.SeedSequence):
        seed = int(seed.generate_state(1, np.uint64)[0])
    seed = secrets.randbits(32) if seed is None else seed
    counts = {"chains": (chains, 1), "draws": (draws, 1), "seed": (seed, 0)}
    optional = {"warmup": (warmup, 0), "thin": (thin, 1), "threads": (threads, 1)}
    for name, (value, least) in (counts | optional).items():
        if value is not None or name in counts:
            check_count(name, value, least)
    check_choice("init", init, INITS)
    chains, draws, seed, df = int(chains), int(draws), int(seed), _check_errors(errors, df)
    _check_size(model, sites, chains, draws, int(warmup or 0) + draws * int(thin or 1))
    resolved = resolve_prior(prior, model, sites, errors == "student-t", df)
    if prior_only or init == "prior":
        _require_proper(resolved, model, "Drawing from the prior" if prior_only else 'init="prior"')

    from followup.bayes.samplers.problem import Problem
    from followup.bayes.samplers.running import Plan, run_chains  # imports Numba

    plan = Plan(chains, warmup, draws, thin, init, seed, threads, progress)
    drawn, warmup, thin = run_chains(Problem(model, resolved, sites, with_data=not prior_only), plan)
    site = None if sites is None else sites.name
    settings = Settings(chains, int(warmup), draws, int(thin), init, seed, site, errors, df, bool(prior_only))
    return Posterior(model=model, prior=resolved, draws=drawn, settings=settings)


def _check_errors(errors: str, df: Any) -> float | None:
    check_choice("errors", errors, ERRORS)
    if df is None:
        return None
    if isinstance(df, bool) or not isinstance(df, Real):
        raise OptionError(
            f"df cannot be {df!r}. A posterior needs no approximate degrees of freedom; here df is a number, "
            'that of errors="student-t".'
        )
    if errors != "student-t":
        raise OptionError('df gives the degrees of freedom of t errors. Add errors="student-t", or leave it out.')
    if not 1 <= float(df) <= MAX_DF:
        raise OptionError(f'df must lie between 1 and {MAX_DF:,.0f}, not {df}. For more, use errors="normal".')
    return float(df)


def _check_size(model: Model, sites: Sites | None, chains: int, draws: int, sweeps: int) -> None:
    if chains > MAX_CHAINS:
        raise LimitError(f"That is {chains:,} chains; the limit is {MAX_CHAINS}. Use fewer, with more draws each.")
    width = len(model.design.terms) + model.n_groups * len(model.schedule()[0]) ** 2
    width += 0 if sites is None else len(sites.labels)
    if chains * draws * width > MAX_STORED:
        raise LimitError(
            f"{chains} chains x {draws:,} draws x {width:,} numbers are past the limit of {MAX_STORED:,} stored "
            f"numbers. Keep at most draws={MAX_STORED // (chains * width)}; thin= lengthens a run at no memory."
        )
    if sweeps > MAX_SWEEPS:
        raise LimitError(f"That is {sweeps:,} sweeps a chain; the limit is {MAX_SWEEPS:,}. Lower warmup or thin.")


def _require_proper(prior: ResolvedPrior, model: Model, purpose: str) -> None:
    rank = model.design.basis.rank
    flat = ["beta"] * (len(prior.root) < rank)
    flat += ["residual"] * (prior.given is None or prior.given.residual is None)
    if flat:
        lacking = "all of " * (0 < len(prior.root) < rank) + " or ".join(flat)
        raise OptionError(
            f"{purpose} needs proper priors, and there is none for {lacking}. "
            f"State them, as in Prior({', '.join(f'{name}=...' for name in flat)})."
        )
