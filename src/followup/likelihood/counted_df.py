"""Between-within degrees of freedom."""

import numpy as np

from followup.design import Design
from followup.errors import OptionError
from followup.linalg import Array


def between_within_df(design: Design) -> Array:
    """The df of each coefficient: the intercept and columns that change within a subject take the within df."""
    observed, kept = design.layout.observed, design.basis.kept
    n, N = len(observed), len(design.layout.rows)
    if n == N:
        return np.full(design.model.size, float(n - len(kept)))
    first = design.X[np.arange(n), observed.argmax(axis=1)]
    varies = ((first[:, None] != design.X) & observed[..., None]).any(axis=(0, 1))
    n_within = int(varies[kept].sum())
    between, within = n - (len(kept) - n_within), N - n - n_within
    if min(between, within) < 1:
        raise OptionError(
            f"Between-within leaves {between} df between subjects and {within} within them. "
            'Use fewer terms, or df="satterthwaite".'
        )
    is_intercept = np.array(design.terms) == "Intercept"
    return np.where(varies | is_intercept, within, between).astype(float)
