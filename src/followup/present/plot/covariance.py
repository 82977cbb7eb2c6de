"""The correlations between visits."""

from typing import Any

import numpy as np

from followup.errors import OptionError
from followup.linalg import Array, to_correlation
from followup.present.numbers import signed
from followup.present.plot import estimates, text
from followup.present.plot.sheet import Chart, Sheet
from followup.present.plot.sources import design_of
from followup.present.plot.style import styled
from followup.present.plot.words import Words
from followup.present.wording import Labels, Units

MAX_PRINTED = 12  # cells across the figure
CHUNK = 1_000  # draws


@styled
def correlation(result: Any, *, labels: Labels = None, units: Units = None) -> Chart:
    """The model's correlations between visits, with a panel for each covariance group; a posterior's means."""
    design = design_of(result, "correlation")
    term, visits = design.formula.covariance, result.model.schedule()[0]
    if term is None or len(visits) < 2:
        raise OptionError("The model has one outcome a subject, so it has no correlations to draw.")
    K, words = len(visits), Words.of_model(design.inputs, labels, units)
    matrices = (
        _posterior_mean(result) if estimates.is_posterior(result) else result.correlation.to_numpy().reshape(-1, K, K)
    )
    columns = min(2, len(matrices))
    sheet = Sheet(len(matrices), columns=columns, height=min(0.6 * K + 0.3, 4.2) if columns == 1 else 2.1)
    least = np.floor(4 * round(np.nanmin(matrices, initial=0), 2)) / 4
    corners, names = np.arange(K + 1) - 0.5, [words.level(term.visit, visit) for visit in visits]
    every = int(np.ceil(K * 0.125 / sheet.height))
    for axes, matrix, group in zip(sheet.panels, matrices, design.layout.groups, strict=True):
        # A scale of steady lightness: a diverging one would make -0.5 and 0.5 the same grey.
        mesh = axes.pcolormesh(corners, corners, matrix, cmap="YlGnBu", vmin=least, vmax=1, rasterized=K > 20)
        for (row, column), value in np.ndenumerate(matrix if K * columns <= MAX_PRINTED else []):
            shown = "n/a" if np.isnan(value) else signed(f"{value:z.2f}")
            colour = "white" if (value - least) / (1 - least) > 0.6 else "black"
            axes.text(column, row, shown, ha="center", va="center_baseline", color=colour)
        axes.set_xticks(range(K), names)
        axes.set_yticks(range(0, K, every), [text.wrap(label, 1.5) for label in names[::every]])
        axes.tick_params(length=0, pad=6)
        axes.spines[:].set_visible(False)
        if term.group:
            axes.set_title(words.heading(term.group, group))
    sheet.share("xy")
    for axes in sheet.panels:
        axes.invert_yaxis()
    sheet.name_axes(words.axis(term.visit), words.axis(term.visit))
    scale = sheet.panels[columns - 1].inset_axes((1.04, 0, 0.03 * columns, 1))
    sheet.figure.colorbar(mesh, cax=scale, label="Correlation", ticks=[-1, -0.5, 0, 0.5, 1]).outline.set_linewidth(0.5)
    sheet.right = 0.95
    if np.isnan(matrices).any():
        sheet.note("The data do not determine the correlations in the white cells.")
    estimates.note_convergence(sheet, result)
    kind = f"{estimates.draws_name(result).capitalize()} mean" if estimates.is_posterior(result) else "Estimated"
    return sheet.finish(f"{kind} correlations between a subject's residuals at two visits.")


def _posterior_mean(post: Any) -> Array:
    """(group, K, K)"""
    draws = post.draws.covariance.reshape(post.n_draws, *post.draws.covariance.shape[2:])
    parts = [to_correlation(draws[start : start + CHUNK]).sum(axis=0) for start in range(0, len(draws), CHUNK)]
    return np.sum(parts, axis=0) / len(draws)
