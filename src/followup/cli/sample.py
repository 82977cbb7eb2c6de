"""followup sample"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from followup.cli.groups import given, items
from followup.cli.options import Effects, Formula, ModelOptions, Seed, Source, Text, Texts, flag, switch
from followup.cli.output import Output, Reading, design_values
from followup.errors import OptionError

Count = int | None


def sample(
    source: Source,
    formula: Formula,
    *,
    prior: Annotated[Texts, flag("PRIOR", 'Such as "beta ~ Normal(0, var=1)". May be repeated.')] = None,
    chains: Annotated[Count, flag("N", "The number of chains. Default: 4.")] = None,
    warmup: Annotated[Count, flag("N", "Draws of each chain to discard first.")] = None,
    draws: Annotated[Count, flag("N", "Draws of each chain to keep.")] = None,
    thin: Annotated[Count, flag("N", "Keep every Nth draw.")] = None,
    init: Annotated[Text, flag("KIND", "Start dispersed around the estimate (default), or from the prior.")] = None,
    seed: Seed = None,
    threads: Annotated[Count, flag("N", "Chains to run at once. Default: one a core.")] = None,
    site: Annotated[Text, flag("COLUMN", "Add a random intercept for each of its values.")] = None,
    errors: Annotated[Text, flag("KIND", "normal (default) or student-t.")] = None,
    df: Annotated[Text, flag("NUMBER", "The df of student-t errors. Default: estimated.")] = None,
    prior_only: Annotated[bool, switch("--prior-only", "Draw from the prior, ignoring the outcomes.")] = False,
    model: ModelOptions,
    show: Annotated[Texts, flag("NAMES", "Parameters, or blocks such as beta, corr or site, to summarize.")] = None,
    probability: Annotated[Texts, flag("EVENT", 'Its probability: "Treat:week < 0". May be repeated.')] = None,
    effects: Effects,
    threshold: Annotated[float | None, flag("NUMBER", "Add the probability of each effect passing it.")] = None,
    standardize: Annotated[bool, switch("--standardize", "Give contrasts in standard deviations.")] = False,
    loo: Annotated[bool, switch("--loo", "Leave-one-subject-out cross-validation.")] = False,
    compare: Annotated[Texts, flag("FORMULA", "Compare with another model by cross-validation.")] = None,
    predict: Annotated[Path | None, flag("FILE", "Predict new subjects with the rows of this long table.")] = None,
    predict_missed: Annotated[bool, switch("--predict-missed", "Predict the subjects' missed visits.")] = False,
    save_draws: Annotated[Path | None, flag("OUT", "Save the draws: .csv, .tsv, .xlsx, or .nc for ArviZ.")] = None,
    reading: Reading,
    output: Output,
) -> None:
    """Draw from the posterior of a model by Gibbs sampling."""
    import pandas as pd

    from followup import bayes, tables

    if standardize and not effects.contrasts:
        raise OptionError("--standardize goes with --contrasts VARIABLE.")
    if threshold is not None and not (effects.means or effects.contrasts):
        raise OptionError("--threshold goes with --means VARIABLE or --contrasts VARIABLE.")
    inputs, level = [source.file, predict], reading.level
    reading.check(inputs)
    as_netcdf = save_draws is not None and save_draws.suffix.lower() == ".nc"
    if save_draws is not None:
        (tables.check_path if as_netcdf else tables.check_table_path)(save_draws, protect=inputs)
    with output.page(inputs) as page:
        data = source.read(formula)
        options = given(chains=chains, warmup=warmup, draws=draws, thin=thin, init=init, seed=seed, threads=threads)
        options |= given(
            prior=bayes.parse_prior(prior) if prior else None, site=site, errors=errors, df=_number_if_one(df)
        )
        post = (bayes.sample_prior if prior_only else bayes.sample)(formula, data, **options, **model.keywords)
        page.facts, page.notes = list(post.facts), list(post.notes)
        page.values = design_values(post.design) | asdict(post.settings) | {"converged": post.converged}
        page.values["priors"] = post.prior.table().to_dict("records")
        names = [name for text in show or () for name in ([text] if text in post else items([text]))]
        page.tables["summary"] = post.summary(names or None, level=level)
        page.add(effects.tables(post, given(level=level, threshold=threshold), {"standardize": standardize}))
        page.notes += effects.notes(post)
        for name in page.asked:
            unit = " in standard deviations" * (standardize and name == "contrasts")
            chances = "" if threshold is None else f", with the probability of a value below and above {threshold:g}"
            page.titles[name] = name.capitalize() + unit + chances
        if probability:
            shares = [post.probability(event) for event in probability]
            page.tables["probabilities"] = pd.DataFrame({"event": probability, "probability": shares})
        if loo or compare:
            options |= {name: value for name, value in model.keywords.items() if name != "structure"}
            others = {other: bayes.sample(other, data, **options) for other in compare or ()}
            page.add(
                {"cross_validation": bayes.compare_loo({formula: post} | others) if others else post.loo().summary()}
            )
        reading.present(page, post, inputs, **effects.focus(), **given(probabilities=probability))
        if predict is not None:
            page.add({"predictions": post.predict(tables.read(predict), seed=post.settings.seed).summary(level=level)})
        if predict_missed:
            page.add({"missed_visits": post.predict_missed(seed=post.settings.seed).summary(level=level)})
        if save_draws is not None:
            if as_netcdf:
                tables.write_whole(save_draws, bytes(post.to_arviz().to_netcdf(engine="h5netcdf")), protect=inputs)
            else:
                tables.save_table(post.to_frame(), save_draws, protect=inputs)
            page.written.append(f"Saved the draws to {save_draws}")


def _number_if_one(text: str | None) -> float | str | None:
    """Other text, such as a fit's kenward-roger, is left for the library to refuse with its reason."""
    try:
        return None if text is None else float(text)
    except ValueError:
        return text
