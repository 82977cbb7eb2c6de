"""Residuals, lined up with the input rows."""

import numpy as np
import pandas as pd

from followup.errors import check_choice
from followup.likelihood.optimize import Optimum
from followup.linalg import diagonal

KINDS = ("raw", "pearson", "normalized")


def residuals(optimum: Optimum, kind: str) -> pd.Series:
    check_choice("kind", kind, KINDS)
    model, point = optimum.objective.model, optimum.point
    design, pattern = model.design, model.design.patterns.of_subject
    grid = design.values @ (design.basis.transform @ point.T[:, -1])
    if kind == "raw":
        grid = grid * design.basis.scale
    else:
        grid = grid if design.weights is None else grid * np.sqrt(design.weights)
        if kind == "pearson":
            grid = grid / np.sqrt(diagonal(model.pattern_covariances(point.theta)))[pattern]
        else:
            grid = np.stack([(point.white[pattern, slot] * grid).sum(axis=1) for slot in range(grid.shape[1])], axis=1)
    values = np.full(len(design.inputs.index), np.nan)
    values[design.layout.rows] = grid.ravel()[design.layout.cells]
    return pd.Series(values, index=design.inputs.index, name="residual")
