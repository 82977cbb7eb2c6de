"""Predictions for the rows of a table, on their own or given each subject's observed outcomes."""

from typing import Any

import numpy as np
import pandas as pd

from followup.design import Design, Inputs, read_inputs
from followup.design.factors import Factor
from followup.design.layout import slots_in_time_order
from followup.design.newdata import design_matrix, known_outcomes, read_like, recode
from followup.design.patterns import sort_into_patterns
from followup.errors import check_choice
from followup.likelihood.inference import Inference
from followup.likelihood.intervals import t_columns
from followup.linalg import Array, condition_on, diagonal
from followup.tables import as_frame

INTERVALS = ("confidence", "prediction")


def predict(inference: Inference, data: Any, conditional: bool, interval: str, level: float) -> pd.DataFrame:
    check_choice("interval", interval, INTERVALS)
    design = inference.optimum.objective.model.design
    if data is None:
        columns, index = design.inputs.columns, design.inputs.index
    else:
        data = as_frame(data)
        columns, index = read_like(design, data, design.formula.predictors), data.index
    L = design_matrix(design, columns, len(index), strict=data is not None)
    offset, noise = np.zeros(len(L)), np.zeros(len(L))
    if conditional or interval == "prediction":
        inputs = design.inputs if data is None else _read_subjects(design, data, conditional)
        y = known_outcomes(inputs) if conditional else np.full(len(L), np.nan)
        L, offset, noise = _given_outcomes(inference, inputs, L, y, strict=data is not None)
    usable = np.isfinite(L).all(axis=1) & np.isfinite(noise)
    usable[usable] = design.basis.estimable(L[usable])
    estimate, std_error, df = result = np.full((3, len(L)), np.nan)
    result[:, usable] = inference.predict(L[usable])
    estimate += offset
    if interval == "prediction":
        std_error = np.sqrt(std_error**2 + noise)
    table = t_columns(estimate, std_error, np.where(np.isnan(df), np.inf, df), level=level) | {"df": df}
    return pd.DataFrame({name: table[name] for name in ("estimate", "std_error", "df", "lower", "upper")}, index=index)


def _read_subjects(design: Design, frame: pd.DataFrame, conditional: bool) -> Inputs:
    """Without conditioning, each row stands alone and needs neither an outcome nor a subject."""
    formula = design.formula
    if not conditional:
        unknown = [name for name in formula.outcome.variables if name not in formula.predictors]
        frame = frame.assign(**dict.fromkeys(unknown, np.nan))
        if formula.covariance is not None:
            frame = frame.assign(**{formula.covariance.subject: np.arange(len(frame))})
    return read_inputs(formula, frame, weights=design.inputs.weights_name)


def _given_outcomes(inference: Inference, inputs: Inputs, X: Array, y: Array, strict: bool) -> tuple[Array, ...]:
    """Each row's mean given its subject's outcomes y, as L @ beta + offset, and its variance around that."""
    optimum = inference.optimum
    model = optimum.objective.model
    layout, term = model.design.layout, inputs.formula.covariance

    def codes(factor: Factor, levels: tuple[Any, ...], name: str | None) -> Array:
        return factor.codes if name is None else recode(factor, levels, name, strict).codes

    group = codes(inputs.group, layout.groups, term.group if term else None)
    continuous = model.structure.continuous
    visit = inputs.visit.codes if continuous else codes(inputs.visit, layout.visits, term.visit if term else None)
    weights = np.ones(len(X)) if inputs.weights is None else inputs.weights
    placed = (inputs.subject >= 0) & (visit >= 0) & (group >= 0)
    rows = np.flatnonzero(placed & np.isfinite(weights) & np.isfinite(X).all(axis=1))
    L, offset, noise = np.full_like(X, np.nan), np.full(len(X), np.nan), np.full(len(X), np.nan)
    if not len(rows):
        return L, offset, noise
    subject = np.unique(inputs.subject[rows], return_inverse=True)[1]
    time = np.array(inputs.visit.levels, dtype=float)[visit[rows]] if continuous else visit[rows]
    slot = slots_in_time_order(subject, time)

    def grid(values: Array) -> Array:
        result = np.zeros((subject.max() + 1, slot.max() + 1, *values.shape[1:]), dtype=values.dtype)
        result[subject, slot] = values
        return result

    root, seen, times = np.sqrt(weights[rows]), grid(np.isfinite(y[rows])), grid(time)
    groups = grid(group[rows])[:, 0]
    order, bounds = sort_into_patterns(groups, seen, times)
    pattern = np.empty(len(order), dtype=np.intp)
    pattern[order] = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    example = order[bounds[:-1]]
    groups, seen, times = groups[example], seen[example], times[example]
    undetermined = optimum.identification.undetermined_entries()
    if continuous:
        Sigma = model.structure.at(times).matrix(optimum.point.theta[groups])
        unknown = np.broadcast_to(undetermined.max(axis=(1, 2))[groups, None, None], Sigma.shape)
    else:
        entries = (groups[:, None, None], times[:, :, None], times[:, None, :])
        Sigma, unknown = model.structure.matrix(optimum.point.theta)[entries], undetermined[entries]
    slope, spread = condition_on(Sigma, seen)
    needs_unknown = (unknown & seen[:, None, :]).any(axis=2) | diagonal(unknown)
    needs_unknown |= (needs_unknown & seen).any(axis=1, keepdims=True)
    both = np.column_stack([X[rows], np.nan_to_num(y[rows])]) * root[:, None]
    explained = (slope[pattern] @ grid(both))[subject, slot] / root[:, None]
    L[rows], offset[rows] = X[rows] - explained[:, :-1], explained[:, -1]
    variance = np.where(needs_unknown, np.nan, diagonal(spread)) * model.design.basis.scale**2
    noise[rows] = variance[pattern[subject], slot] / weights[rows]
    known = np.isfinite(y)
    L[known], offset[known], noise[known] = 0, y[known], 0
    return L, offset, noise
