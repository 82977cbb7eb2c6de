"""How far the prior has moved the estimates from what the data alone give."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from followup.bayes.draws import Draws, Settings
from followup.bayes.summaries import Columns, locate
from followup.errors import ConvergenceError, listing
from followup.likelihood.fitting import fit_model
from followup.likelihood.model import Model
from followup.linalg import Array

FAR = 1.0  # in standard errors of the data's own estimate
DECISIVE = 0.5  # this far is enough if it changes whether the 95% interval covers zero
MOST_SENTENCES = 3
UNDETERMINED = (
    "The data alone do not determine this model, so the results rest on the prior, and how far it has moved them "
    "cannot be measured."
)

Estimator = Callable[[Array], Columns]  # from rows of L to mean, sd, and the 95% interval's lower and upper


def data_alone(model: Model, draws: Draws, settings: Settings) -> Estimator | None:
    """The REML fit; or, where that is another model, a run under the default prior. None if neither exists."""
    from scipy.special import stdtrit

    try:
        if settings.site is not None or settings.errors != "normal":
            from followup.bayes.sampling import sample_model  # which imports this module, through Posterior

            options = {"sites": draws.sites, "errors": settings.errors, "df": settings.df}
            beta = sample_model(model, chains=2, draws=500, seed=0, progress=False, **options).draws.beta
            return lambda L: locate(np.moveaxis(beta @ L.T, 2, 0), 0.95)
        fit = fit_model(model)
    except ConvergenceError:
        return None

    def estimate(L: Array) -> Columns:
        mean, sd, df = fit.estimate(L)
        half = stdtrit(df, 0.975) * sd
        return {"mean": mean, "sd": sd, "lower": mean - half, "upper": mean + half}

    return estimate


def shift_notes(names: Sequence[str], alone: Mapping[str, Array], posterior: Mapping[str, Array]) -> list[str]:
    """Sentences on the quantities that moved far. `posterior` holds 95% intervals and Monte Carlo errors."""
    with np.errstate(all="ignore"):
        distance = np.abs(posterior["mean"] - alone["mean"]) / alone["sd"]
        certain = distance - 2 * posterior["mcse"] / alone["sd"]  # the chains' own noise is not the prior's doing
    covered, covers = ((side["lower"] <= 0) & (side["upper"] >= 0) for side in (alone, posterior))
    decisive = covered != covers
    rows = np.flatnonzero(certain > np.where(decisive, DECISIVE, FAR))
    rows = rows[np.lexsort((-distance[rows], ~decisive[rows]))]
    notes = []
    for row in rows[:MOST_SENTENCES]:
        digits = int(np.clip(1 - np.floor(np.log10(alone["sd"][row])), 0, 20))
        note = (
            f"The prior has moved {names[row]} from {alone['mean'][row]:.{digits}f}, which the data alone give, "
            f"to {posterior['mean'][row]:.{digits}f}: {distance[row]:.1f} standard errors."
        )
        if decisive[row]:
            before, after = ("covers", "excludes") if covered[row] else ("excludes", "covers")
            note += f" Its 95% interval {before} zero on the data alone, and {after} zero with the prior."
        notes.append(note)
    if len(rows) > MOST_SENTENCES:
        notes.append(f"The prior has also moved {listing(names[row] for row in rows[MOST_SENTENCES:])} far.")
    return notes
