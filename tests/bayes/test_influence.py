"""The notes on how far a prior has moved the results from what the data alone give."""

import pickle

import numpy as np
import pytest
from bayes.invented import trial

import followup as fu

pytestmark = pytest.mark.filterwarnings("error::followup.errors.FollowupWarning")

FORMULA = "y ~ arm * week + us(week | subject)"
ARM = "arm[T.active]"


@pytest.fixture(scope="module")
def data():
    return trial(n=100)


@pytest.fixture(scope="module")
def alone(data):
    return fu.fit(FORMULA, data).coefficients().set_index("term")


def pulled(data, alone, term, by, **options):
    """A prior as precise as the data, which meets them halfway: `by` standard errors from their estimate."""
    estimate, error = alone.loc[term, ["estimate", "std_error"]]
    prior = fu.Prior(beta={term: fu.Normal(estimate + 2 * by * error, sd=error)})
    return fu.sample(FORMULA, data, prior=prior, seed=1, **options)


def test_a_prior_that_decides_is_reported_wherever_its_result_is_shown(data, alone):
    post = pulled(data, alone, ARM, 1.5)
    words = f"moved {ARM} from {alone.loc[ARM, 'estimate']:.2f}, which the data alone give, to {post[ARM].mean():.2f}"
    assert words in repr(post)
    assert pickle.loads(pickle.dumps(post)).notes == post.notes
    asks = [post.summary, lambda: post.probability(f"{ARM} < 0"), lambda: post.contrasts("arm", at={"week": 0})]
    for ask in asks:
        with pytest.warns(fu.FollowupWarning, match="The prior has moved") as caught:
            ask()
        assert any("1.5 standard errors" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("options", [{"site": "site"}, {"errors": "student-t", "df": 5}])
def test_sites_and_tails_are_not_blamed_on_the_prior(data, alone, options):
    assert any(f"moved {ARM} from" in note for note in pulled(data, alone, ARM, 3, **options).notes)
    shifted = data.assign(y=data["y"] + 40 * (data["subject"] == data["subject"].iloc[0]))
    weak = fu.Prior(beta=fu.Normal(0, sd=100))
    assert fu.sample(FORMULA, shifted, prior=weak, seed=1, **options).notes == ()


def test_weak_and_agreeing_priors_are_not_reported(data, alone):
    weak = fu.Prior(beta=fu.Normal(0, sd=100), residual=fu.InverseWishart(df=3, scale=1))
    assert fu.sample(FORMULA, data, prior=weak, seed=1).summary().attrs["notes"] == ()
    assert pulled(data, alone, ARM, 0.3).notes == ()


def test_a_residual_prior_in_the_wrong_units_is_reported(data):
    prior = fu.Prior(residual=fu.InverseWishart(df=3, scale=1))
    (note,) = fu.sample(FORMULA, data.assign(y=data["y"] / 1000), prior=prior, seed=1).notes
    assert "moved a residual sd" in note


def test_a_model_that_only_the_prior_determines_says_so():
    few = fu.simulate(means=np.zeros(6), n=4, sd=1, correlation=0.5, seed=1)
    prior = fu.Prior(beta=fu.Normal(0, sd=1), residual=fu.InverseWishart(df=10, scale=3))
    (note,) = fu.sample("y ~ visit + us(visit | subject)", few, prior=prior, seed=1).notes
    assert "The data alone do not determine this model" in note


def test_notes_name_means_and_contrasts_in_words(data, alone):
    post = pulled(data, alone, ARM, 3)
    with pytest.warns(fu.FollowupWarning, match="moved the contrast active - [a-z]+ at week 0 from"):
        post.contrasts("arm", by="week", at={"week": 0})
    with pytest.warns(fu.FollowupWarning, match="moved the mean at arm active and week 0 from"):
        post.means("arm", by="week", at={"week": 0, "arm": "active"})


def test_a_site_that_is_also_a_term_is_reported(data):
    post = fu.sample("y ~ C(site) + arm * week + us(week | subject)", data, site="site", seed=1)
    with pytest.warns(fu.FollowupWarning, match="already give each site its own mean"):
        post.means("arm")
    crowded = data.assign(site=data["site"] == data["site"].iloc[0])
    assert fu.sample(FORMULA, crowded, site="site", seed=1).checks.sites_in_terms == []


def test_a_visit_that_one_group_lacks_is_named_with_its_group(data):
    lacking = data[(data["arm"] != "active") | (data["week"] != data["week"].max())]
    prior = fu.Prior(residual=fu.InverseWishart(df=8, scale=10))
    notes = fu.sample("y ~ arm * week + us(week | arm / subject)", lacking, prior=prior, seed=1).notes
    assert [note for note in notes if "No subject" in note] == [notes[-1]]
    assert notes[-1].startswith(f"No subject in arm active has visit {data['week'].max()},")
