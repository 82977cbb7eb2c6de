"""followup fit-many"""

from typing import Annotated

from typer import Argument

from followup.cli.groups import given, items
from followup.cli.options import Effects, ModelOptions, Source, Text, fixed_values, flag, switch
from followup.cli.output import Output, Reading
from followup.cli.simulate import Machines
from followup.errors import OptionError


def fit_many(
    source: Source,
    formula: Annotated[str, Argument(metavar="FORMULA", help='Such as "~ arm * visit + us(visit | subject)".')],
    *,
    outcomes: Annotated[list[str], flag("COLUMNS", 'Names with commas between them, or one pattern: "protein_*".')],
    method: Annotated[Text, flag("NAME", "reml (default) or ml.")] = None,
    df: Annotated[Text, flag("NAME", "satterthwaite (default), kenward-roger, between-within or residual.")] = None,
    vcov: Annotated[Text, flag("NAME", "model (default), or a sandwich: cr0, cr2 or cr3.")] = None,
    model: ModelOptions,
    effects: Effects,
    anova: Annotated[bool, switch("--anova", "Give type III tests in place of the coefficients.")] = False,
    alternative: Annotated[Text, flag("SIDE", "two-sided (default), less or greater.")] = None,
    fdr: Annotated[Text, flag("NAME", "bh (Benjamini-Hochberg, the default) or by (Benjamini-Yekutieli).")] = None,
    fdr_over: Annotated[Text, flag("SCOPE", "Adjust each row over the outcomes (default), or over all.")] = None,
    machines: Machines,
    reading: Reading,
    output: Output,
) -> None:
    """Fit one model to many outcome columns, with false-discovery rates."""
    from followup import simulation

    if source.wide:
        raise OptionError("fit-many takes a long table with a column for each outcome, so --wide does not apply.")
    reading.check([source.file])
    names = items(outcomes)
    options = given(
        method=method, df=df, vcov=vcov, level=reading.level, alternative=alternative, fdr=fdr, fdr_over=fdr_over
    )
    options |= given(contrasts=items(effects.contrasts), means=items(effects.means), by=items(effects.by), anova=anova)
    options |= given(reference=effects.reference, pairwise=effects.pairwise, mean_weights=effects.mean_weights)
    options |= given(at=fixed_values(effects.at))
    options |= model.keywords | {"workers": machines.workers, "client": machines.scheduler}
    with output.page([source.file]) as page:
        table = simulation.fit_many(formula, source.read(), names[0] if len(names) == 1 else names, **options)
        page.values = {"formula": formula, "outcomes": table["outcome"].nunique()}
        page.facts = [("Formula", formula), ("Outcomes", f"{page.values['outcomes']:,}")]
        reading.present(page, table, [source.file])
        if not (output.as_json or output.save):  # for reading: the strongest first, and remarks once an outcome
            remarks = table.loc[(table[["reason", "note"]] != "").any(axis=1), ["outcome", "reason", "note"]]
            page.tables["results"] = table.drop(columns=["reason", "note"]).sort_values("p_value", kind="stable")
            page.tables |= {"remarks": remarks.drop_duplicates()} if len(remarks) else {}
        else:
            page.tables["results"] = table
