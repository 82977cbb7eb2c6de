import contextlib
import warnings

import formulaic
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trials import FORMULA, assert_same, trial

import followup as fu
from followup.likelihood import prepare

DATA = trial(arms=3, dropout=None).assign(y=lambda table: table["y"] + 30)
FIT = fu.fit(FORMULA, DATA)


@pytest.mark.parametrize(
    "terms",
    [
        "arm * visit",
        "0 + arm * visit",
        "arm:visit + base:visit",
        "base * arm * sex",
        "arm / visit",
        "(arm + sex + base) ** 2 - 1",
        "arm:sex:visit",
        "0 + base:arm + C(week)",
        "poly(base, 2) * arm",
        "bs(base, df=5) + scale(week)",
    ],
)
def test_columns_span_what_formulaic_builds(terms):
    ours = prepare(f"y ~ {terms}", DATA).design
    X, theirs = ours.X[:, 0], formulaic.model_matrix(terms, DATA).to_numpy()
    assert X.shape == theirs.shape
    assert not ours.aliased
    assert np.linalg.matrix_rank(np.hstack([X, theirs])) == X.shape[1]


def test_columns_are_named_as_formulaic_names_them():
    design = prepare("y ~ base * arm + sex:visit + sex", DATA).design
    theirs = formulaic.model_matrix("base * arm + sex:visit + sex", DATA)
    np.testing.assert_array_equal(design.X[:, 0], theirs[list(design.terms)])


@pytest.mark.parametrize(
    ("spelled", "plain"),
    [
        ("y ~ factor(week)", "y ~ visit"),
        ("y ~ as.factor(week)", "y ~ visit"),
        ("y ~ I(base^2)", "y ~ square"),
        ("y ~ I(-base^(1/2) + 1)", "y ~ root"),
        ("log(y) ~ base", "logged ~ base"),
        ("y - base ~ arm", "change ~ arm"),
        ("y ~ 0 + base", "y ~ base - 1"),
        ("y ~ -1 + arm", "y ~ arm + 0"),
        ("y ~ (arm + sex)^2", "y ~ arm * sex"),
        ("y ~ I(base > 20 & sex == 'F')", "y ~ flag"),
        ("y ~ I((base > 20) + (week > 3))", "y ~ score"),
        ("y ~ I(flag * week) + I(!flag)", "y ~ I((base > 20) * (sex == 'F') * week) + I(flag == FALSE)"),
        ("y ~ ns(base, 1)", "y ~ scale(base)"),
        ("y ~ relevel(arm, ref='b')", "y ~ C(arm, Treatment('b'))"),
        ("y ~ poly(base, 2, raw=TRUE)", "y ~ base + square"),
    ],
)
def test_spellings_mean_what_they_mean_in_r(spelled, plain):
    base, y = DATA["base"], DATA["y"]
    data = DATA.assign(square=base**2, root=1 - base**0.5, logged=np.log(y), change=y - base)
    data["score"] = (base > 20).astype(int) + (data["week"] > 3)
    data["flag"] = (base > 20) & (data["sex"] == "F")
    assert_same(fu.fit(spelled, data).coefficients(), fu.fit(plain, data).coefficients())


def test_no_intercept_removes_it():
    assert fu.fit("y ~ base - 1", DATA).coefficients()["term"].tolist() == ["base"]


@pytest.mark.parametrize("term", ["poly(base, 3)", "scale(base)", "bs(base, df=5)", "ns(base, 3)", "center(base)"])
def test_transformations_keep_what_they_learned_on_new_rows(term):
    fit = fu.fit(f"y ~ {term}", DATA)
    np.testing.assert_allclose(fit.predict(DATA.head(9))["estimate"], fit.predict()["estimate"].head(9))


def test_a_natural_spline_is_linear_beyond_the_data():
    estimates = fu.fit("y ~ ns(base, 3)", DATA).predict({"base": [40.0, 50.0, 60.0]})["estimate"]
    assert estimates[1] - estimates[0] == pytest.approx(estimates[2] - estimates[1])


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("study arm", "`study arm`"),
        ("arm.1", "arm.1"),
        ("Größe", "Größe"),
        ("a|b (c)", "`a|b (c)`"),
        *((name, name) for name in ("C", "I", "sigma", "estimate", "contrast", "class", "us", "log", "v0", "x1")),
    ],
)
@pytest.mark.parametrize("role", ["arm", "visit", "id", "y", "base"])
def test_any_column_name_works(name, written, role):
    named = {column: name if column == role else column for column in DATA}
    y, base, arm, visit, subject = (written if n == role else n for n in ("y", "base", "arm", "visit", "id"))
    fit = fu.fit(f"{y} ~ I({base}) + {arm} * {visit} + us({visit} | {subject})", DATA.rename(columns=named))
    for method in ("means", "contrasts"):
        table = getattr(fit, method)(named["arm"], by=named["visit"])
        assert table.columns.is_unique
        assert_same(table, getattr(FIT, method)("arm", by="visit"))


@pytest.mark.parametrize(
    "call",
    [
        "__import__('os').getcwd()",
        "open('{path}', 'w')",
        "I(open('{path}', 'w'))",
        "I(base.tofile('{path}'))",
        "{{base}}",
    ],
)
def test_calls_outside_the_list_are_refused(call, tmp_path):
    with pytest.raises(fu.FormulaError):
        fu.fit("y ~ " + call.format(path=tmp_path / "made"), DATA)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ bse", "Did you mean 'base'"),
        ("y ~ arm + un(visit | id)", "no covariance structure 'un'"),
        ("y ~ arm + (1 | id)", "covariance term"),
        ("y ~ arm * us(visit | id)", "one covariance term"),
        ("y ~ us(visit | id) + cs(visit | id)", "one covariance term"),
        ("y ~ us(visit | id /)", "Write us"),
        ("y ~ sp_exp(visit | id)", "needs times as numbers"),
        ("y ~ log(week - 1)", "infinite or undefined"),
        ("log(y - 30) ~ arm", r"undefined where y is .* \(row"),
        ("y ~ log(arm)", "Cannot compute"),
        ("scale(y) ~ arm", "cannot be applied to the outcome"),
        ("y ~ y", "both sides"),
        ("y = arm", "one ~"),
        ("y ~ " + "*".join(f"x{index}" for index in range(30)), "more than 2,000 terms"),
        ("y ~ (arm + sex + base)^99", "more than 2,000 terms"),
    ],
)
def test_mistakes_are_explained(formula, message):
    with pytest.raises(fu.FollowupError, match=message):
        fu.fit(formula, DATA)


def test_swapped_arguments_are_explained():
    with pytest.raises(fu.OptionError, match="formula comes first"):
        fu.fit(DATA, FORMULA)


def texts(words, joints, calls):
    """Mostly well-formed text, with stray pieces mixed in."""
    word = st.sampled_from(words)
    grown = st.recursive(
        word,
        lambda part: (
            st.tuples(part, st.sampled_from(joints), part).map("".join)
            | st.tuples(st.sampled_from(calls), part).map(lambda pair: f"{pair[0]}({pair[1]})")
        ),
        max_leaves=7,
    )
    soup = st.lists(st.sampled_from([*words, *joints, *calls, *"()`'\"[]."]) | st.text(max_size=2), max_size=8)
    return grown | grown | soup.map("".join)


FORMULA_TEXTS = texts(
    ["base", "arm", "visit", "week", "id", "`sex`", "0", "1", "2", "1e400", "007", "'a'", "TRUE", "us(visit | id)"],
    [" + ", " - ", "*", ":", "/", "^", " | ", ", ", " == ", " > ", ", df=", ", ref=", " & ", " %in% "],
    ["", "-", "I", "C", "log", "poly", "bs", "ns", "scale", "pmax", "ar1", "Treatment"],
)


@settings(max_examples=600)
@given(st.just("y") | FORMULA_TEXTS, FORMULA_TEXTS)
def test_any_formula_gives_a_fit_or_our_own_error(left, right):
    with contextlib.suppress(fu.FollowupError), warnings.catch_warnings(action="ignore", category=fu.FollowupWarning):
        assert np.isfinite(fu.fit(f"{left} ~ {right}", DATA).loglik)


@settings(max_examples=600)
@given(
    texts(
        ["base", "Intercept", "arm[T.b]", "arm[T.b]:visit[T.V2]", "`base`", "0", "2", ".5", "1e400", "1e-320", "arm"],
        [" + ", " - ", " * ", "/", "^", " = ", ", ", " < ", " and "],
        ["", "-", "log", "exp", "pmax", "not "],
    )
)
def test_any_hypothesis_gives_a_test_or_our_own_error(text):
    with contextlib.suppress(fu.FollowupError):
        assert FIT.test(text)["p_value"].between(0, 1).all()
        assert 0 <= FIT.joint_test(text)["p_value"][0] <= 1
