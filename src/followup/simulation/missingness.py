"""Who leaves a simulated trial, and who misses a visit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from followup.errors import OptionError
from followup.linalg import Array
from followup.simulation.settings import each_arm, each_visit, number

CALIBRATION_SUBJECTS = 20_000  # rates then hold to about 0.2 percentage points
MAX_LOG_ODDS = 10


@dataclass(frozen=True)
class Dropout:
    """How outcomes go missing.

    `rate` is the expected share of subjects who have left by the last visit; all attend the first, and the
    chance of leaving is the same before each later one. A list gives the share that has left by each visit,
    the first included. A mapping gives either of them for each arm.

    `previous` and `unseen` are the log odds ratios of leaving for one standard deviation of the last observed
    outcome (missing at random) and of the outcome that would have been seen next (missing not at random).
    `gaps` is the chance that a subject who is still in the trial misses a visit other than the last.
    """

    rate: Any = 0.0
    previous: float = 0.0
    unseen: float = 0.0
    gaps: float = 0.0

    def __post_init__(self) -> None:
        for name in ("previous", "unseen"):
            if abs(number(name, getattr(self, name))) > MAX_LOG_ODDS:
                raise OptionError(f"{name} is a log odds ratio. Keep it between -{MAX_LOG_ODDS} and {MAX_LOG_ODDS}.")
        if number("gaps", self.gaps, least=0) >= 1:
            raise OptionError(f"gaps is a chance below 1, such as 0.05, not {self.gaps!r}.")

    @property
    def selective(self) -> bool:
        return bool(self.previous or self.unseen)

    def __str__(self) -> str:
        by_arm = isinstance(self.rate, Mapping)
        rates = self.rate.items() if by_arm else [("", self.rate)]
        shares = ", ".join(f"{100 * np.ravel(rate)[-1]:.3g}%" + f" of {arm}" * by_arm for arm, rate in rates)
        odds = {"the last observed outcome": self.previous, "the unseen outcome": self.unseen}
        causes = [f"log odds ratio {value:g} for one sd of {name}" for name, value in odds.items() if value]
        gaps = f"; {100 * self.gaps:.3g}% of earlier visits missed" if self.gaps else ""
        return f"{shares} by the last visit, {' and '.join(causes) or 'completely at random'}{gaps}"

    def hazards(self, arms: Sequence[Any], n_visits: int) -> Array:
        """The chance of leaving before each visit, for those who have not yet: (arms, K)."""
        return np.array([_hazards(rate, n_visits) for rate in each_arm("The dropout rate", self.rate, arms)])


def as_dropout(dropout: Any) -> Dropout:
    """A bare rate stands for dropout completely at random."""
    return dropout if isinstance(dropout, Dropout) else Dropout(0.0 if dropout is None else dropout)


def _hazards(rate: Any, n_visits: int) -> Array:
    gone = each_visit("The dropout rate", rate, n_visits)
    if gone[0] < 0 or gone[-1] >= 1 or (np.diff(gone) < 0).any():
        raise OptionError(
            f"The dropout rate is a share from 0 to below 1, such as 0.2, that never falls over visits, not {rate!r}."
        )
    stay = 1 - gone
    if np.ndim(rate) == 0 and n_visits > 1:
        stay = stay ** np.linspace(0, 1, n_visits)
    return 1 - stay / np.append(1, stay[:-1])


@dataclass(frozen=True, eq=False)
class Mechanism:
    """A Dropout with the intercepts that give its rates in one trial."""

    dropout: Dropout
    intercept: Array  # (arms, K) log odds of leaving at the average outcome
    centre: Array  # (K,) mean and sd of the outcome over all arms
    spread: Array

    def observed(self, rng: np.random.Generator, y: Array, arm: Array) -> Array:
        """Which of the outcomes (n, K) are seen."""
        present = _present(self.dropout, rng, y.shape)
        log_odds = self.intercept[arm] + _pull(self.dropout, (y - self.centre) / self.spread, present)
        return present & np.logical_and.accumulate(rng.logistic(size=y.shape) >= log_odds, axis=1)


def _present(dropout: Dropout, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    present = rng.random(shape) >= dropout.gaps
    present[:, -1] = True
    return present


def _pull(dropout: Dropout, z: Array, present: Array) -> Array:
    """What standardized outcomes add to the log odds of leaving. One missed in a gap has no say in `previous`."""
    last_seen = np.zeros_like(z)
    if dropout.previous:
        for visit in range(1, z.shape[1]):
            last_seen[:, visit] = np.where(present[:, visit - 1], z[:, visit - 1], last_seen[:, visit - 1])
    return dropout.previous * last_seen + dropout.unseen * z


def at_random(dropout: Dropout, arms: Sequence[Any], n_visits: int) -> Mechanism:
    hazards = dropout.hazards(arms, n_visits)
    with np.errstate(divide="ignore"):
        return Mechanism(dropout, np.log(hazards / (1 - hazards)), np.zeros(n_visits), np.ones(n_visits))


def calibrate(dropout: Dropout, arms: Sequence[Any], y: Array, arm: Array, rng: np.random.Generator) -> Mechanism:
    """Find the intercepts that give the stated rates in a large complete trial, one visit after another.

    A common rate has a common intercept, so an arm with worse outcomes loses more subjects.
    """
    centre, spread = y.mean(axis=0), y.std(axis=0)
    pull = _pull(dropout, (y - centre) / spread, _present(dropout, rng, y.shape))
    hazards = dropout.hazards(arms, y.shape[1])
    intercept = np.full(hazards.shape, -np.inf)
    for pool in np.arange(len(arms))[:, None] if isinstance(dropout.rate, Mapping) else [np.arange(len(arms))]:
        pulls = pull[np.isin(arm, pool)]
        staying = np.ones(len(pulls))
        for visit in np.flatnonzero(hazards[pool[0]]):
            level = _solve_intercept(pulls[:, visit], staying / staying.sum(), hazards[pool[0], visit])
            intercept[pool, visit] = level
            staying *= 1 - _chance(level + pulls[:, visit])
    return Mechanism(dropout, intercept, centre, spread)


def _chance(log_odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def _solve_intercept(pull: Array, share: Array, hazard: float) -> float:
    from scipy.optimize import brentq

    reach = np.abs(pull).max() + 40
    return brentq(lambda level: (share * _chance(level + pull)).sum() - hazard, -reach, reach, xtol=1e-8)
