"""The options of `contrasts` that a reading or report was given, and the words for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import combinations
from typing import Any

from followup.design.grid import WEIGHTS
from followup.errors import OptionError, check_choice
from followup.likelihood.intervals import ADJUSTMENTS, ALTERNATIVES, FAMILIES
from followup.present import numbers

_HOLM = "P-values are adjusted by Holm's method, and intervals by Bonferroni's,"
_DUNNETT = "P-values and intervals are adjusted by Dunnett's method"


@dataclass(frozen=True)
class Comparison:
    pairwise: bool = False
    weights: str = "equal"
    at: Mapping[str, Any] | None = None
    alternative: str = "two-sided"
    adjust: str | None = None
    family: str = "by"

    def __post_init__(self) -> None:
        check_choice("weights", self.weights, WEIGHTS)
        check_choice("alternative", self.alternative, ALTERNATIVES)
        check_choice("adjust", "none" if self.adjust is None else self.adjust, ADJUSTMENTS)
        check_choice("family", self.family, FAMILIES)
        if not isinstance(self.at, Mapping | None):
            raise OptionError('at takes a mapping of columns to values, such as at={"baseline": 20}.')

    @property
    def stated(self) -> dict[str, Any]:
        """The keyword arguments that differ from the defaults."""
        return {f.name: value for f in fields(self) if (value := getattr(self, f.name)) and value != f.default}

    @property
    def averaging(self) -> dict[str, Any]:
        """Those that `means` takes too."""
        return {name: value for name, value in self.stated.items() if name in ("weights", "at")}

    @property
    def testing(self) -> dict[str, Any]:
        """Those that change intervals and p-values alone."""
        return {name: value for name, value in self.stated.items() if name in ("alternative", "adjust", "family")}

    def without_tests(self) -> "Comparison":
        return Comparison(self.pairwise, self.weights, self.at)

    def pairs(self, levels: Sequence[Any], reference: Any) -> list[tuple[Any, Any]]:
        """Each level with the one that is subtracted from it, in the order of the rows of `contrasts`."""
        if self.pairwise:
            return [(later, earlier) for earlier, later in combinations(levels, 2)]
        return [(level, reference) for level in levels if level != reference]


@dataclass(frozen=True)
class Tests:
    """How the rows of one table of contrasts are tested. It has `pairs` rows at each value of the variables `by`."""

    asked: Comparison
    pairs: int
    rows: int
    by: Sequence[str]

    @property
    def size(self) -> int:
        """Of a family."""
        return self.pairs if self.asked.family == "by" else self.rows

    @property
    def adjusted(self) -> bool:
        return self.asked.adjust not in (None, "none") and self.size > 1

    @property
    def one_sided(self) -> bool:
        return self.asked.alternative != "two-sided"

    @property
    def qualifier(self) -> str:
        return qualifier(self.options)

    @property
    def options(self) -> dict[str, Any]:
        """For a figure, which should not call an adjustment that changes nothing one."""
        return (self.asked if self.adjusted else replace(self.asked, adjust=None)).testing

    @property
    def sentences(self) -> list[str]:
        asked, said, each = self.asked, [], f"at each value of {numbers.joined(self.by)}"
        if self.one_sided:
            side = "below" if asked.alternative == "less" else "above"
            said.append(f"Tests and intervals are one-sided: the alternative is a difference {side} zero.")
        if self.adjusted:
            which = _HOLM if asked.adjust == "holm" else _DUNNETT
            scope = f"all {self.rows:,} contrasts" if self.size == self.rows else f"the {self.size:,} contrasts {each}"
            said.append(f"{which} for {scope}.")
        elif asked.adjust not in (None, "none"):
            where = f" {each}" * (self.rows > 1)
            said.append(f"The adjustment for multiple comparisons changes nothing, as there is one contrast{where}.")
        return said


def qualifier(options: Mapping[str, Any]) -> str:
    """What these options of `contrasts` put before "p" and "95% confidence interval"."""
    adjusted, one_sided = options.get("adjust") not in (None, "none"), options.get("alternative") in ("less", "greater")
    return "adjusted " * adjusted + "one-sided " * one_sided
