"""Figures that show whether the chains have mixed."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.lines import Line2D

from followup.bayes import diagnostics
from followup.errors import check_count
from followup.present.plot import marks, text
from followup.present.plot.drawn import Chosen, Drawn, choose
from followup.present.plot.sheet import Chart, Sheet
from followup.present.plot.style import BLUE, GUIDE, INK, MAX_SERIES, PALE, line_style, styled

TRACE_POINTS = 750  # of one chain across the whole width
RANK_BINS = 20


@styled
def trace(post: Any, names: Chosen = None) -> Chart:
    """Each chain's draws in their order, with a panel for each parameter.

    `post` is a posterior or a mapping of names to arrays (chain, draw). `names` picks parameters or blocks, as in
    `summary`; by default, up to 12 of the free parameters.
    """
    drawn = choose(post, names)
    sheet = drawn.sheet()
    chains, length = drawn.draws(drawn.names[0]).shape
    # Dashes are lost in a jagged line, so here the chains differ in lightness.
    styles = [
        {"color": colour} for colour in colormaps["viridis"](np.linspace(0.05 if chains > 1 else 0.35, 0.85, chains))
    ]
    step = -(-length * sheet.columns // TRACE_POINTS)
    for axes, name in zip(sheet.panels, drawn.names, strict=True):
        for chain, values in enumerate(drawn.draws(name)):
            axes.plot(
                np.arange(1, length + 1, step), values[::step], **styles[chain], linewidth=0.5, alpha=0.8, zorder=-chain
            )
        axes.set_xlim(0, length)
        marks.count_axis(axes.xaxis, 4 if sheet.columns < 3 else 2)
    sheet.share("x")
    sheet.name_axes("Draw", "")
    _add_diagnostics(sheet, drawn)
    _name_chains(sheet, styles)
    if step > 1:
        sheet.note(f"One draw in {step:,} is shown. R-hat and the bulk effective sample size (ESS) are of all draws.")
    return sheet.finish("Draws after warmup. Chains that have mixed overlap in one level band, with no trend.")


@styled
def rank(post: Any, names: Chosen = None) -> Chart:
    """A histogram for each chain of its draws' ranks among all chains. The arguments are those of `trace`."""
    drawn = choose(post, names)
    sheet = drawn.sheet()
    chains, length = drawn.draws(drawn.names[0]).shape
    edges = np.linspace(0, 1, max(2, min(RANK_BINS, length // 10)) + 1)
    labelled = np.arange(0, chains, -(-chains // 8))
    for axes, name in zip(sheet.panels, drawn.names, strict=True):
        counts = np.array([np.histogram(ranks, edges)[0] for ranks in diagnostics.normalized_ranks(drawn.draws(name))])
        even = length / (len(edges) - 1)
        unit = 0.9 / max(counts.max(), 1.5 * even)
        bases = np.arange(chains)[::-1]
        for base, heights in zip(bases, unit * counts, strict=True):
            axes.add_artist(marks.steps(base + heights, edges, base, facecolor=PALE, edgecolor=BLUE, linewidth=0.6))
        marks.bars(axes, bases + unit * even, np.zeros(chains), np.ones(chains), INK, upright=False)
        axes.lines[-1].set(linewidth=0.6, linestyle=(0, (4, 2)))
        axes.set(xlim=(0, 1), ylim=(0, chains))
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        axes.set_yticks(bases[labelled] + 0.4, [str(chain + 1) for chain in labelled])
        axes.tick_params(axis="y", length=0)
    sheet.share("xy")
    sheet.height = max(sheet.height, min(0.2 * chains, 2))
    sheet.name_axes("Rank among all draws", "Chain")
    _add_diagnostics(sheet, drawn)
    return sheet.finish(
        "Ranks of each chain's draws among all chains. If these have mixed, the bars follow the dashed lines."
    )


@styled
def autocorrelation(post: Any, names: Chosen = None, *, lags: int = 30) -> Chart:
    """Each chain's autocorrelation up to `lags`. The other arguments are those of `trace`."""
    check_count("lags", lags)
    drawn = choose(post, names)
    sheet = drawn.sheet()
    for axes, name in zip(sheet.panels, drawn.names, strict=True):
        found = diagnostics.autocorrelation(drawn.draws(name), lags)
        axes.axhline(0, **GUIDE)
        for chain, values in enumerate(found):
            axes.plot(values, **line_style(chain), linewidth=1, gid="chain")
        axes.set(xlim=(0, max(1, found.shape[1] - 1)), ylim=(np.nanmin(found, initial=0) - 0.08, 1.03))
        marks.count_axis(axes.xaxis)
    sheet.share("xy")
    sheet.name_axes("Lag", "Autocorrelation" if sheet.height > 1 else "Correlation")
    _add_diagnostics(sheet, drawn)
    _name_chains(sheet, [line_style(chain) for chain in range(len(found))])
    return sheet.finish("Autocorrelation within each chain. The sooner it falls to zero, the more each draw tells.")


def _add_diagnostics(sheet: Sheet, drawn: Drawn) -> None:
    for axes, name, rhat, ess in zip(sheet.panels, drawn.names, drawn.rhat, drawn.ess, strict=True):
        judged = "R-hat undefined" if np.isnan(rhat) or np.isnan(ess) else f"R-hat {rhat:.3f}, ESS {ess:,.0f}"
        axes.set_title(f"{name}\n{judged}", fontsize=text.SMALL if sheet.columns < 4 else text.SMALL - 1)


def _name_chains(sheet: Sheet, styles: list[dict[str, Any]]) -> None:
    if 1 < len(styles) <= MAX_SERIES:
        handles = [Line2D([], [], **style) for style in styles]
        sheet.legend(handles, [f"Chain {chain + 1}" for chain in range(len(styles))])
