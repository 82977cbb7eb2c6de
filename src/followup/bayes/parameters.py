"""The names of a posterior's parameters, and the draws behind each name."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import combinations, combinations_with_replacement, product
from typing import Any

import numpy as np

from followup.bayes.draws import Draws, Settings
from followup.errors import OptionError, suggestion
from followup.likelihood.model import Model
from followup.linalg import Array, read_only


class UnknownParameterError(OptionError, KeyError):
    """No draws go by that name."""

    __str__ = Exception.__str__  # KeyError's would put the sentence in quotes


class Parameters:
    """Each name's draws, computed when asked for.

    A term always keeps its name. Another parameter that would share it, as beside a column `sigma`, gets a trailing
    underscore. With covariance groups, the group follows in brackets: `sd[8][placebo]`, `rho[placebo]`.
    """

    def __init__(self, model: Model, draws: Draws, settings: Settings) -> None:
        self._model, self._draws = model, draws
        self._terms = model.design.terms
        self._taken = set(self._terms)
        self._getters: dict[str, Callable[[], Array]] = {}
        self.aliased = frozenset(model.design.aliased)
        self.blocks: dict[str, list[str]] = {"beta": list(self._terms)}  # such as every name that starts `corr[`
        for index, term in enumerate(self._terms):
            if term not in self.aliased:
                self._getters[term] = partial(_column, draws.beta, index)
        covariance = [name for group in range(model.n_groups) for name in self._add_covariance(group)]
        other, effects = [], []
        if (site_sd := draws.site_sd) is not None and draws.sites is not None and draws.site_effects is not None:
            other.append(self._add("site_sd", partial(np.asarray, site_sd)))
            for index, label in enumerate(draws.sites.labels):
                effects.append(self._add(f"site[{label}]", partial(_column, draws.site_effects, index)))
        if (df := draws.df) is not None:
            name = self._add("df", partial(np.asarray, df))
            other += [name] if settings.df is None else []
        self.main = (*self._terms, *covariance, *other)  # each free parameter once, but for the site effects
        restated = self.blocks.get("Sigma", []) if draws.theta is None and model.design.formula.covariance else []
        self.listed = (*self._terms, *covariance, *restated, *other)  # the rows of a summary
        self.stored = (*self.listed, *effects)
        self.sampled = tuple(name for name in self.stored if name not in self.aliased)

    def _add(self, name: str, getter: Callable[[], Array], listed: bool = True) -> str:
        block = name.partition("[")[0]
        while name in self._taken:
            name += "_"
        if name not in self._getters:
            self._getters[name] = getter
            if listed:
                self.blocks.setdefault(block, []).append(name)
        return name

    def _add_covariance(self, group: int) -> list[str]:
        """Name all that belongs to one group's Sigma, and return the names of its free parameters."""
        model, Sigma = self._model, self._draws.covariance[:, :, group]
        term = model.design.formula.covariance
        suffix = f"[{model.design.layout.groups[group]}]" if model.n_groups > 1 else ""
        visits, structure = model.schedule()
        single = []
        if len(visits) == 1:
            single = [
                self._add(f"sigma2{suffix}", partial(_covariance, Sigma, 0, 0)),
                self._add(f"sigma{suffix}", partial(_sd, Sigma, 0)),
            ]
        if term is None:
            return single
        own = []
        if self._draws.theta is not None:
            named = structure.parameters(self._draws.theta[:, :, group], model.design.basis.scale, visits)
            own = [self._add(name + suffix, partial(np.asarray, value)) for name, value in named.items()]
        places = range(len(visits))

        def add_pairs(stem: str, entry: Callable[..., Array], pairs: Iterable[Any], listed: bool = True) -> list[str]:
            return [
                self._add(f"{stem}[{visits[a]},{visits[b]}]{suffix}", partial(entry, Sigma, a, b), listed)
                for a, b in pairs
            ]

        sds = [self._add(f"sd[{visits[a]}]{suffix}", partial(_sd, Sigma, a)) for a in places]
        correlations = add_pairs("corr", _correlation, combinations(places, 2))
        add_pairs("Sigma", _covariance, combinations_with_replacement(places, 2))
        for stem, entry in (("corr", _correlation), ("Sigma", _covariance)):
            add_pairs(stem, entry, ((a, b) for a, b in product(places, places) if a >= b), listed=False)
        return own or sds + correlations

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Every name that has draws, with each pair of visits in one order."""
        return tuple(name for block in self.blocks.values() for name in block if name in self._getters)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._spelling(name) in self._getters

    def _spelling(self, name: str) -> str:
        return name if name in self._getters or name in self.aliased else name.replace(", ", ",")

    def __getitem__(self, name: str) -> Array:
        if name in self:
            return read_only(self._getters[self._spelling(name)]())
        if isinstance(name, str) and name in self.aliased:
            raise UnknownParameterError(
                f"{name} is aliased: its column is a combination of earlier ones, so it has no draws. "
                "Use means or contrasts, which do not depend on that."
            )
        raise UnknownParameterError(f"There is no parameter {name!r}. {suggestion(name, self.names)}")

    def mentioned_in(self, text: str) -> list[str]:
        """The names, in any spelling that is accepted, that occur somewhere in this text."""
        spellings = (spelling for name in self._getters for spelling in (name, name.replace(",", ", ")))
        return [name for name in dict.fromkeys(spellings) if name in text and name in self]

    def select(self, names: str | Iterable[str] | None) -> Sequence[str]:
        """Names, with each block such as `corr` or `beta` spelled out. By default, those that a summary lists."""
        if names is None:
            return self.listed
        chosen: list[str] = []
        for name in [names] if isinstance(names, str) or not isinstance(names, Iterable) else names:
            if isinstance(name, str) and name not in self and name not in self.aliased and name in self.blocks:
                chosen += self.blocks[name]
            else:
                if not (isinstance(name, str) and name in self.aliased):
                    self[name]
                chosen.append(self._spelling(name))
        return chosen

    def stack(self, names: Sequence[str]) -> Array:
        """(name, chain, draw), with NaN for aliased terms."""
        stacked = np.empty((len(names), *self._draws.beta.shape[:2]))
        for row, name in zip(stacked, names, strict=True):
            row[:] = np.nan if name in self.aliased else self[name]
        return stacked


def _column(values: Array, index: int) -> Array:
    return values[..., index]


def _covariance(Sigma: Array, a: int, b: int) -> Array:
    return Sigma[..., min(a, b), max(a, b)]


def _sd(Sigma: Array, a: int) -> Array:
    return np.sqrt(Sigma[..., a, a])


def _correlation(Sigma: Array, a: int, b: int) -> Array:
    return np.ones(Sigma.shape[:2]) if a == b else _covariance(Sigma, a, b) / (_sd(Sigma, a) * _sd(Sigma, b))
