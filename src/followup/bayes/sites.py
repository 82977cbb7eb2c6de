"""Read the column that names each subject's site."""

from typing import Any

import numpy as np

from followup.bayes.draws import Sites
from followup.design.columns import read_column
from followup.design.factors import Factor, as_factor
from followup.design.inputs import check_one_level_a_subject
from followup.errors import DataError, OptionError
from followup.likelihood.model import Model, build_model
from followup.linalg import read_only
from followup.tables import as_frame, require_columns


def with_site_column(model: Model, data: Any, name: str) -> tuple[Model, Factor]:
    """The site of each input row, and the model without subjects who have none. Those are counted as left out."""
    if not isinstance(name, str):
        raise OptionError('site takes the name of a column, as in site="InvestId".')
    frame = as_frame(data)
    require_columns(frame, [name])
    inputs, column = model.design.inputs, as_factor(read_column(frame[name], "label"))
    of_subject = check_one_level_a_subject(name, column, inputs.subject, inputs.subjects)
    column = Factor(np.append(of_subject, -1)[inputs.subject], column.levels)
    if (column.codes[model.design.layout.rows] < 0).any():
        structure = model.structure.name if inputs.formula.covariance else None
        model = build_model(inputs.with_columns({name: column}), missing=model.design.missing, structure=structure)
    return model, column


def find_sites(model: Model, name: str, column: Factor) -> Sites:
    layout = model.design.layout
    codes = np.empty(len(layout.subjects), dtype=np.intp)
    codes[layout.cells // len(layout.visits)] = column.codes[layout.rows]
    used, of_subject = np.unique(codes, return_inverse=True)
    if len(used) < 2:
        raise DataError(
            f"All subjects have the same {name}, so there are no site effects to estimate. Leave out site=."
        )
    if len(used) == len(codes):
        raise DataError(
            f"Every subject has a {name} of their own, but site takes a column that groups subjects. "
            "For a random intercept for each subject, use the structure cs or rs."
        )
    return Sites(name, tuple(column.levels[code] for code in used.tolist()), read_only(of_subject))
