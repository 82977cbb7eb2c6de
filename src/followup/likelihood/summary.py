"""What a printed fit says about its model, and what in it needs the reader's attention."""

from collections.abc import Iterator, Sequence

import numpy as np

from followup.errors import listing
from followup.likelihood.inference import Inference
from followup.likelihood.model import Model
from followup.likelihood.optimize import unexplained_share
from followup.linalg import diagonal

NEARLY_SINGULAR = 1e-8
_DF_NAMES = {
    "satterthwaite": "Satterthwaite",
    "kenward-roger": "Kenward-Roger (linear)",
    "between-within": "between-within",
    "residual": "residual",
}


def describe_model(model: Model) -> list[tuple[str, str]]:
    """Pairs of heading and text: the formula, the data, the covariance and the order of the visits."""
    design, layout, term = model.design, model.design.layout, model.design.formula.covariance
    facts = [("Formula", design.formula.text), ("Data", str(design.exclusions))]
    if term is not None:
        groups = f", one for each {term.group}" if term.group else ""
        facts.append(("Covariance", f"{model.structure.name} ({model.structure.description}){groups}"))
        visits = f"each subject's own values of {term.visit}" if layout.own_times else listing(layout.visits, most=24)
        if model.structure.needs_order:
            spanned = design.inputs.visit.levels[layout.positions[0] : layout.positions[-1]]
            if empty := [visit for visit in spanned if visit not in layout.visits]:
                visits += f"; lags also count {listing(empty)}, which nobody attended"
        facts.append(("Visits", visits))
    if design.inputs.weights_name is not None:
        facts.append(("Weights", design.inputs.weights_name))
    return facts


def describe_method(inference: Inference) -> str:
    errors = "" if inference.vcov_method == "model" else f", {inference.vcov_method.upper()} sandwich standard errors"
    return f"{'REML' if inference.optimum.objective.reml else 'ML'}{errors}, {_DF_NAMES[inference.df_method]} df"


def find_notes(inference: Inference, failures: Sequence[tuple[str, str]]) -> Iterator[str]:
    optimum = inference.optimum
    model = optimum.objective.model
    design = model.design
    for structure, reason in failures:
        yield f"Used {model.structure.name} in place of {structure}. {reason.partition(' Try a simpler')[0]}"
    if design.aliased:
        yield (
            f"Not estimated, because earlier terms already span them: {listing(design.aliased)}. "
            "Means and contrasts that depend on them are not estimable and are left empty (NaN)."
        )
    term = design.formula.covariance
    for feature in design.model.features:
        is_visit = term is not None and feature.expression.variables == (term.visit,)
        if feature.levels is not None and feature.width == 1 and not is_visit:
            yield f"{feature.name} has the one level {feature.levels[0]!r} in the rows used, so it has no effect."
    if len(design.layout.visits) > 1 and not optimum.identification.is_complete:
        visits, undetermined = model.schedule()[0], optimum.identification.undetermined_entries().any(axis=0)
        pairs = [f"({visits[a]}, {visits[b]})" for a, b in zip(*np.nonzero(np.triu(undetermined)), strict=True)]
        if pairs:
            yield (
                f"The covariance of visits {listing(pairs)} is not identified, because no subject has both. "
                "It is left empty (NaN); the estimates do not depend on it."
            )
    point = optimum.point
    share = unexplained_share(optimum.objective, point).min()
    if point.factor is not None and point.Sigma is not None:
        share = min(share, (diagonal(point.factor) ** 2 / diagonal(point.Sigma)).min())
    if share < NEARLY_SINGULAR:
        yield "The estimated covariance matrix is nearly singular. Check the result against a simpler structure."
    elif optimum.at_edge:
        yield (
            f"The estimate lies at the edge of what {model.structure.name} allows, with a variance or correlation at "
            "its limit. Another structure may suit these data better."
        )
    if optimum.peaks > 1:
        yield (
            "The likelihood has several peaks, and this is the highest that was found; other software may stop at "
            "another. The usual cause is a mean that fits badly, such as a line through a curve."
        )
    if inference.vcov_method != "model" and inference.sandwich.lone.size:
        yield (
            "Some coefficients rest on one subject alone, as in a cell of one, so the sandwich cannot see their "
            "variance. That part of each standard error is model-based."
        )
