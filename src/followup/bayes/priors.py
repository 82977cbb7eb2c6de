"""The priors that users state, before they meet a model."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

from followup.bayes.distributions import Gamma, InverseWishart, Normal, ScalePrior
from followup.design import Design, Estimands, estimands
from followup.design.estimands import Names
from followup.errors import OptionError


@dataclass(frozen=True, eq=False, repr=False)
class Means:
    """The rows that `means` gives for these arguments, as the subject of a prior."""

    variable: Names
    _: KW_ONLY
    by: Names | None = None
    at: Mapping[str, Any] | None = None
    weights: str = "equal"

    def _options(self) -> dict[str, Any]:
        given = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return {name: value for name, value in given.items() if value is not None and repr(value) != "'equal'"}

    def rows(self, design: Design) -> Estimands:
        return estimands.means(design, self.variable, **self._options())

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self._options().items())
        return f"{type(self).__name__}({self.variable!r}{options})"


@dataclass(frozen=True, eq=False, repr=False)
class Contrasts(Means):
    """The rows that `contrasts` gives for these arguments, as the subject of a prior."""

    _: KW_ONLY
    reference: Any = None

    def rows(self, design: Design) -> Estimands:
        return estimands.contrasts(design, self.variable, **self._options())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Prior:
    """The priors of a model. Whatever is left out gets a default that does not depend on the units of the data.

    Args:
        beta: A `Normal` on all coefficients; flat by default. A mapping is taken as `effects`.
        effects: A `Normal` for each key, which is a term, a sum such as "Treat + 8 * Treat:week", `Means(...)`
            or `Contrasts(...)`. For those quantities it takes the place of `beta`.
        residual: `InverseWishart` for an unstructured matrix. `InverseGamma` on the variance, or `HalfNormal` or
            `HalfT` on the sd, of an ordinary regression or of each visit under another structure.
        site: `HalfNormal` or `HalfT` on the sd of the site effects, or `InverseGamma` on their variance.
        df: `Gamma` on the degrees of freedom of Student-t errors.
    """

    beta: Normal | Mapping[str | Means, Normal] | None = None
    effects: Mapping[str | Means, Normal] | None = None
    residual: InverseWishart | ScalePrior | None = None
    site: ScalePrior | None = None
    df: Gamma | None = None

    def __post_init__(self) -> None:
        scales = "HalfNormal, HalfT or InverseGamma"
        for name, kinds, wording in [
            ("beta", Normal | Mapping, "a Normal, or a mapping of terms to Normals"),
            ("effects", Mapping, "a mapping of terms, Means or Contrasts to Normals"),
            ("residual", InverseWishart | ScalePrior, f"InverseWishart, {scales}"),
            ("site", ScalePrior, scales),
            ("df", Gamma, "a Gamma; to fix the degrees of freedom, give sample a number as df="),
        ]:
            if (value := getattr(self, name)) is not None and not isinstance(value, kinds):
                raise OptionError(f"The prior on {name} cannot be {value!r:.80}. It takes {wording}.")
        effects = dict(self.effects or {})
        if isinstance(self.beta, Mapping):
            if twice := [key for key in self.beta if key in effects]:
                raise OptionError(f"{twice[0]} has two priors. Keep one.")
            effects |= self.beta
            object.__setattr__(self, "beta", None)
        for key, value in effects.items():
            if not isinstance(key, str | Means):
                raise OptionError(f"A prior cannot be put on {key!r:.80}. Name a term, Means(...) or Contrasts(...).")
            if not isinstance(value, Normal):
                raise OptionError(f"The prior on {key} must be a Normal, not {value!r:.80}.")
        object.__setattr__(self, "effects", effects or None)

    def __repr__(self) -> str:
        given = [(field.name, getattr(self, field.name)) for field in fields(self)]
        return f"Prior({', '.join(f'{name}={value!r}' for name, value in given if value is not None)})"
