"""Whether the default priors on Sigma, which are improper, leave a proper posterior.

They do not if some combination of visits can have residuals of zero for every subject who has all those visits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from followup.bayes.draws import Sites
from followup.errors import ConvergenceError
from followup.likelihood.fitting import fit_model
from followup.likelihood.model import Model
from followup.linalg import Array

EXACT = 1e-7  # a residual this small beside the outcome's own is rounding
SPARE_CASES = 5  # with fewer, the posterior has a long tail towards singular matrices, in which chains linger


@dataclass(frozen=True, eq=False)
class _Group:
    model: Model
    index: int
    sites: Sites | None

    @cached_property
    def shared(self) -> Array:
        """(K, K) subjects who have both visits."""
        patterns = self.model.design.patterns
        return (patterns.observed.T * (patterns.count * (patterns.group == self.index))) @ patterns.observed

    def rows(self, visits: Sequence[int]) -> tuple[Array, int]:
        """The pseudo-subjects who have all these visits, at those visits, and the number of real ones."""
        patterns = self.model.design.patterns
        chosen = (patterns.group == self.index) & patterns.observed[:, visits].all(axis=1)
        return patterns.Z[chosen[patterns.of_pseudo_subject]][:, visits], int(patterns.count[chosen].sum())

    def trouble(self, visits: Sequence[int]) -> tuple[str | None, int, int]:
        """None, "few" or "exact"; then how many subjects have all these visits, and how many must."""
        Z, count = self.rows(visits)
        X, y = Z[..., :-1].reshape(len(Z), len(visits) * (Z.shape[2] - 1)), Z[..., -1]
        left, singular, _ = np.linalg.svd(X, full_matrices=False)
        span = left[:, singular > 1e-9]  # the columns of X have length one
        needed = len(visits) + min(span.shape[1], Z.shape[2] - 1)
        if count < needed:
            return "few", count, needed
        if count < len(visits) + span.shape[1]:  # covariates that vary by visit fill the span, but beta cannot
            span = span[:, :0]
        length = np.linalg.norm(y, axis=0)
        rest = (y - span @ (span.T @ y)) / np.maximum(length, EXACT)
        return "exact" if np.linalg.matrix_rank(rest, tol=EXACT) < len(visits) else None, count, needed

    def short_for_sites(self, visits: Sequence[int], margin: int = 0) -> bool:
        """Whether site effects and terms leave these visits fewer residuals than their number plus the margin."""
        if self.sites is None:
            return False
        design = self.model.design
        subjects = np.flatnonzero((design.layout.group == self.index) & design.layout.observed[:, visits].all(axis=1))
        _, first, site = np.unique(self.sites.of_subject[subjects], return_index=True, return_inverse=True)
        spare = len(subjects) - len(first) - len(visits) - margin
        if not 0 <= spare < design.basis.rank:
            return spare < 0
        X = (design.X[subjects][:, visits] @ design.basis.transform[:-1, :-1]).reshape(len(subjects), -1)
        return bool(np.linalg.matrix_rank(X - X[first[site]], tol=1e-9) > spare)

    def name(self, visits: Sequence[int]) -> str:
        term, layout = self.model.design.formula.covariance, self.model.design.layout
        if term is None:
            return "all rows"
        labels = [layout.visits[visit] for visit in visits]
        if len(labels) == len(layout.visits) > 2:
            return f"all {len(labels)} visits{self.where}"
        return f"{term.visit} {' and '.join(map(str, labels))}{self.where}"

    @property
    def where(self) -> str:
        term = self.model.design.formula.covariance
        return f" in {term.group} {self.model.design.layout.groups[self.index]}" if term and term.group else ""

    def require(self, visits: Sequence[int], needed: int = 0) -> None:
        trouble, count, least = self.trouble(visits)
        if trouble == "few" or count < needed:
            subjects = {0: "no subject was", 1: "only 1 subject was"}.get(count, f"only {count} subjects were")
            cause = f"{subjects} observed at {self.name(visits)}"
            raise _improper(self.model, cause + f", where this model needs {max(needed, least)}" * bool(count))
        if trouble == "exact" and len(visits) == 1:
            raise _improper(self.model, f"the outcome is constant or fitted exactly at {self.name(visits)}")
        if trouble == "exact":
            raise _improper(self.model, f"the outcomes at {self.name(visits)} determine each other exactly")

    def require_beside_sites(self, visits: Sequence[int]) -> None:
        if self.short_for_sites(visits):
            cause = f"at {self.name(visits)}, so few subjects share a site that the site effects can fit the outcome"
            raise _improper(self.model, f"{cause} exactly", "larger sites, ")


def _improper(model: Model, cause: str, remedy: str = "") -> ConvergenceError:
    one_visit = len(model.design.layout.visits) == 1
    prior = "InverseWishart(...)" if model.structure.name == "us" and not one_visit else "InverseGamma(...)"
    simpler = "" if one_visit or model.structure.name in ("ar1", "cs") else "a simpler structure such as ar1 or cs, "
    return ConvergenceError(
        f"The posterior of the {model.structure.name} model is improper under the default prior: {cause}. "
        f"Use {remedy}{simpler}fewer visits, terms or groups, or a proper prior, as in Prior(residual={prior})."
    )


def scale_in_place_of_jeffreys(model: Model, sites: Sites | None) -> Array | None:
    """None where Jeffreys' prior serves, and otherwise the REML estimate, (groups, K, K), to centre a weak prior on.

    With many gaps, each visit and each pair can be well observed while few subjects have them all. Jeffreys' prior
    then piles up at singular matrices, although the likelihood has a sound maximum. Many small sites do the same,
    since each site's effect uses up a subject.
    """
    K = len(model.design.layout.visits)
    groups = [_Group(model, index, sites) for index in range(model.n_groups)]
    if K == len(groups) == 1:
        groups[0].require_beside_sites([0])
        return None
    if not [g for g in groups if _lacks_complete_cases(g, K) or g.short_for_sites(range(K), SPARE_CASES)]:
        return None
    try:
        return model.design.basis.scale**2 * model.structure.matrix(fit_model(model).theta)
    except ConvergenceError:
        for group in groups:
            group.require(range(K))
            group.require_beside_sites(range(K))
    return None


def _lacks_complete_cases(group: _Group, K: int) -> bool:
    """Whether gaps, and nothing else, leave too few complete cases or hardly enough. Any other fault is an error."""
    trouble, complete, needed = group.trouble(range(K))
    has_gaps = complete < group.shared.diagonal().min()
    if trouble is not None:
        for visit in np.argsort(group.shared.diagonal(), kind="stable").tolist():
            group.require([visit], needed=group.trouble([visit])[2] + K - 1)
        for pair in sorted(combinations(range(K), 2), key=lambda pair: group.shared[pair]):
            group.require(pair)
        if trouble == "exact" or not has_gaps:
            group.require(range(K))
    return bool(has_gaps and complete < needed + SPARE_CASES)


def check_structured(model: Model, sites: Sites | None) -> None:
    """Each standard deviation needs a residual of its own."""
    patterns = model.design.patterns
    for index in range(model.n_groups):
        group = _Group(model, index, sites)
        if model.structure.n_scales > 1:
            for visit in range(model.structure.n_scales):
                group.require([visit])
                group.require_beside_sites([visit])
        elif model.n_groups > 1:
            rows = patterns.Z[patterns.group[patterns.of_pseudo_subject] == index].reshape(-1, patterns.Z.shape[2])
            if np.linalg.matrix_rank(rows, tol=1e-9) == np.linalg.matrix_rank(rows[:, :-1], tol=1e-9):
                raise _improper(model, f"the terms reproduce the outcome exactly{group.where}")
