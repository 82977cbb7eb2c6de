"""The covariance of a fit or a posterior, and the evidence on whether the model and its computation hold."""

from dataclasses import replace

import numpy as np
import pandas as pd

from followup.present import numbers
from followup.present.readings.models import ModelReader
from followup.present.reports.document import Block, Paragraph, Table
from followup.present.reports.drawing import draw
from followup.present.reports.tabulating import tabulate

MOST_PARAMETERS = 30
MOST_TRACES = 6


def covariance_table(model: ModelReader, prefix: str) -> Table:
    result, wording = model.estimator.result, model.wording
    term = model.design.formula.covariance
    if model.estimator.draws:
        names = list(result.parameters.main[len(result.terms) :])
        if len(names) > MOST_PARAMETERS:
            names = [name for name in names if not name.startswith("corr[")]
        frame = result.summary(names, level=model.estimator.level)[["term", "mean", "sd", "lower", "upper"]]
        interval = (
            f"{numbers.percent(model.estimator.level)} {'CrI' if model.estimator.source != 'prior' else 'interval'}"
        )
        note = "sigma2 is the residual variance and sigma its root." if term is None else ""
        note += "In brackets are the visits, and then any covariance group." * any(n.startswith("sd[") for n in names)
        frame = frame.rename(columns={"term": "parameter"})
        return tabulate(f"{prefix}Variance parameters.", frame, wording, interval=interval, note=note)
    if term is None or result.structure != "us":
        return tabulate(f"{prefix}Variance parameters.", result.covariance_parameters(), wording)
    visits, groups = model.design.layout.visits, model.design.layout.groups
    K = len(visits)
    sd = np.sqrt(result.covariance.to_numpy().reshape(-1, K, K).diagonal(axis1=1, axis2=2)).ravel()
    frame = pd.DataFrame({term.visit: list(visits) * len(groups)})
    if term.group:
        frame.insert(0, term.group, [group for group in groups for _ in visits])
    caption = f"{prefix}The residual standard deviation at each visit"
    table = tabulate(f"{caption}.", frame, wording, labels=list(frame.columns))
    cells = [[text] for text in numbers.rounded(sd, np.nanmin(sd) / 10)]
    header = ["SD"]
    if 1 < K <= 12:
        header += [wording.level(term.visit, visit) for visit in visits[:-1]]
        for place, (row, values) in enumerate(zip(cells, result.correlation.to_numpy(), strict=True)):
            row += numbers.rounded(values[: place % K], 0.1) + [""] * (K - 1 - place % K)
        spans = [("", len(table.header) + 1), (f"Correlation with {wording.name(term.visit)}", K - 1)]
        table = replace(table, caption=f"{caption}, and the correlations between visits.", spans=spans)
    return replace(
        table,
        header=[*table.header, *header],
        rows=[[*labels, *row] for labels, row in zip(table.rows, cells, strict=False)],
        numeric=[*table.numeric, *[True] * len(header)],
    )


def diagnose(model: ModelReader) -> list[Block]:
    return _of_posterior(model) if model.estimator.draws else _of_fit(model)


def _of_fit(model: ModelReader) -> list[Block]:
    fit, blocks = model.estimator.result, []
    if fit.structure is not None:
        text = f"The fit converged in {numbers.count(fit.convergence.iterations, 'step')} to a maximum of the "
        blocks.append(Paragraph(f"{text}{'restricted ' * (fit.method == 'reml')}likelihood."))
    return [*blocks, draw("residuals", model.wording, fit)]


def _of_posterior(model: ModelReader) -> list[Block]:
    post, wording = model.estimator.result, model.wording
    summary = post.summary([name for name in post.parameters.main if name in post])
    verdict = "pass" if post.converged else "fail"
    text = (
        f"The chains {verdict} the checks of convergence, which ask for an R-hat of at most 1.01 and 400 effective "
        "draws for every parameter."
    )
    shown = summary[["term", "mcse", "rhat", "ess_bulk", "ess_tail"]].rename(columns={"term": "parameter"})
    caption = "Convergence of the chains."
    if len(shown) > MOST_PARAMETERS:
        caption = f"Convergence of the {MOST_PARAMETERS // 2} parameters with the largest R-hat, of {len(shown):,}."
        shown = shown.sort_values("rhat", ascending=False, na_position="first").head(MOST_PARAMETERS // 2)
    note = "MCSE, Monte Carlo standard error of the mean; ESS, effective sample size."
    blocks: list[Block] = [Paragraph(text), tabulate(caption, shown, wording, note=note)]
    names, about = summary["term"].tolist(), ""
    if len(names) > MOST_TRACES:
        worst = set(summary.sort_values("rhat", ascending=False, na_position="first")["term"][:2])
        chosen = [name for name in names if name not in worst][: MOST_TRACES - len(worst)]
        names = [name for name in names if name in worst or name in chosen]
        about = f"The first {len(chosen)} parameters, and the {len(worst)} with the largest R-hat."
    blocks.append(draw("trace", wording, post, names, about=about))
    if not post.prior.flat and not post.settings.prior_only:
        blocks.append(draw("prior_posterior", wording, post, [n for n in post.terms if n in post][:MOST_TRACES]))
    return [*blocks, draw("predictive_check", wording, post, seed=post.settings.seed)]
