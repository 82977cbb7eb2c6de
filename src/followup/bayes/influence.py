"""How far the prior has moved the estimates from what the data alone give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from followup.bayes.draws import Draws, Settings
from followup.bayes.summaries import Columns, locate
from followup.errors import ConvergenceError, listing
from followup.likelihood.estimated_covariance import covariance_matrices
from followup.likelihood.fitting import fit_model
from followup.likelihood.model import Model
from followup.likelihood.result import Fit
from followup.linalg import Array, diagonal

FAR = 1.0  # in standard errors of the data's own estimate
DECISIVE = 0.25  # this far is enough if it changes whether the 95% interval covers zero
SPREAD_RATIO = 1.1
MOST_SENTENCES = 3
UNDETERMINED = (
    "The data alone do not determine this model, so the results rest on the prior, and how far it has moved them "
    "cannot be measured."
)
TWO_MODES = (
    "The chains have not converged, and more draws will not help: the prior on the coefficients conflicts with the "
    "data so much that the posterior has two separate modes, which the draws do not weigh correctly. Do not rely on "
    "these results. Check that the prior is in the units of the outcome, or widen it."
)


@dataclass(frozen=True, eq=False)
class DataAlone:
    source: Fit | Draws

    def estimate(self, L: Array) -> Columns:
        """Each row's mean, sd, and the lower and upper limit of its 95% interval."""
        from scipy.special import stdtrit

        if isinstance(self.source, Draws):
            return locate(np.moveaxis(self.source.beta @ L.T, 2, 0), 0.95)
        mean, sd, df = self.source.estimate(L)
        half = stdtrit(df, 0.975) * sd
        return {"mean": mean, "sd": sd, "lower": mean - half, "upper": mean + half}

    @property
    def sd(self) -> Array:
        """(groups, K) of the residuals."""
        if isinstance(self.source, Draws):
            return np.sqrt(np.median(diagonal(self.source.covariance), axis=(0, 1)))
        return np.sqrt(diagonal(covariance_matrices(self.source.optimum)))


def data_alone(model: Model, draws: Draws, settings: Settings) -> DataAlone | None:
    """The REML fit; or, where that is another model, a run under the default prior. None if neither exists."""
    from followup.bayes.sampling import sample_model  # which imports this module, through Posterior

    try:
        if settings.site is None and settings.errors == "normal":
            return DataAlone(fit_model(model))
        run = sample_model(
            model, sites=draws.sites, errors=settings.errors, df=settings.df, chains=2, draws=500, seed=0
        )
        return DataAlone(run.draws)
    except ConvergenceError:
        return None


def spread_notes(alone: Array, covariance: Array) -> list[str]:
    """A sentence if some residual sd of the data alone lies outside the posterior's 99% interval, and well off."""
    sd = np.sqrt(diagonal(covariance)).reshape(*covariance.shape[:2], -1)
    alone, posterior = alone.ravel(), locate(np.moveaxis(sd, 2, 0), 0.99)
    outside = (alone < posterior["lower"]) | (alone > posterior["upper"])
    distance = np.where(outside, np.abs(np.log(posterior["median"] / alone)), 0)
    if distance[worst := distance.argmax()] < np.log(SPREAD_RATIO):
        return []
    return [
        f"The prior has moved a residual sd from {alone[worst]:.3g}, which the data alone give, to "
        f"{posterior['median'][worst]:.3g}, and the widths of intervals with it. Check that the prior is in the "
        "units of the outcome."
    ]


def shift_notes(names: Sequence[str], alone: Mapping[str, Array], posterior: Mapping[str, Array]) -> list[str]:
    """Sentences on the quantities that moved far. `posterior` holds 95% intervals and Monte Carlo errors."""
    with np.errstate(all="ignore"):
        distance = np.abs(posterior["mean"] - alone["mean"]) / alone["sd"]
        certain = distance - 3 * posterior["mcse"] / alone["sd"]  # the chains' own noise is not the prior's doing
    covered, covers = ((side["lower"] <= 0) & (side["upper"] >= 0) for side in (alone, posterior))
    decisive = covered != covers
    rows = np.flatnonzero(certain > np.where(decisive, DECISIVE, FAR))
    rows = rows[np.lexsort((-distance[rows], ~decisive[rows]))]
    notes = []
    for row in rows[:MOST_SENTENCES]:
        digits = int(np.clip(1 - np.floor(np.log10(alone["sd"][row])), 0, 20))
        note = (
            f"The prior has moved {names[row]} from {alone['mean'][row]:z.{digits}f}, which the data alone give, "
            f"to {posterior['mean'][row]:z.{digits}f}: {distance[row]:.1f} standard errors."
        )
        if decisive[row]:
            before, after = ("covers", "excludes") if covered[row] else ("excludes", "covers")
            note += f" Its 95% interval {before} zero on the data alone, and {after} zero with the prior."
        notes.append(note)
    if len(rows) > MOST_SENTENCES:
        notes.append(f"The prior has also moved {listing(names[row] for row in rows[MOST_SENTENCES:])} far.")
    return notes
