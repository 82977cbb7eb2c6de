"""Leave-one-subject-out cross-validation, by ArviZ's Pareto-smoothed importance sampling."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from followup.bayes.pointwise import log_likelihood_parts
from followup.bayes.summaries import with_notes
from followup.design import Design
from followup.design.factors import spelling
from followup.display import as_html, as_text
from followup.errors import ConvergenceError, DataError, OptionError, import_extra, listing
from followup.linalg import Array, one_blas_thread, read_only
from followup.progress import progress_bar

if TYPE_CHECKING:
    from followup.bayes.posterior import Posterior

CHUNK = 1 << 21  # subjects x draws handed to ArviZ at a time
FEWEST_DRAWS = 100
# Smoothing costs ten times all the rest, and changes nothing for a subject whose log weights span less than
# EVEN_WEIGHTS. In a large trial that is nearly everybody, so there they are reweighted as they are.
MANY_SUBJECTS, EVEN_WEIGHTS = 5_000, 1.0


@dataclass(frozen=True, eq=False, repr=False)
class Loo:
    """How well a model predicts each subject from all the others. A higher `elpd` is better."""

    subjects: pd.Index
    elpd_by_subject: Array
    pareto_k: Array  # NaN where, among over 5,000 subjects, the weights were too even to need smoothing
    p: float  # the effective number of parameters
    good_k: float  # a subject's estimate is unreliable above this
    notes: tuple[str, ...]

    @property
    def elpd(self) -> float:
        """The expected log predictive density, summed over subjects."""
        return float(self.elpd_by_subject.sum())

    @property
    def se(self) -> float:
        return _standard_error(self.elpd_by_subject)

    @property
    def n_high_k(self) -> int:
        return int(np.count_nonzero(self.pareto_k > self.good_k))

    @property
    def pointwise(self) -> pd.DataFrame:
        """A row for each subject: subject, elpd, pareto_k."""
        return pd.DataFrame({"subject": self.subjects, "elpd": self.elpd_by_subject, "pareto_k": self.pareto_k})

    @property
    def facts(self) -> list[tuple[str, str]]:
        return [("Cross-validation", f"each of {len(self.subjects):,} subjects left out in turn")]

    def summary(self) -> pd.DataFrame:
        """One row: elpd, se, p, and high_k, the number of subjects whose estimate is unreliable."""
        table = pd.DataFrame({"elpd": [self.elpd], "se": self.se, "p": self.p, "high_k": self.n_high_k})
        table.attrs["notes"] = self.notes
        return table

    def __repr__(self) -> str:
        return as_text(self.facts, [self.summary()], self.notes)

    def _repr_html_(self) -> str:
        return as_html(self.facts, [self.summary()], self.notes)


def _standard_error(by_subject: Array) -> float:
    return float(np.sqrt(len(by_subject) * by_subject.var(ddof=1)))


def cross_validate(post: "Posterior") -> Loo:
    if post.settings.prior_only:
        raise OptionError("These draws come from the prior. Cross-validation needs a posterior, from sample().")
    if post.n_draws < FEWEST_DRAWS:
        raise OptionError(f"Cross-validation needs at least {FEWEST_DRAWS} draws, and there are {post.n_draws}.")
    subjects = post.subjects
    effective = post.checks.diagnostics(post.parameters.main)["ess_bulk"]
    effective = effective[np.isfinite(effective)]
    efficiency = min(1.0, float(effective.mean()) / post.n_draws) if len(effective) else 1.0
    elpd, k = np.empty(len(subjects)), np.full(len(subjects), np.nan)
    in_sample, done = 0.0, 0
    with one_blas_thread(), progress_bar("Cross-validating", len(subjects)) as progress:
        for members, values in _chunks(post):
            low, high = values.min(axis=1), values.max(axis=1)
            relative = np.exp(values - high[:, None])
            in_sample += float((high + np.log(relative.mean(axis=1))).sum())
            even = (high - low < EVEN_WEIGHTS) & (len(subjects) > MANY_SUBJECTS)
            elpd[members[even]] = high[even] - np.log((1 / relative[even]).mean(axis=1))
            if not even.all():
                by_chain = values[~even].reshape(-1, *post.draws.beta.shape[:2])
                elpd[members[~even]], k[members[~even]] = _smoothed(by_chain, efficiency)
            progress(done := done + len(members))
    notes, good_k = list(post.convergence_notes), min(0.7, 1 - 1 / float(np.log10(post.n_draws)))
    if len(unsure := np.flatnonzero(k > good_k)):
        worst = listing(map(spelling, subjects.take(unsure[np.argsort(-k[unsure])])), most=5)
        notes.append(
            f"Pareto k is above {good_k:.2g} for {len(unsure):,} of {len(subjects):,} subjects ({worst}). Each "
            "sways the posterior too much to be left out by reweighting, so elpd is likely too high. Check them for "
            "outliers, or try t errors or fewer parameters."
        )
    return Loo(subjects, read_only(elpd), read_only(k), in_sample - float(elpd.sum()), good_k, tuple(notes))


def _smoothed(values: Array, efficiency: float) -> tuple[Array, Array]:
    """ArviZ's elpd and Pareto k for log-likelihoods (subject, chain, draw)."""
    loo = import_extra("arviz_stats.loo", "arviz", "Cross-validation").loo
    xarray = import_extra("xarray", "arviz", "Cross-validation")
    tree = xarray.DataTree.from_dict({"log_likelihood": xarray.Dataset({"y": (("subject", "chain", "draw"), values)})})
    try:
        with warnings.catch_warnings(action="ignore"):  # it would warn of each chunk's Pareto k; one note serves
            result = loo(tree, pointwise=True, reff=efficiency)
    except ValueError as error:
        raise ConvergenceError(f"These draws cannot be cross-validated ({error}). Sample with more draws.") from error
    return result.elpd_i.values, np.where(np.isnan(result.pareto_k.values), np.inf, result.pareto_k.values)


def _chunks(post: "Posterior") -> Iterator[tuple[Array, Array]]:
    parts, held, left = [], 0, len(post.design.layout.subjects)
    for subjects, values in log_likelihood_parts(post.model, post.draws):
        parts.append((subjects, values))
        held, left = held + values.size, left - len(subjects)
        if held >= CHUNK or not left:
            yield np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
            parts, held = [], 0


def compare_loo(*models: Any) -> pd.DataFrame:
    """Rank posteriors of the same outcomes by leave-one-subject-out cross-validation, the best first.

    Give a mapping of names to posteriors, or the posteriors themselves, which are then named by position. The columns
    are model, elpd, se, p (effective parameters), elpd_diff (this model minus the best), se_diff, and high_k (how many
    subjects have an unreliable estimate). Models fitted to different rows or outcomes are refused.
    """
    from followup.bayes.posterior import Posterior

    given = models[0] if len(models) == 1 and isinstance(models[0], Mapping | list | tuple) else models
    named = dict(given) if isinstance(given, Mapping) else {f"model {i + 1}": post for i, post in enumerate(given)}
    if len(named) < 2 or not all(isinstance(post, Posterior) for post in named.values()):
        raise OptionError('compare_loo takes two or more results of sample, as in {"line": first, "curve": second}.')
    names, posts = list(named), list(named.values())
    orders = [_match(names[0], posts[0].design, name, post.design) for name, post in named.items()]
    results = [post.cross_validation for post in posts]
    by_subject = [result.elpd_by_subject[order] for result, order in zip(results, orders, strict=True)]
    best = max(by_subject, key=np.sum)
    rows = [
        (name, result.elpd, result.se, result.p, (own - best).sum(), _standard_error(own - best), result.n_high_k)
        for name, result, own in zip(names, results, by_subject, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["model", "elpd", "se", "p", "elpd_diff", "se_diff", "high_k"])
    notes = [f"{name}: {note}" for name, result in zip(names, results, strict=True) for note in result.notes]
    return with_notes(table.sort_values("elpd", ascending=False, kind="stable", ignore_index=True), notes)


def _match(first_name: Any, first: Design, name: Any, design: Design) -> Array:
    """Where each of the first model's subjects stands in this one, which must hold the same outcomes for them."""
    sizes = [(len(side.layout.rows), len(side.layout.subjects)) for side in (first, design)]
    remedy = "Predictive fit compares only on the same data: give both the same rows, subjects and outcome."
    if sizes[0] != sizes[1]:
        raise DataError(
            f"{first_name!r} uses {sizes[0][0]:,} rows of {sizes[0][1]:,} subjects, but {name!r} uses "
            f"{sizes[1][0]:,} rows of {sizes[1][1]:,}. {remedy}"
        )
    order = np.arange(sizes[0][1])
    if not first.layout.subjects.equals(design.layout.subjects):
        labels = [pd.Index(map(spelling, side.layout.subjects)) for side in (first, design)]
        if not labels[1].is_unique or ((order := labels[1].get_indexer(labels[0])) < 0).any():
            raise DataError(f"{first_name!r} and {name!r} use different subjects. {remedy}")
    # Sorted within each subject, because two models may order or label the visits differently.
    own, other = (np.sort(np.where(side.layout.observed, side.y, np.inf), axis=1) for side in (first, design))
    width = max(side.layout.observed.sum(axis=1).max() for side in (first, design))
    own, other = own[:, :width], other[order, :width]
    if own.shape != other.shape or not np.allclose(own, other, rtol=1e-12, atol=0):
        outcomes = " and ".join(dict.fromkeys(side.formula.outcome.name for side in (first, design)))
        raise DataError(f"{first_name!r} and {name!r} have different values of the outcome ({outcomes}). {remedy}")
    return order
