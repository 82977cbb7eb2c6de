"""Covariates of a simulated trial, and what they add to the outcome."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from followup.design.factors import Column, Factor, find_level
from followup.errors import OptionError, check_choice
from followup.linalg import Array
from followup.simulation.settings import each_visit, number, numbers


@dataclass(frozen=True, kw_only=True)
class Covariate:
    """A normal covariate, or a categorical one if `levels` gives the share of each level.

    `effect` is the change in the outcome for one unit: a number, or one for each visit. With `levels`, it maps
    levels to their effects, and those left out have none. Effects are centred, so the trial's `means` stay the
    means of the arms. `varies` is "subject" for a value drawn once, or "visit" for a new one at each visit.
    """

    mean: float = 0.0
    sd: float = 1.0
    levels: Mapping[Any, float] | None = None
    effect: Any = None
    varies: str = "subject"

    def __post_init__(self) -> None:
        check_choice("varies", self.varies, ("subject", "visit"))
        number("The mean of a covariate", self.mean)
        number("The sd of a covariate", self.sd, least=0)
        if self.levels is None:
            return
        if not isinstance(self.levels, Mapping) or (self._shares < 0).any() or abs(self._shares.sum() - 1) > 1e-6:
            raise OptionError(f"levels maps each level to its share, and shares sum to 1, not {self.levels!r:.80}.")
        if (self.mean, self.sd) != (0, 1) or not isinstance(self.effect, Mapping | None):
            raise OptionError('A covariate with levels has no mean or sd, and an effect such as {"male": 1.5}.')

    @cached_property
    def _shares(self) -> Array:
        return numbers("levels", list((self.levels or {}).values()))

    def effects(self, name: str, n_visits: int) -> Array:
        """The slope at each visit (K,), or each level's centred effect (levels, K)."""
        owner = f"The effect of {name}"
        if self.levels is None:
            return each_visit(owner, 0 if self.effect is None else self.effect, n_visits)
        effects = np.zeros((len(self.levels), n_visits))
        for level, effect in (self.effect or {}).items():
            effects[find_level(level, list(self.levels), name)] = each_visit(owner, effect, n_visits)
        return effects - self._shares @ effects

    def draw(self, rng: np.random.Generator, n: int, effects: Array, even: bool = False) -> tuple[Column, Array]:
        """The column (n K,) and its part of the outcome's mean (n, K).

        With `even`, the values are evenly spaced quantiles in random order, so their mean is free of chance.
        """
        K = effects.shape[-1]
        shape = (n, K if self.varies == "visit" else 1)
        quantiles = rng.permuted((np.indices(shape)[0] + 0.5) / n, axis=0) if even else None
        if self.levels is None:
            centred = self.sd * (rng.standard_normal(shape) if quantiles is None else _normal_at(quantiles))
            return np.repeat(self.mean + centred, K // shape[1]), centred * effects
        uniform = rng.random(shape) if quantiles is None else quantiles
        codes = np.searchsorted(np.cumsum(self._shares)[:-1], uniform, side="right")
        return Factor(np.repeat(codes, K // shape[1]), tuple(self.levels)), effects[codes, np.arange(K)]


def _normal_at(quantiles: Array) -> Array:
    from scipy.special import ndtri

    return ndtri(quantiles)
