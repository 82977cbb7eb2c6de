"""What all figures share: labels as typed, a layout without collisions, and no global state."""

import io
import pickle
import subprocess
import sys
import warnings

import matplotlib
import numpy as np
import pytest
from plot_checks import layout_faults, legend_texts, visible_texts

import followup as fu

ODD = ["_first", r"$x$ $\bad{$", "<script>", "安慰剂 プラセボ 위약", "Πλασέμπο Плацебо", "=1+1 [bold] #let"]
LONG = [f"Risperidone {dose} mg once daily, titrated over the first two weeks of treatment" for dose in range(6)]
FIGURES = {
    "histogram": lambda fit: fu.plot.histogram(fit, by="arm"),
    "scatter": lambda fit: fu.plot.scatter(fit, by="arm"),
    "profiles": lambda fit: fu.plot.profiles(fit, by="arm"),
    "missing_patterns": lambda fit: fu.plot.missing_patterns(fit),
    "dropout": lambda fit: fu.plot.dropout(fit, by="arm"),
    "means": lambda fit: fu.plot.means(fit, "arm"),
    "contrasts": lambda fit: fu.plot.contrasts(fit, "arm"),
    "regression": lambda fit: fu.plot.regression(fit, by="arm"),
    "coefficients": lambda fit: fu.plot.coefficients(fit),
    "correlation": lambda fit: fu.plot.correlation(fit),
    "residuals": lambda fit: fu.plot.residuals(fit),
}


def make_fit(arms, visits, change=lambda y: y):
    means = {arm: np.linspace(0, place, len(visits)) for place, arm in enumerate(arms)}
    options = {"n": 20, "sd": 1, "correlation": 0.5, "dropout": 0.2, "covariates": {"x": fu.Covariate(effect=1)}}
    data = fu.simulate(means=means, visits=visits, seed=1, **options)
    return fu.fit("y ~ x + arm * visit + ar1(visit | subject)", data.assign(y=change(data["y"])))


@pytest.fixture(scope="module")
def odd():
    return make_fit(ODD, ["$1$", "_2", "第3周"])


@pytest.fixture(scope="module", params=["long labels", "30 visits", "near 1e8", "near 1e-9"])
def awkward(request):
    return {
        "long labels": lambda: make_fit(
            LONG, ["Baseline assessment at the clinic", "End of treatment", "After washout"]
        ),
        "30 visits": lambda: make_fit(list("ABCDEF"), [f"Study week {week}" for week in range(30)]),
        "near 1e8": lambda: make_fit(["a", "b"], [1, 2, 52], lambda y: y + 1e8),
        "near 1e-9": lambda: make_fit(["a", "b"], [1, 2, 3], lambda y: y * 1e-9),
    }[request.param]()


def picture(figure):
    buffer = io.BytesIO()
    figure.savefig(buffer, format="raw", dpi=50, facecolor="white")
    return buffer.getvalue()


@pytest.mark.parametrize("name", FIGURES)
def test_no_text_collides_or_is_cut_off(awkward, name):
    assert not layout_faults(FIGURES[name](awkward))


@pytest.mark.parametrize("name", FIGURES)
def test_odd_labels_find_their_glyphs_and_are_not_parsed(odd, name):
    with warnings.catch_warnings(action="error"):  # a missing glyph warns, and $\bad{$ fails as mathematics
        assert not layout_faults(FIGURES[name](odd))


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_labels_stay_as_typed_in_each_format(odd, kind):
    figure = fu.plot.means(odd, "arm", labels={"y": "$y$ 得分"})
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="error", category=UserWarning):
        figure.savefig(buffer, format=kind)
    assert legend_texts(figure) == ODD
    assert {"$1$", "_2", "第3周", "Mean $y$ 得分"} <= {text.get_text() for text in visible_texts(figure)}


def test_series_differ_without_colour(odd):
    lines = [line for line in fu.plot.means(odd, "arm").axes[0].lines if line.get_gid() == "estimates"]
    assert len({line.get_marker() for line in lines}) == len({str(line._unscaled_dash_pattern) for line in lines}) == 6


def test_the_users_settings_neither_change_nor_matter(odd):
    plain = picture(fu.plot.means(odd, "arm"))
    theirs = {"text.usetex": True, "font.size": 20, "axes.grid": True, "text.color": "w", "figure.autolayout": True}
    with matplotlib.rc_context(theirs | {"axes.formatter.use_mathtext": True}):
        before = matplotlib.rcParams.copy()
        figure = fu.plot.means(odd, "arm")
        with pytest.raises(fu.OptionError):
            fu.plot.means(odd, "absent")
        assert dict.__eq__(matplotlib.rcParams, before)
        assert picture(figure) == plain


def test_a_figure_shows_in_a_notebook_and_can_be_pickled(odd):
    figure = fu.plot.dropout(odd, by="arm")
    assert figure._repr_png_()[0].startswith(b"\x89PNG")
    assert picture(pickle.loads(pickle.dumps(figure))) == picture(figure)


def test_a_figure_of_a_fit_loads_neither_pyplot_nor_numba():
    script = (
        "import sys, followup as fu\n"
        "fu.plot.coefficients(fu.fit('y ~ x', {'x': [1, 2, 3, 4], 'y': [1, 3, 2, 5]}))\n"
        "print([name for name in ('matplotlib.pyplot', 'numba', 'scipy.stats') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_a_layout_engine_can_take_over_at_another_size():
    figure = fu.plot.means(make_fit(["a", "b"], [1, 2, 3]), "arm")
    figure.set_size_inches(3.2, 3)
    figure.set_layout_engine("constrained")
    assert not layout_faults(figure)
