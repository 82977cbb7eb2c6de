"""Name the likely cause when the likelihood has no optimum."""

import numpy as np

from followup.likelihood.objective import Objective, Point
from followup.linalg import Array, diagonal, to_correlation


def explain_failure(objective: Objective, last: Point | None) -> str:
    model = objective.model
    name = model.structure.name
    if model.design.formula.covariance is None:
        return "The variance could not be estimated. Check the outcome for extreme values."
    causes = (_cause_in_group(objective, index, last) for index in range(model.n_groups))
    cause = next(filter(None, causes), None) or (
        f"{len(model.design.layout.subjects):,} subjects do not determine its "
        f"{model.n_groups * model.structure.size:,} covariance parameters: the likelihood keeps rising towards a "
        "singular matrix, or is flat"
    )
    simpler = "sp_exp" if model.structure.continuous else "ar1 or cs"
    simpler = "diag" if name in ("ar1", "cs", "sp_exp") else f"toeph, ar1h, {simpler}" if name == "us" else simpler
    ungrouped = " or one matrix for all groups," if model.n_groups > 1 else ""
    return (
        f"The {name} model did not converge: {cause}. Try a simpler structure such as {simpler},{ungrouped} "
        "or list some in fallback=[...] (--fallback on the command line)."
    )


def _cause_in_group(objective: Objective, index: int, last: Point | None) -> str | None:
    design, structure = objective.model.design, objective.model.structure
    layout, term = design.layout, design.formula.covariance
    if layout.own_times or term is None:
        return None
    where = f" in {term.group} {layout.groups[index]}" if term.group else ""
    members = layout.group == index
    rows = objective.patterns.Z[objective.groups[index].subjects]
    counts = layout.observed[members].sum(axis=0)
    varies_by_visit = structure.name == "us" or getattr(structure, "heterogeneous", False)
    for slot in np.argsort(counts, kind="stable").tolist():
        count, visit = int(counts[slot]), f"{term.visit} {layout.visits[slot]}{where}"
        if not count or not varies_by_visit:
            continue
        means = _rank(rows[:, slot, :-1])
        needed = means + 1 + (int((counts >= count).sum()) - 1 if structure.name == "us" else 0)
        values = design.y[members & layout.observed[:, slot], slot]
        if count > 2 and values.min() == values.max():
            return f"the outcome is {values[0]:g} for every subject at {visit}, so leave that visit out"
        if count < needed:
            subjects = "1 subject was" if count == 1 else f"{count} subjects were"
            return f"only {subjects} observed at {visit}, where this model needs about {needed}"
        if _rank(rows[:, slot]) == means:
            return f"the terms reproduce the outcome exactly at {visit}"
    if last is not None and last.Sigma is not None and len(counts) > 1:
        correlation = np.abs(to_correlation(last.Sigma[index])) - np.eye(len(counts))
        a, b = np.unravel_index(np.argmax(correlation), correlation.shape)
        if correlation[a, b] > 1 - 1e-6 and diagonal(last.Sigma[index]).min() > 0:
            pair = f"{term.visit} {layout.visits[a]} and {layout.visits[b]}{where}"
            return f"the outcomes at {pair} are perfectly correlated"
    return None


def _rank(matrix: Array) -> int:
    return int(np.linalg.matrix_rank(matrix, tol=1e-9))
