"""Leave-one-subject-out cross-validation, by ArviZ's Pareto-smoothed importance sampling."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from followup.bayes.pointwise import log_likelihood_parts
from followup.bayes.summaries import with_notes
from followup.design import Design
from followup.design.factors import spelling
from followup.errors import DataError, OptionError, import_extra, listing
from followup.linalg import Array, one_blas_thread, read_only

if TYPE_CHECKING:
    from followup.bayes.posterior import Posterior

CHUNK = 1 << 21  # subjects x draws handed to ArviZ at a time
FEWEST_DRAWS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Loo:
    """How well a model predicts each subject from all the others. A higher `elpd` is better."""

    subjects: pd.Index
    elpd_by_subject: Array
    pareto_k: Array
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
        return int(np.count_nonzero(~(self.pareto_k <= self.good_k)))

    @property
    def pointwise(self) -> pd.DataFrame:
        """A row for each subject: subject, elpd, pareto_k."""
        return pd.DataFrame({"subject": self.subjects, "elpd": self.elpd_by_subject, "pareto_k": self.pareto_k})

    def __repr__(self) -> str:
        head = f"Leave-one-subject-out cross-validation of {len(self.subjects):,} subjects"
        figures = f"elpd {self.elpd:.1f} (se {self.se:.1f}); effective parameters {self.p:.1f}"
        return "\n".join([head, figures, *(f"Note: {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def _standard_error(by_subject: Array) -> float:
    return float(np.sqrt(len(by_subject) * by_subject.var()))


def cross_validate(post: "Posterior") -> Loo:
    if post.settings.prior_only:
        raise OptionError("These draws come from the prior. Cross-validation needs a posterior, from sample().")
    if post.n_draws < FEWEST_DRAWS:
        raise OptionError(f"Cross-validation needs at least {FEWEST_DRAWS} draws, and there are {post.n_draws}.")
    stats = import_extra("arviz_stats", "arviz", "Cross-validation")
    xarray = import_extra("xarray", "arviz", "Cross-validation")
    subjects, shape = post.design.layout.subjects, post.draws.beta.shape[:2]
    effective = post.checks.diagnostics(post.parameters.main)["ess_bulk"]
    effective = effective[np.isfinite(effective)]
    efficiency = min(1.0, float(effective.mean()) / post.n_draws) if len(effective) else 1.0
    elpd, k, p = np.empty(len(subjects)), np.empty(len(subjects)), 0.0
    # ArviZ would warn of each chunk's Pareto k; one note below speaks for all.
    with one_blas_thread(), warnings.catch_warnings(action="ignore"):
        for members, values in _chunks(post):
            likelihood = xarray.Dataset({"y": (("subject", "chain", "draw"), values.reshape(-1, *shape))})
            result = stats.loo(
                xarray.DataTree.from_dict({"log_likelihood": likelihood}), pointwise=True, reff=efficiency
            )
            elpd[members], k[members], p = result.elpd_i.values, result.pareto_k.values, p + result.p
    notes = list(post.convergence_notes)
    if len(high := np.flatnonzero(~(k <= result.good_k))):
        worst = listing(map(spelling, subjects.take(high[np.argsort(-k[high])])), most=5)
        notes.append(
            f"Pareto k is above {result.good_k:.2g} for {len(high):,} of {len(subjects):,} subjects ({worst}). Each "
            "sways the posterior too much to be left out by reweighting, so elpd is likely too high. Check them for "
            "outliers, or try t errors or fewer parameters."
        )
    return Loo(subjects, read_only(elpd), read_only(k), float(p), float(result.good_k), tuple(notes))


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
