"""Each sentence is parsed as a reader would take it, and worked out from the model's own predictions."""

import re
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import followup as fu

NUMBER = r"-?[0-9.]+(?:e[-+]?[0-9]+)?"
LEVELS = {"arm": ["placebo", "lowdose", "topdose"], "sex": ["F", "M"], "visit": ["Early", "Middle", "Late"]}
# Values at which no coding is special, for the variables that a sentence does not name.
ANYWHERE = {"arm": "topdose", "sex": "M", "visit": "Late", "treat": 1, "flag": 1, "week": 8, "x": 4.3, "z": 1.7}
UNREAD = ("cannot be read", "Not estimated")


def make_table(n=150):
    rng = np.random.default_rng(5)
    people = pd.DataFrame(
        {
            "id": range(n),
            "arm": pd.Categorical(rng.choice(LEVELS["arm"], n), LEVELS["arm"]),
            "sex": rng.choice(LEVELS["sex"], n),
            "treat": rng.choice([-1, 1], n),
            "flag": rng.choice([0, 1], n),
            "x": rng.uniform(2, 9, n).round(2),
            "z": rng.uniform(-1, 3, n),
        }
    )
    visits = pd.DataFrame({"visit": pd.Categorical(LEVELS["visit"], LEVELS["visit"], True), "week": [1, 4, 8]})
    table = people.merge(visits, how="cross")
    arm, male = table["arm"].cat.codes, table["sex"] == "M"
    pieces = [arm, male, table["treat"], table["flag"], table["week"] / 4, table["x"] / 4, table["z"]]
    # Every product of three matters, so that holding a variable at a wrong value changes the number.
    mean = np.prod([1 + 0.15 * piece for piece in pieces], axis=0) * 20
    return table.assign(y=mean + rng.normal(size=len(table)))


TABLE = make_table()


def fitted(formula, table=TABLE, **options):
    with warnings.catch_warnings(action="ignore", category=fu.FollowupWarning):
        return fu.fit(formula, table, **options)


def coefficient_sentences(result, **options):
    return {
        each.term: str(each).removeprefix(f"{each.term}: ")
        for each in fu.explain(result, **options).readings
        if each.term
    }


def setting(text):
    for name, levels in LEVELS.items():
        if text in levels:
            return {name: text}
    name, value = re.fullmatch(r"(\w+) (?:= )?(\S+)", text).groups()
    return {name: value if name in LEVELS else float(value)}


def move(text):
    """The two ends of "x is 1 higher", from a place of no special meaning."""
    name, words = text.split(" is ")
    if name == "sqrt(x)":
        return {"x": 2.1**2}, {"x": 3.1**2}
    start = ANYWHERE[name]
    if words.endswith("as large"):
        return {name: start}, {name: start * {"twice as large": 2, "ten times as large": 10}[words]}
    return {name: start}, {name: start + float(re.search(NUMBER, words)[0])}


def work_out(sentence, fit, base):
    """The number that the sentence states, the one that its words describe, and the rounding of the first."""
    claim, details = re.match(r"(.*) \((?:(?:difference|ratio) (\S+); )?95% ", sentence).groups()
    claim = re.sub(r" \((outside|midway|between|its mean)[^)]*\)", "", claim)
    place, subject, predicate = re.fullmatch(
        r"(?:At (.*?), )?((?:[Tt]he|[Mm]ean|[Gg]eometric) .*) is an estimated (.*)", claim
    ).groups()
    point = dict(ANYWHERE)
    for condition in re.split(", | and ", place) if place else ():
        point |= setting(condition)
    steps = []
    for inner in re.findall(r"(?:difference|ratio) \((.*?)\) (?:in|of) ", subject):
        ends = move(inner[6:]) if inner.startswith("where") else map(setting, re.split(" minus | over ", inner)[::-1])
        steps.append(tuple(ends))
    size, word, last = re.fullmatch(r"(\S+)(?: (higher|lower|times as large) (.*))?", predicate).groups()
    if last:
        ends = (
            move(last[6:]) if last.startswith("where") else map(setting, re.split(" (?:than|as) for ", last[4:])[::-1])
        )
        steps.append(tuple(ends))
        assert details == ("-" + size if word == "lower" and float(size) else size)
    rows, signs = [], []
    for corner in product((0, 1), repeat=len(steps)):
        rows.append(point | {k: v for step, end in zip(steps, corner, strict=True) for k, v in step[end].items()})
        signs.append((-1) ** (len(steps) - sum(corner)))
    new = pd.DataFrame(rows).assign(id=range(len(rows)))
    value = fit.predict(new)["estimate"].to_numpy() @ signs
    assert ("eometric mean" in subject) == (base is not None)
    return float(details or size), value if base is None else base**value, 0.5 * 10.0 ** -len(size.partition(".")[2])


def check_sentences(fit, base=None):
    """Returns the terms that were not read."""
    sentences, coefficients = coefficient_sentences(fit), fit.coefficients().set_index("term")["estimate"]
    for term, sentence in sentences.items():
        if any(words in sentence for words in UNREAD):
            continue
        stated, worked, rounding = work_out(sentence, fit, base)
        assert stated == pytest.approx(worked, abs=rounding + 6e-4 * abs(worked)), sentence
        times = re.search(rf" is (twice|minus|{NUMBER})(?: times)? the coefficient", sentence)
        multiple = float({"twice": 2, "minus": -1}.get(times[1], times[1])) if times else 1
        on_scale = worked if base is None else np.log(worked) / np.log(base)
        assert on_scale == pytest.approx(multiple * coefficients[term], rel=1e-3, abs=1e-4), sentence
    return [term for term, sentence in sentences.items() if any(words in sentence for words in UNREAD)]


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "x",
        "treat * x",
        "treat * flag * z",
        "0 + arm",
        "0 + arm + sex + x",
        "0 + x + treat",
        "0 + arm:sex",
        "arm:sex",
        "arm / x",
        "arm / sex",
        "x:arm + x:sex",
        "x:z",
        "arm * sex * x",
        "arm * x * z",
        "arm * C(week) * treat",
        "C(arm, ref='topdose') * x",
        "treat * log(x)",
        "arm * log10(x) + log2(week)",
        "log(x / 3) * z",
        "sex * scale(x)",
        "treat * center(x) * scale(z)",
        "sex * I((x - 5) / 10)",
        "sex * I(5 - x)",
        "sex * sqrt(x)",
        "I((treat + 1) / 2) * z",
        "scale(treat) + sex",
        "treat * week + us(week | id)",
        "arm * visit + x * visit + cs(visit | id)",
        "arm:visit + x:visit + cs(visit | id)",
        "0 + visit + visit:treat + us(visit | id)",
    ],
)
def test_every_coefficient_is_read_and_right(terms):
    fit = fitted(f"y ~ {terms}")
    assert set(coefficient_sentences(fit)) == set(fit.design.terms)
    assert check_sentences(fit) == []


@pytest.mark.parametrize(
    ("outcome", "base"),
    [("log(y)", np.e), ("log10(y)", 10), ("log2(y)", 2), ("log(y, 3)", 3), ("log(y, base=2)", 2), ("log1p(y)", np.e),
     ("log(y / x)", np.e), ("sqrt(y)", None), ("I(log(y) + 1)", None)],
)  # fmt: skip
def test_a_log_outcome_gives_ratios(outcome, base):
    fit = fitted(f"{outcome} ~ treat * arm * z + log(x)")
    assert check_sentences(fit, base) == []
    assert ("(y + 1)" in fu.explain(fit)) == outcome.startswith("log1p")


@pytest.mark.parametrize(
    ("terms", "unread"),
    [
        ("sex + x + I(x^2)", ["x", "I(x^2)"]),
        ("sex * (x + I(x^2))", ["x", "I(x^2)", "sex[T.M]:x", "sex[T.M]:I(x^2)"]),
        ("sex + poly(x, 2)", ["Intercept", "poly(x, 2)"]),
        ("sex * poly(x, 2)", ["Intercept", "sex[T.M]", "poly(x, 2)", "sex:poly(x, 2)"]),
        ("sex * poly(x, 2, raw=TRUE)", ["poly(x, 2, raw=TRUE)", "sex:poly(x, 2, raw=TRUE)"]),
        ("sex * bs(x, 4)", ["bs(x, 4)", "sex:bs(x, 4)"]),
        ("sex * ns(x, 3)", ["ns(x, 3)", "sex:ns(x, 3)"]),
        ("sex + x + log(x)", ["Intercept", "x", "log(x)"]),
        ("sex + x + I(x > 5)", ["Intercept", "x", "I(x > 5)[T.True]"]),
        ("sex + x + z + I(x * z)", ["Intercept", "x", "z", "I(x * z)"]),
        ("C(week) + treat:week", ["Intercept", "C(week)[T.4]", "C(week)[T.8]", "treat:week"]),
        ("sex + visit + week", ["Intercept", "visit[T.Middle]", "visit[T.Late]", "week"]),
    ],
)
def test_what_cannot_be_read_safely_is_said_so(terms, unread):
    assert check_sentences(fitted(f"y ~ {terms}")) == unread


def test_an_empty_cell_spoils_only_the_readings_that_need_it():
    table = TABLE[~((TABLE["arm"] == "placebo") & (TABLE["visit"] == "Late"))]
    fit = fitted("y ~ arm * visit + cs(visit | id)", table)
    assert check_sentences(fit) == ["visit[T.Late]", "arm[T.lowdose]:visit[T.Late]", "arm[T.topdose]:visit[T.Late]"]
    reading = fu.explain(fit)
    assert "At Late, the data do not determine how lowdose differs from placebo" in reading
    assert set(fit.notes) < set(reading.sentences)


FEATURES = ["arm", "sex", "treat", "flag", "x", "scale(z)", "log2(week)"]


@given(
    st.lists(st.lists(st.sampled_from(FEATURES), min_size=1, max_size=3, unique=True), min_size=1, max_size=5),
    st.booleans(),
)
def test_any_set_of_terms_is_read_rightly(terms, intercept):
    fit = fitted(f"y ~ {int(intercept)} + " + " + ".join(":".join(term) for term in terms))
    assert len(check_sentences(fit)) < len(fit.design.terms)


def test_the_classic_codings_are_put_in_words():
    sentences = coefficient_sentences(fitted("y ~ treat * week + us(week | id)"))
    assert "twice the coefficient, because the two values of treat are -1 and 1" in sentences["treat"]
    assert sentences["treat"].startswith("At week 0 (outside the observed 1 to 8), ")
    assert sentences["week"].startswith("At treat = 0 (midway between -1 and 1), ")


@pytest.mark.parametrize(
    ("formula", "options", "count"),
    [
        ("y ~ arm * visit + x + us(visit | id)", {}, 6),
        ("y ~ arm * visit + us(visit | id)", {"reference": "topdose"}, 6),
        ("y ~ treat * week + us(week | id)", {"reference": "1"}, 3),
        ("log(y) ~ treat * week + us(visit | id)", {}, 3),
        ("y ~ arm * sex * visit + cs(visit | id)", {"arm": "arm", "by": ["visit", "sex"]}, 12),
        ("y ~ arm * x", {"arm": "arm", "by": "x"}, 6),
        ("y ~ sex + x", {"arm": "sex"}, 1),
        ("y ~ sex + ns(x, 3)", {"arm": "x"}, 1),
        ("y ~ sex * poly(x, 2)", {"arm": "x", "by": "sex", "reference": "3"}, 4),
    ],
)
def test_contrasts_are_differences_of_predictions(formula, options, count):
    fit = fitted(formula)
    sentences = [text for text in dict(fu.explain(fit, **options).topics)["Contrasts"] if "estimated" in text]
    assert len(sentences) == count
    for sentence in sentences:
        stated, worked, rounding = work_out(sentence, fit, np.e if formula.startswith("log") else None)
        assert stated == pytest.approx(worked, abs=rounding), sentence


@pytest.mark.parametrize(
    ("terms", "contrasted"),
    [
        ("arm * visit + sex + x * visit", True),
        ("arm * visit + sex * visit", False),
        ("arm + visit", False),
        ("x * visit", False),
    ],
)
def test_the_arm_is_chosen_only_where_it_is_plain(terms, contrasted):
    topics = dict(fu.explain(fitted(f"y ~ {terms} + cs(visit | id)")).topics)
    assert ("Contrasts" in topics) == contrasted


def test_a_difference_that_the_model_rules_out_is_not_called_an_estimate():
    fit = fitted("y ~ time + time:treat + us(visit | id)", TABLE.assign(time=TABLE["week"] - 1))
    assert fu.explain(fit).sentences[0] == "At time 0, the model allows no difference between treat = 1 and treat = -1."


def test_contrasts_say_what_they_average_over():
    reading = fu.explain(fitted("y ~ arm * (sex + x) + z"), arm="arm")
    assert f"equal weight to each value of sex, and hold x at {TABLE['x'].mean():.4g} (the mean" in reading
    assert "adjusted for z." in reading


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_intervals_and_p_values_are_those_of_the_fit(level):
    fit = fitted("y ~ I(-treat) + z", TABLE.head(30))
    row = fit.contrasts("treat", level=level).iloc[0]
    sentence = coefficient_sentences(fit, level=level)["I(-treat)"]
    lower, upper = re.search(rf"{level:.0%} confidence interval (\S+) to (\S+);", sentence).groups()
    assert [float(lower), float(upper)] == pytest.approx([row["lower"], row["upper"]], abs=0.05)
    assert "-2 times the coefficient" in sentence
    assert "credible" not in fu.explain(fit)


def test_a_posterior_is_read_from_its_draws():
    post = fu.sample("log(y) ~ treat", TABLE.iloc[::45], seed=1)
    ratio = np.exp(2 * post["treat"])
    reading = fu.explain(post, probabilities=["treat > 0.1", "sigma > 0"])
    stated = re.search(
        r"ratio (\S+); 95% credible interval (\S+) to (\S+); posterior probability (\S+) that it is (\w+)", str(reading)
    )
    assert [float(x) for x in stated.groups()[:3]] == pytest.approx(np.quantile(ratio, [0.5, 0.025, 0.975]), abs=0.005)
    assert float(stated[4]) == pytest.approx(np.mean(ratio > 1 if stated[5] == "above" else ratio < 1), abs=5e-4)
    assert f"treat > 0.1 is {np.mean(post['treat'] > 0.1):.3f}" in reading
    assert "sigma > 0 is above 0.999" in reading
    assert "confidence" not in reading


def test_prior_draws_are_not_called_a_posterior():
    prior = fu.Prior(beta=fu.Normal(0, sd=1), residual=fu.InverseGamma(3, 1))
    text = str(fu.explain(fu.sample_prior("y ~ x", TABLE, prior=prior, seed=1), probabilities="x > 0"))
    assert "prior interval" in text
    assert not re.search("posterior|credible|estimated", text)


def test_no_sentence_claims_a_cause_or_a_good_direction():
    topics = dict(fu.explain(fitted("y ~ treat * week + x + us(week | id)")).topics)
    text = " ".join(topics["Contrasts"] + topics["Coefficients"])
    assert not re.search(r"\bcaus|effect|improv|better|worse|reduc|increas|benefit|significan", text)


def test_labels_and_units():
    fit = fitted("y ~ treat + x")
    options = {"units": {"y": "points", "x": "mmHg"}, "labels": {"y": "pain", "treat=-1": "control", "treat=1": "drug"}}
    sentences = coefficient_sentences(fit, **options)
    assert re.match(r"Mean pain is an estimated \S+ points higher for drug than for control", sentences["treat"])
    assert "points higher where x is 1 mmHg higher" in sentences["x"]
    nested = {"y": "pain", "treat": {-1: "control", 1.0: "drug"}}
    assert coefficient_sentences(fit, **options | {"labels": nested}) == sentences


def test_the_unit_of_a_column_is_not_that_of_its_root():
    assert "points" not in fu.explain(fitted("sqrt(y) ~ x"), units={"y": "points"})
    assert re.search(
        r"eometric mean of y is an estimated \S+ points", str(fu.explain(fitted("log(y) ~ x"), units="points"))
    )


def test_labels_stay_text_in_notebooks_and_terminals():
    reading = fu.explain(fitted("y ~ x"), labels={"y": "<script> $x$ *a* \x1b[31m"})
    assert "&lt;script&gt; $x$" in reading._repr_html_()
    assert r"\<script\> \$x\$ \*a\*" in reading._repr_markdown_()
    assert "<script> $x$ *a* \\x1b[31m" in str(reading)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arm": "sx"}, "Did you mean 'sex'"),
        ({"arm": "x", "reference": "low"}, "must be a number"),
        ({"by": "sex"}, "Name it with arm"),
        ({"arm": "sex", "reference": "X"}, "no level 'X'"),
        ({"labels": {"yy": "a"}}, "labels names 'yy'"),
        ({"labels": {"sex=X": "a"}}, "no level 'X'"),
        ({"labels": "a"}, "takes a mapping"),
        ({"units": {"q": "a"}}, "units names 'q'"),
        ({"level": 95}, "between 0 and 1"),
        ({"probabilities": ["x > 0"]}, "needs a posterior"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(fu.FollowupError, match=message):
        fu.explain(fitted("y ~ sex + x"), **options)


@pytest.mark.parametrize("result", [None, [], "fit", [3]])
def test_other_objects_are_refused(result):
    with pytest.raises(fu.OptionError, match="Cannot read"):
        fu.explain(result)
