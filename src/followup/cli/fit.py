"""followup fit"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from followup.cli.groups import given
from followup.cli.options import Effects, Formula, ModelOptions, Source, Text, Texts, flag, switch
from followup.cli.output import Output, Reading, design_values
from followup.errors import OptionError

if TYPE_CHECKING:
    import pandas as pd

    from followup.design import Inputs

MOST_VISITS_SHOWN = 12


def fit(
    source: Source,
    formula: Formula,
    *,
    method: Annotated[Text, flag("NAME", "reml (default) or ml.")] = None,
    df: Annotated[Text, flag("NAME", "satterthwaite (default), kenward-roger, between-within or residual.")] = None,
    vcov: Annotated[Text, flag("NAME", "model (default), or a sandwich: cr0, cr2 or cr3.")] = None,
    model: ModelOptions,
    effects: Effects,
    alternative: Annotated[
        Text, flag("SIDE", "For contrasts and --test: two-sided (default), less or greater.")
    ] = None,
    adjust: Annotated[Text, flag("NAME", "For contrasts and --test: holm or dunnett.")] = None,
    family: Annotated[Text, flag("SCOPE", "Adjust within each level of --by (by, the default) or over all.")] = None,
    anova: Annotated[bool, switch("--anova", "Show type III tests.")] = False,
    anova_type: Annotated[Text, flag("TYPE", "Show tests of this type: 2 or 3.")] = None,
    test: Annotated[
        Texts, flag("HYPOTHESIS", 'A t test, such as "Treat + 8 * Treat:week = 0". May be repeated.')
    ] = None,
    joint_test: Annotated[Texts, flag("HYPOTHESIS", "One F test of all the equations given.")] = None,
    compare: Annotated[Texts, flag("FORMULA", "Compare with another model of the same rows.")] = None,
    residuals: Annotated[Text, flag("KIND", "Show raw, pearson or normalized residuals.")] = None,
    predict: Annotated[Path | None, flag("FILE", "Predict the rows of this long table.")] = None,
    conditional: Annotated[bool, switch("--conditional", "Predict given each subject's observed outcomes.")] = False,
    interval: Annotated[Text, flag("KIND", "For --predict: confidence (default) or prediction.")] = None,
    reading: Reading,
    output: Output,
) -> None:
    """Fit a mixed model for repeated measures by REML or ML."""
    from followup import likelihood, tables

    if predict is None and (conditional or interval):
        raise OptionError("--conditional and --interval go with --predict FILE.")
    if not (effects.contrasts or test) and (alternative or adjust or family):
        raise OptionError("--alternative, --adjust and --family go with --contrasts VARIABLE or --test.")
    inputs, level = [source.file, predict], reading.level
    reading.check(inputs)
    with output.page(inputs) as page:
        data = source.read(formula)
        options = given(method=method, df=df, vcov=vcov) | model.keywords
        result = likelihood.fit(formula, data, **options)
        page.facts = result.facts
        page.values = design_values(result.design) | {"method": result.method, "structure": result.structure}
        page.values |= {name: getattr(result, name) for name in ("loglik", "aic", "aicc", "bic")}
        page.values["convergence"] = asdict(result.convergence)
        page.tables["coefficients"] = result.coefficients(level=level)
        if result.structure != "us":
            page.tables["covariance_parameters"] = result.covariance_parameters()
        if result.structure and (output.as_json or output.save or len(result.covariance.columns) <= MOST_VISITS_SHOWN):
            page.tables |= {"covariance": _flat(result.covariance), "correlation": _flat(result.correlation)}
        if anova or anova_type:
            page.add({"anova": result.anova(type=anova_type or 3)})
        sided = given(alternative=alternative, adjust=adjust)
        page.add(effects.tables(result, {"level": level}, sided | given(family=family)))
        page.notes += effects.notes(result)
        if test:
            page.add({"tests": result.test(test, level=level, **sided)})
        if joint_test:
            page.add({"joint_test": result.joint_test(joint_test)})
        if compare:
            options.pop("structure", None)
            others = [likelihood.fit(other, data, **options) for other in compare]
            page.add({"comparison": likelihood.compare(result, *others)})
        reading.present(page, result, inputs, **effects.focus(**sided, **given(family=family)))
        if residuals:
            page.add({"residuals": _beside_ids(data, result.residuals(residuals).to_frame(), result.design.inputs)})
        if predict is not None:
            new = data if predict == source.file else tables.read(predict)
            predicted = result.predict(new, conditional=conditional, level=level, **given(interval=interval))
            page.add({"predictions": _beside_ids(new, predicted, result.design.inputs)})


def _flat(matrix: "pd.DataFrame") -> "pd.DataFrame":
    return matrix.rename(columns=str).reset_index(allow_duplicates=True)


def _beside_ids(data: "pd.DataFrame", result: "pd.DataFrame", inputs: "Inputs") -> "pd.DataFrame":
    """Put the row number, subject and visit before results that line up with the rows of `data`."""
    term = inputs.formula.covariance
    ids: dict[str, Any] = {"row": range(1, len(data) + 1)}
    names = (term.subject, term.visit) if term else inputs.formula.predictors
    ids |= {name: data[name] for name in names if name in data and name not in result}
    return result.assign(**ids)[[*ids, *result.columns]]
