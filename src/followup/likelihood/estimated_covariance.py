"""The fitted Sigma in the user's units and labels."""

import numpy as np
import pandas as pd

from followup.likelihood.identification import generic_theta
from followup.likelihood.model import Model
from followup.likelihood.optimize import Optimum
from followup.linalg import Array


def covariance_matrices(optimum: Optimum) -> Array:
    """(groups, K, K), with NaN where the pattern of visits leaves an entry undetermined."""
    model = optimum.objective.model
    Sigma = model.schedule()[1].matrix(optimum.point.theta) * model.design.basis.scale**2
    return np.where(optimum.identification.undetermined_entries(), np.nan, Sigma)


def label_matrices(model: Model, matrices: Array) -> pd.DataFrame:
    """Labelled by visit. With groups the rows are (group, visit), so that `.loc[group]` is one matrix."""
    term = model.design.formula.covariance
    labels = [model.design.formula.outcome.name] if term is None else list(model.schedule()[0])
    index = visits = pd.Index(labels, name=term.visit if term else None)
    if term and term.group:
        index = pd.MultiIndex.from_product([list(model.design.layout.groups), visits], names=[term.group, term.visit])
    return pd.DataFrame(matrices.reshape(-1, len(visits)), index=index, columns=visits)


def covariance_parameters(optimum: Optimum) -> pd.DataFrame:
    """The structure's own parameters, with standard errors by the delta method."""
    model, identification = optimum.objective.model, optimum.identification
    design, q = model.design, model.structure.size
    term = design.formula.covariance

    def values_and_slopes(theta: Array, directions: Array) -> tuple[list[str], Array, Array]:
        points = theta + np.vstack([np.zeros(q), 1e-6 * directions.T, -1e-6 * directions.T])
        named = model.structure.parameters(points, design.basis.scale, design.layout.visits)
        values = np.array(list(named.values()))
        up, down = np.split(values[:, 1:], 2, axis=1)
        return list(named), values[:, 0], (up - down) / 2e-6

    tables = []
    for index, group in enumerate(optimum.objective.groups):
        names, values, slopes = values_and_slopes(optimum.point.theta[index], np.eye(q))
        errors = np.linalg.norm(slopes @ optimum.theta_root[index * q : (index + 1) * q], axis=1)
        if not identification.is_complete:
            theta = generic_theta(group)
            _, size, drift = values_and_slopes(theta, identification.null(index, theta))
            values[(np.abs(drift) > 1e-6 * np.abs(size)[:, None]).any(axis=1)] = np.nan
        table = pd.DataFrame({"parameter": names if term else ["sigma"], "estimate": values})
        table["std_error"] = np.where(np.isnan(values) | optimum.at_edge, np.nan, errors)
        if term and term.group:
            table.insert(0, "group", design.layout.groups[index])
        tables.append(table)
    return pd.concat(tables, ignore_index=True)
