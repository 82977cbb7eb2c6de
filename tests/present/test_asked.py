"""Readings and reports lead with the contrasts that were asked for, and say how those were made."""

import html
import re
from pathlib import Path

import numpy as np
import pytest

import followup as fu
from followup.cli import main

DATA = fu.read(Path(__file__).parents[2] / "examples" / "trial.csv")
DATA["arm"] = np.where((DATA["arm"] == "active") & (DATA["subject"] % 3 == 0), "double", DATA["arm"].astype(str))
FORMULA = "change ~ arm * (baseline + sex + visit) + us(visit | subject)"
SENTENCE = re.compile(r"for (\w+) than for (\w+) \(difference (\S+); [^;]*interval (\S+) to (\S+); ([^)]*)\)")
ASKED = [
    ({"at": {"baseline": 15}}, "hold baseline at 15"),
    ({"at": {"baseline": [15, 20], "sex": "male"}}, "give equal weight to baseline at 15 and 20, and hold sex at male"),
    ({"at": {"visit": "Week 4", "arm": ["placebo", "active"]}, "reference": "placebo"}, "At Week 4"),
    ({"weights": "proportional"}, "weight the values of sex by their frequency"),
    ({"weights": "counterfactual"}, "average over the subjects' own values of baseline and sex"),
    ({"pairwise": True}, "for placebo than for double"),
    ({"alternative": "less"}, "the alternative is a difference below zero"),
    ({"adjust": "dunnett", "alternative": "greater"}, "Dunnett's method for the 2 contrasts at each value of visit"),
    ({"adjust": "holm", "family": "all", "pairwise": True}, "intervals by Bonferroni's, for all 12 contrasts"),
]

pytestmark = pytest.mark.filterwarnings("ignore::followup.FollowupWarning")


@pytest.fixture(scope="module")
def fit():
    return fu.fit(FORMULA, DATA)


@pytest.fixture(scope="module")
def analysis():
    imputed = fu.impute(FORMULA, DATA, arm="arm", reference="placebo", strategy="JR", imputations=20, seed=1)
    return imputed.analyze("change ~ arm * baseline + sex")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("in.csv", index=False)


def text_of(path):
    source = re.sub(r"<style>.*?</style>|<[^>]*>", " ", Path(path).read_text(encoding="utf-8"), flags=re.DOTALL)
    return " ".join(html.unescape(source).split()).replace("\u2212", "-")


def assert_says(text, table):
    """The first sentences give the table's rows, to the digits that they show."""
    found = SENTENCE.findall(text)[: len(table)]
    assert [f"{first} - {second}" for first, second, *_ in found] == table["contrast"].tolist()
    for (_, _, *numbers, chance), row in zip(found, table.to_dict("records"), strict=True):
        expected = [row.get("estimate", row.get("mean")), row["lower"], row["upper"]]
        if "p_value" in row and "p = " in chance:
            numbers, expected = [*numbers, chance.split()[-1]], [*expected, row["p_value"]]
        for shown, value in zip(numbers, expected, strict=True):
            half = 0.5001 * 10.0 ** -len(shown.partition(".")[2])
            assert float(shown.replace("\u221e", "inf")) == pytest.approx(value, abs=half)


@pytest.mark.parametrize(("options", "statement"), ASKED)
def test_sentences_are_the_contrasts_asked_for(fit, options, statement):
    text = str(fu.explain(fit, arm="arm", **options))
    assert_says(text, fit.contrasts("arm", by="visit", **options))
    assert statement in text
    assert ("not adjusted for multiple" in text) == ("adjust" not in options)
    assert ("one-sided p" in text) == ("alternative" in options)


@pytest.mark.parametrize(
    ("options", "statement"),
    [
        ({"at": {"baseline": 15}, "pairwise": True}, "hold baseline at 15"),
        ({"adjust": "holm", "alternative": "less"}, "adjusted one-sided 95% confidence interval"),
    ],
)
def test_an_imputation_is_read_as_asked(analysis, options, statement):
    text = str(fu.explain(analysis, **options))
    assert_says(text, analysis.contrasts(**options))
    assert statement in text


def test_a_posterior_takes_the_averaging_and_leaves_the_tests_to_the_fit(fit):
    post, options = fu.sample(FORMULA, DATA, seed=1, draws=300), {"at": {"baseline": 15}, "pairwise": True}
    assert_says(str(fu.explain(post, arm="arm", **options)), post.contrasts("arm", by="visit", **options))
    with pytest.raises(fu.OptionError, match="adjust belongs to tests"):
        fu.explain(post, arm="arm", adjust="holm")
    both = str(fu.explain([fit, post], arm="arm", adjust="holm"))
    assert ("adjusted 95% confidence" in both, "adjusted 95% credible" in both) == (True, False)


def test_an_adjustment_of_one_contrast_is_not_claimed(fit):
    text = str(fu.explain(fit, arm="arm", at={"arm": ["active", "placebo"]}, adjust="holm"))
    assert "changes nothing, as there is one contrast at each value of visit" in text
    assert "adjusted p" not in text


def test_a_p_value_is_never_rounded_to_one(fit):
    text = str(fu.explain(fit, arm="arm", reference="placebo", alternative="greater"))
    assert "one-sided p > 0.99" in text
    assert "p = 1.00" not in text


def test_options_without_contrasts_are_refused():
    with pytest.raises(fu.OptionError, match="at needs the variable to contrast"):
        fu.explain(fu.fit("change ~ baseline", DATA), at={"baseline": 15})
    with pytest.raises(fu.OptionError, match="adjust applies to the contrasts"):
        fu.explain(DATA, adjust="holm")


def test_continuous_time_is_said_to_be_held_at_its_mean():
    fit = fu.fit("change ~ arm * week + sp_exp(week | subject)", DATA)
    week = DATA.dropna(subset="change")["week"].mean()
    text = str(fu.explain(fit, arm="arm", by=[]))
    assert_says(text, fit.contrasts("arm", at={"week": week}))
    assert f"hold week at {week:.4g}" in text


def test_groups_coded_as_numbers_are_pointed_out():
    coded = DATA.assign(arm=DATA["arm"].map({"placebo": 1, "active": 2, "double": 3}))
    assert "write C(arm)" in fu.explain(fu.fit("change ~ arm * visit + us(visit | subject)", coded))
    assert "write C(arm)" not in fu.explain(fu.fit("change ~ C(arm) * visit + us(visit | subject)", coded))


def test_notes_name_contrasts_in_words():
    post = fu.sample("change ~ arm * week + us(week | subject)", DATA, prior="beta ~ Normal(0, sd=0.1)", seed=1)
    notes = " ".join(dict(fu.explain(post).topics)["Notes"])
    assert re.search(r"moved the difference of \w+ vs active at week \d+ from", notes)
    assert "week=" not in notes


@pytest.mark.usefixtures("folder")
def test_the_shell_reports_what_it_prints_once(fit):
    flags = ["--at", "baseline=15", "--mean-weights", "proportional", "--adjust", "holm", "--alternative", "less"]
    effects = ["--contrasts", "arm", "--means", "arm", "--pairwise", "--anova"]
    assert main(["fit", "in.csv", FORMULA, *effects, *flags, "--report", "out.html"]) == 0
    options = {"at": {"baseline": 15}, "weights": "proportional", "adjust": "holm", "alternative": "less"}
    text = text_of("out.html")
    assert_says(text, fit.contrasts("arm", pairwise=True, **options))  # without --by, over all visits
    assert re.findall(r"Table \d+\. (\w+)", text.rpartition("Further tables")[2]) == ["Tests"]
    assert "with adjusted one-sided 95% confidence intervals" in text
    assert "is left out" not in text


@pytest.mark.usefixtures("folder")
def test_the_shell_reports_imputations_as_asked():
    command = ["impute", "in.csv", FORMULA, "--arm", "arm", "--reference", "placebo", "--imputations", "20"]
    flags = ["--strategy", "MAR,JR", "--seed", "1", "--pairwise", "--adjust", "holm", "--means", "--report", "out.html"]
    assert main([*command, *flags]) == 0
    imputed = fu.impute(FORMULA, DATA, arm="arm", reference="placebo", imputations=20, seed=1)
    text = text_of("out.html")
    assert_says(text, imputed.analyze().contrasts(pairwise=True, adjust="holm").tail(3))
    assert text.count("with adjusted 95% confidence intervals") == 2
    assert "Further tables" not in text


def test_markers_leave_the_names_of_contours_free(analysis):
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    tip = analysis.tipping_point(arm="active").delta
    # The tipping point lies in the middle of this map, where a contour's name would by default.
    point = analysis.tipping_point(arm="active", deltas=np.linspace(0, 2 * tip, 21), reference_deltas=range(-3, 4))
    figure = fu.plot.tipping_point(point)
    renderer, axes = FigureCanvasAgg(figure).get_renderer(), figure.axes[0]
    assert "p = 0.05" in [name.get_text() for name in axes.texts]
    for marker in axes.lines:
        assert not any(name.get_window_extent(renderer).overlaps(marker.get_window_extent()) for name in axes.texts)


def test_captions_start_with_a_word_of_ours(fit):
    figures = [fu.plot.scatter(DATA, "baseline", "change"), fu.plot.regression(fit, "baseline"), fu.plot.profiles(fit)]
    assert all(figure.caption[0].isupper() and " change " in figure.caption for figure in figures)


@pytest.mark.usefixtures("folder")
def test_the_code_in_a_report_holds_the_options_and_captions_hold_the_notes(fit):
    different = {"Other": fit.contrasts("arm", by="visit")}
    fu.report(fit, "out.html", arm="arm", by=(), at={"baseline": 15}, adjust="holm", tables=different)
    text = text_of("out.html")
    assert 'by=[], at={"baseline": 15}, adjust="holm"' in text
    assert ". Other." in text
    assert re.search(r"Figure \d\. Each subject's change over visit\..*? Not drawn: 69 of 480 rows", text)
    source = Path("out.html").read_text(encoding="utf-8")
    assert "<!-- Not drawn: 69" not in source  # as Matplotlib marks the text that it draws
    assert "Bars are" not in source
