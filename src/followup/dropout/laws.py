"""Sort the subjects with missing outcomes into groups that share one conditional normal law."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from followup.design import Design, Inputs
from followup.design.factors import Column, as_factor, spelling
from followup.design.newdata import design_matrix
from followup.design.patterns import sort_into_patterns
from followup.dropout.counterfactual import refuse_hidden_interactions
from followup.dropout.events import Events
from followup.dropout.strategies import COPY, assumed_design, spliced_covariance, uses_reference
from followup.dropout.trial import Trial
from followup.errors import DataError, listing
from followup.linalg import Array, condition_on

REMEDY = "Merge rare levels of the covariates, or use fewer terms."


@dataclass(frozen=True, eq=False)
class Law:
    """The outcomes at the visits `drawn`, given those at the visits `given`, of m subjects."""

    subjects: Array  # (m,)
    X: Array  # (m, K, p) the design that their strategies assume
    given: Array  # (K,) bool
    drawn: Array  # (K,) bool
    own: int  # their covariance group, which holds up to the visit `switch`
    reference: int  # the group that holds from then on
    switch: int

    def values(self, y: Array, beta: Array, covariance: Array, noise: Array | None) -> Array:
        """Conditional means (B, m, drawn) for B sets of parameters; with standard normal noise, draws."""
        Sigma = covariance[:, self.own]
        if self.own != self.reference:
            Sigma = spliced_covariance(Sigma, covariance[:, self.reference], self.switch)
        slope, spread = condition_on(Sigma, self.given)
        mean = (beta @ self.X.reshape(-1, beta.shape[1]).T).reshape(len(beta), *self.X.shape[:2])
        residuals = np.where(self.given, y[self.subjects], 0) - mean  # the slope is zero at the other visits
        values = mean[..., self.drawn] + residuals @ np.ascontiguousarray(slope[:, self.drawn].mT)
        if noise is not None:
            values += noise @ np.ascontiguousarray(np.linalg.cholesky(spread[:, self.drawn][..., self.drawn]).mT)
        return values


def find_laws(trial: Trial, events: Events, inputs: Inputs, moved: Mapping[str, Column], design: Design) -> list[Law]:
    """`inputs` lie on the trial's grid, and `moved` are those of its columns that change in the reference arm.

    Where two laws draw the same outcome, the later one holds.
    """
    K, missing = len(trial.visits), trial.missing
    if not len(subjects := np.flatnonzero(missing.any(axis=1))):
        return []
    missing, strategy, event = missing[subjects], events.strategy[subjects], events.visit[subjects]
    referring = uses_reference(strategy) & (trial.arm[subjects] != trial.reference)
    if referring.any():
        refuse_hidden_interactions(
            trial, {name: inputs.columns[name] for name in inputs.formula.predictors if name not in moved}
        )
    own = _design_of(trial, design, inputs.columns, subjects)
    reference = own.copy()
    reference[referring] = _design_of(trial, design, {**inputs.columns, **moved}, subjects[referring])
    X = assumed_design(own, reference, strategy, event)
    group, reference_group = _groups_of(trial, design, inputs, moved, subjects, referring)
    switch = np.where(group == reference_group, K, np.where(strategy == COPY, 0, event))
    laws = list(_share(subjects, X, ~missing, missing, group, reference_group, switch))

    # Copy reference rewrites the visits before the event too, but a gap among them is missing at random.
    before = ~events.after[subjects]
    if (gaps := referring & (strategy == COPY) & (missing & before).any(axis=1)).any():
        parts = (subjects, own, ~missing & before, missing & before, group, group, switch)
        laws += _share(*(part[gaps] for part in parts))
    return laws


def _share(
    subjects: Array, X: Array, given: Array, drawn: Array, own: Array, reference: Array, switch: Array
) -> Iterator[Law]:
    keys = (given, drawn, own, reference, switch)
    order, bounds = sort_into_patterns(*keys)
    for members in np.split(order, bounds[1:-1]):
        yield Law(subjects[members], X[members], *(key[members[0]] for key in keys))


def _design_of(trial: Trial, design: Design, columns: Mapping[str, Column], subjects: Array) -> Array:
    K = len(trial.visits)
    cells = (subjects[:, None] * K + np.arange(K)).ravel()
    taken = {name: columns[name][cells] for name in design.formula.predictors}
    for feature in design.model.features if len(cells) else ():
        if feature.levels is not None:
            value = as_factor(feature.expression.compute(taken, feature.learned))
            if len(unseen := np.flatnonzero(value.with_levels(feature.levels).codes < 0)):
                raise DataError(
                    f"Cannot impute subject {spelling(trial.subjects[subjects[unseen[0] // K]])}: nobody with "
                    f"{feature.name} {value.levels[value.codes[unseen[0]]]!r} has an outcome that the imputation "
                    f"model may use. {REMEDY}"
                )
    return design_matrix(design, taken, len(cells)).reshape(len(subjects), K, design.model.size)


def _groups_of(
    trial: Trial, design: Design, inputs: Inputs, moved: Mapping[str, Column], subjects: Array, referring: Array
) -> tuple[Array, Array]:
    """Each subject's own covariance group, and the one whose regressions hold after the event."""
    K, term, fitted = len(trial.visits), inputs.formula.covariance, design.layout.groups
    name = term.group if term else None
    own = inputs.group.with_levels(fitted).codes[::K]
    switched = as_factor(moved[name]).with_levels(fitted).codes[::K] if name and name in moved else own
    reference = np.where(referring, switched[subjects], own[subjects])
    known = (own[subjects] >= 0) & (~referring | np.isin(reference, own[(trial.arm == trial.reference) & (own >= 0)]))
    if not known.all():
        raise DataError(
            f"Cannot impute subject {listing(map(spelling, trial.subjects[subjects[~known]]), most=3)}: their {name} "
            f"has no outcomes, or none in the reference arm. Group the covariance by {trial.arm_name}, or not at all."
        )
    return own[subjects], reference
