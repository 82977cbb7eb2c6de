"""The distribution of each parameter, alone or beside its prior."""

from functools import cache, partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from followup.bayes.sampling import sample_model
from followup.bayes.summaries import locate
from followup.errors import OptionError, check_level
from followup.linalg import Array
from followup.present.numbers import percent, short
from followup.present.plot import estimates, marks
from followup.present.plot.drawn import MAX_BY_DEFAULT, Chosen, choose
from followup.present.plot.sheet import Chart
from followup.present.plot.style import BLUE, INK, PALE, line_style, styled

TAIL = 0.0005  # the share of draws on each side that may lie outside the panel
FENCE = 10  # interquartile ranges
PRIOR_VALUES = 2_000_000  # draws x entries of the covariance
WIDEST_PRIOR = 8  # times the posterior's range, for the panel still to span the prior


@styled
def density(post: Any, names: Chosen = None, *, level: float = 0.95) -> Chart:
    """The density of all chains' draws, with their mean and central interval. The arguments are those of `trace`."""
    check_level(level)
    drawn = choose(post, names)
    sheet = drawn.sheet()
    for axes, name in zip(sheet.panels, drawn.names, strict=True):
        draws = drawn.draws(name)
        if (curve := _curve(axes, draws)) is not None:
            found = locate(draws[None], level)
            inside = np.linspace(max(found["lower"][0], curve[0][0]), min(found["upper"][0], curve[0][-1]), 100)
            axes.fill_between(inside, np.interp(inside, *curve), color=PALE, linewidth=0)
            if curve[0][0] <= (mean := found["mean"][0]) <= curve[0][-1]:
                axes.plot([mean, mean], [0, np.interp(mean, *curve)], color=INK, linewidth=1, gid="mean")
        _bare_y_axis(axes)
    interval = f"{percent(level)} {'credible' if drawn.kind == 'posterior' else 'prior'} interval"
    mark = Line2D([], [], color=INK, marker="|", markersize=9, linestyle="none")
    sheet.legend([mark, Patch(color=PALE)], [f"{drawn.kind.capitalize()} mean", interval])
    estimates.note_convergence(sheet, post)
    return sheet.finish(f"{drawn.kind.capitalize()} density of each parameter, with its mean and central {interval}.")


@styled
def prior_posterior(post: Any, names: Chosen = None) -> Chart:
    """Each parameter's posterior density beside its prior, on one scale. `names` is as in `trace`.

    The priors of coefficients are exact. Those of other parameters are sampled, which needs a wholly proper prior.
    """
    if not estimates.is_posterior(post) or post.settings.prior_only:
        raise OptionError("prior_posterior draws the result of sample. For draws from a prior alone, use density.")
    normal, sampled = _normal_priors(post), cache(partial(_sample_prior, post))
    only_normal = names is None and sampled() is None
    if only_normal:
        names = list(normal)[:MAX_BY_DEFAULT]
        if not names:
            raise OptionError("No coefficient has a proper prior of its own to draw. Use plot.density.")
    drawn = choose(post, names)
    sheet = drawn.sheet()
    for axes, name in zip(sheet.panels, drawn.names, strict=True):
        if (curve := _curve(axes, drawn.draws(name))) is not None:
            axes.fill_between(*curve, color=PALE, linewidth=0)
            if name in normal:
                _draw_normal(axes, curve[0], *normal[name])
            elif name in post.terms:
                axes.set_title(f"{name}\n(flat prior)")
            elif (prior := sampled()) is not None:
                _draw_sampled(axes, curve[0], prior[name].ravel())
            else:
                axes.set_title(f"{name}\n(prior not drawn)")
        _bare_y_axis(axes)
    sheet.legend([Patch(facecolor=PALE, edgecolor=BLUE), Line2D([], [], **line_style(1))], ["Posterior", "Prior"])
    if only_normal and len(normal) > MAX_BY_DEFAULT:
        sheet.note(f"The first {MAX_BY_DEFAULT} of {len(normal):,} coefficients with a proper prior.")
    estimates.note_convergence(sheet, post)
    return sheet.finish(
        "Prior and posterior densities on one scale. A wide or distant prior lies low across the posterior; where "
        "its median is outside the panel, the title gives it."
    )


def _sample_prior(post: Any) -> Any:
    """Draws from the prior that the posterior was given; None if some part of it is improper."""
    settings = post.settings
    draws = int(np.clip(PRIOR_VALUES // post.draws.covariance[0, 0].size, 1_000, 40_000))
    options = {"sites": post.draws.sites, "errors": settings.errors, "df": settings.df, "seed": settings.seed}
    try:
        return sample_model(post.model, prior=post.prior.given, chains=1, draws=draws, prior_only=True, **options)
    except OptionError:
        return None


def _curve(axes: Axes, draws: Array) -> tuple[Array, Array] | None:
    """Draw the density and return it, or say why there is none."""
    shares = [TAIL, 0.25, 0.75, 1 - TAIL]
    low, first, third, high = np.quantile(draws, shares) if np.isfinite(draws).all() else np.full(4, np.nan)
    if third > first:  # a heavy tail must not squeeze the bulk into a spike
        low, high = max(low, first - FENCE * (third - first)), min(high, third + FENCE * (third - first))
    if not high - low > 1e-13 * abs(high):
        reason = "Not all draws are finite" if np.isnan(low) else f"Constant at {low:.6g}"
        axes.text(0.5, 0.5, reason, ha="center", va="center", transform=axes.transAxes)
        axes.set_xticks([])
        return None
    if (beyond := np.mean((draws < low) | (draws > high))) > 0.01:
        axes.set_title(f"{axes.get_title()}\n({beyond:.0%} of draws lie beyond)")
    curve = marks.smooth_density(draws.ravel(), low, high)
    axes.plot(*curve, color=BLUE, gid="density")
    return curve


def _bare_y_axis(axes: Axes) -> None:
    axes.set_ylim(bottom=0)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def _normal_priors(post: Any) -> dict[str, tuple[float, float]]:
    """The mean and sd of each coefficient whose prior is proper: its unit vector lies in the row space of the root."""
    root = post.prior.root
    size = np.linalg.norm(root, axis=0)
    size[size == 0] = 1
    inverse = np.linalg.pinv(root / size)
    proper = np.abs(np.einsum("pm,mp->p", inverse, root / size) - 1) < 1e-8
    sd = np.linalg.norm(inverse, axis=1) / size
    return {post.terms[at]: (post.prior.mean[at], sd[at]) for at in np.flatnonzero(proper)}


def _span(posterior: Array, low: float, high: float) -> tuple[float, float]:
    """Both distributions, unless the posterior would then shrink to a spike."""
    reach = np.ptp(posterior)
    low, high = min(low, posterior[0]), max(high, posterior[-1])
    if high - low <= WIDEST_PRIOR * reach:
        return low, high
    return max(low, posterior[0] - reach / 2), min(high, posterior[-1] + reach / 2)


def _draw_normal(axes: Axes, posterior: Array, mean: float, sd: float) -> None:
    low, high = _span(posterior, mean - 3 * sd, mean + 3 * sd)
    if sd < 2 * np.ptp(posterior):  # a sharp prior far from the posterior is the thing to see
        low, high = min(low, mean - 3 * sd), max(high, mean + 3 * sd)
    grid = np.linspace(low, high, 300)
    _prior_line(axes, grid, np.exp(-(((grid - mean) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi)), mean)


def _draw_sampled(axes: Axes, posterior: Array, draws: Array) -> None:
    low, high = _span(posterior, *np.quantile(draws, [0.005, 0.95], method="nearest"))
    _prior_line(axes, *marks.smooth_density(draws, low, high), float(np.median(draws)))


def _prior_line(axes: Axes, grid: Array, heights: Array, median: float) -> None:
    axes.plot(grid, heights, **line_style(1), clip_on=False, zorder=3, gid="prior")
    if not grid[0] <= median <= grid[-1]:
        axes.set_title(f"{axes.get_title()}\n(prior median {short(median, 2)})")
