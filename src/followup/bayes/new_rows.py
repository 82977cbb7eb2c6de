"""Tables to predict: a user's new rows, and the visits that the fitted subjects missed."""

import numpy as np
import pandas as pd

from followup.bayes.draws import Sites
from followup.bayes.panel import Panel
from followup.design import Design, read_inputs
from followup.design.columns import read_column
from followup.design.factors import Column, Factor, as_factor, is_missing
from followup.design.inputs import Inputs, check_one_level_a_subject
from followup.design.layout import MAX_VISITS
from followup.design.newdata import design_matrix, known_outcomes, read_like, recode
from followup.errors import DataError, LimitError, listing
from followup.likelihood.model import Model
from followup.linalg import Array


def read_panel(
    model: Model, sites: Sites | None, frame: pd.DataFrame, *, outcomes: bool, strict: bool = True
) -> tuple[Panel, Array]:
    """The rows that have all that a prediction needs, and which rows of the table have no outcome.

    Without `outcomes`, every outcome counts as unknown. Without `strict`, a level that the model never saw makes a
    row unusable, and is no error. `panel.source` holds positions in the table.
    """
    design, layout = model.design, model.design.layout
    formula, term = design.formula, design.formula.covariance
    if not outcomes:
        frame = frame.copy(deep=False)
        for name in set(formula.outcome.variables) - set(formula.predictors):
            frame[name] = np.nan
        if term is not None and term.subject not in frame.columns:
            frame[term.subject] = np.arange(len(frame))
    inputs = read_inputs(formula, frame, weights=design.inputs.weights_name)
    X = design_matrix(design, read_like(design, frame, formula.predictors), len(frame), strict)
    y = known_outcomes(inputs) if outcomes else np.full(len(frame), np.nan)
    usable = np.isfinite(X).all(axis=1) & (inputs.subject >= 0) & (inputs.visit.codes >= 0) & (inputs.group.codes >= 0)
    if inputs.weights is not None:
        usable &= ~np.isnan(inputs.weights)
    rows = np.flatnonzero(usable)
    subject = inputs.subject[rows]
    if np.bincount(subject).max(initial=0) > MAX_VISITS:
        raise LimitError(f"A subject has more than {MAX_VISITS} rows, which is the limit. Predict at fewer times.")
    place = group = np.zeros(len(rows), dtype=np.intp)
    if term is not None:
        if model.structure.continuous:
            place = np.asarray(read_column(frame[term.visit], "number"))[rows]
        else:
            place = recode(inputs.visit[rows], layout.visits, term.visit, True).codes
        if term.group is not None:
            group = recode(inputs.group[rows], layout.groups, term.group, True).codes
    site = None if sites is None else _sites(sites, frame, inputs)[subject]
    if sites is not None and site is not None and (site[~np.isnan(y[rows])] >= len(sites.labels)).any():
        raise DataError(
            f"Subjects with observed outcomes need a {sites.name} that the model has seen: {listing(sites.labels)}. "
            "To predict at another site from its own outcomes, sample again with those rows included."
        )
    weight = None if inputs.weights is None else inputs.weights[rows]
    return Panel(X, rows, y[rows], weight, subject, place, group, site), np.isnan(y)


def _sites(sites: Sites, frame: pd.DataFrame, inputs: Inputs) -> Array:
    """Each subject's site. New ones are numbered on from the known; a subject without one is alone at a new site."""
    site = np.full(len(inputs.subjects), -1)
    if sites.name in frame.columns:
        factor = as_factor(read_column(frame[sites.name], "label"))
        level = check_one_level_a_subject(sites.name, factor, inputs.subject, inputs.subjects)
        site = Factor(level, factor.levels).with_levels(sites.labels).codes.copy()
        new = (site < 0) & (level >= 0)
        site[new] = len(sites.labels) + np.unique(level[new], return_inverse=True)[1]
    site[site < 0] = max(len(sites.labels), site.max(initial=0) + 1) + np.arange(np.count_nonzero(site < 0))
    return site


def missed_visits(design: Design, sites: Sites | None) -> pd.DataFrame:
    """The rows used of subjects who missed a visit, and a row without an outcome for each visit missed."""
    inputs, layout, term = design.inputs, design.layout, design.formula.covariance
    if term is None:
        return design.frame().iloc[:0]
    n, K = layout.observed.shape
    position = np.full(len(inputs.subjects) + 1, -1)
    position[inputs.subject[layout.rows]] = layout.cells // K
    subject_of_row = position[inputs.subject]
    no_outcome = np.any([is_missing(inputs.columns[name]) for name in design.formula.outcome.variables], axis=0)
    listed = (subject_of_row >= 0) & (inputs.visit.codes >= 0)
    wanted = listed & no_outcome
    wanted[layout.rows] = True
    subject, visit, source = subject_of_row[wanted], inputs.visit.codes[wanted], np.flatnonzero(wanted)
    if not layout.own_times:
        scheduled = np.isin(visit, layout.positions)
        has_row = np.zeros((n, len(inputs.visit.levels)), dtype=bool)
        has_row[subject_of_row[listed], inputs.visit.codes[listed]] = True
        who, when = np.nonzero(~has_row[:, layout.positions])
        subject, visit = np.append(subject[scheduled], who), np.append(visit[scheduled], layout.positions[when])
        source = np.append(source[scheduled], np.full(len(who), -1))
    missed = (source < 0) | no_outcome[source]
    keep = np.flatnonzero(np.isin(subject, subject[missed]))
    keep = keep[np.lexsort((visit[keep], subject[keep]))]
    subject, visit, source = subject[keep], visit[keep], source[keep]
    table = {term.subject: layout.subjects.take(subject)}
    for name, column in inputs.columns.items():
        values = _as_numbers(column)
        filled = np.where(source >= 0, values[source], np.nan)
        if name in design.formula.predictors or name not in design.formula.outcome.variables:
            for owners, chosen in ((inputs.visit.codes, visit), (subject_of_row, subject)):
                filled = np.where(np.isnan(filled), _shared_value(values, owners, chosen), filled)
        table[name] = _as_column(filled, column)
    if sites is not None:
        table[sites.name] = pd.Categorical.from_codes(sites.of_subject[subject], list(sites.labels))
    return pd.DataFrame(table)


def _as_numbers(column: Column) -> Array:
    return np.where(column.codes < 0, np.nan, column.codes) if isinstance(column, Factor) else column


def _as_column(values: Array, like: Column) -> Array | pd.Categorical:
    if not isinstance(like, Factor):
        return values
    return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(np.intp), list(like.levels))


def _shared_value(values: Array, owners: Array, chosen: Array) -> Array | float:
    """The value that all rows of each chosen visit or subject share; NaN if the column is not of that kind."""
    known = (owners >= 0) & ~np.isnan(values)
    shared = np.full(owners.max() + 1, np.nan)
    shared[owners[known]] = values[known]
    return shared[chosen] if (shared[owners[known]] == values[known]).all() else np.nan
