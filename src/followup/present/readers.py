"""From whatever the user hands in to the readers that `explain` and `report` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from followup.errors import OptionError, as_list, check_level
from followup.likelihood.result import Fit
from followup.present.comparison import Comparison
from followup.present.estimates import Estimator
from followup.present.focus import Focus, find_focus
from followup.present.readings.descriptions import DataReader
from followup.present.readings.models import ModelReader, ModelsReader
from followup.present.readings.simulations import ManyReader, StudyReader
from followup.present.wording import Labels, Units, wording_for_models
from followup.tables import as_frame

# By name, so that telling a result's kind imports none of the packages that make the others.
_KINDS = {
    "Fit": "model",
    "Posterior": "model",
    "Imputed": "imputation",
    "Analysis": "imputation",
    "TippingPoint": "imputation",
    "Study": "study",
    "DataFrame": "table",
}


@dataclass(frozen=True)
class Request:
    arm: str | None
    by: str | Sequence[str] | None
    reference: Any
    level: float
    labels: Labels
    units: Units
    probabilities: str | Sequence[str] | None
    asked: Comparison

    @property
    def keywords(self) -> dict[str, Any]:
        """The arguments of `explain` or `report` that make this request, without the defaults."""
        named = {name: getattr(self, name) for name in ("arm", "by", "reference", "labels", "units")}
        named |= {"level": None if self.level == 0.95 else self.level, "probabilities": self.probabilities or None}
        return {name: value for name, value in named.items() if value is not None} | self.asked.stated

    def readers(self, result: Any) -> list[Any]:
        check_level(self.level)
        found = sort_results(result)
        statements = as_list(self.probabilities or ())
        if statements and all(isinstance(each, Fit) for each in found["model"]):
            raise OptionError("probabilities needs a posterior. A fit has tests instead: see its method test.")
        inputs = [each.design.inputs for each in found["model"]]
        inputs += [imputation_of(each).trial.given for each in found["imputation"]]
        wording = wording_for_models(inputs, self.labels, self.units) if inputs else None
        readers: list[Any] = []
        if wording and found["model"]:
            estimators = [Estimator(each, self.level) for each in found["model"]]
            if self.asked.testing and not found["imputation"] and all(each.draws for each in estimators):
                raise OptionError(
                    f"{next(iter(self.asked.testing))} belongs to tests, and a posterior has none. Leave it out."
                )
            readers.append(ModelsReader([ModelReader(e, self._focus(e), wording, statements) for e in estimators]))
        if wording and found["imputation"]:
            from followup.present.readings.imputations import ImputationReader

            for each in found["imputation"] if not found["model"] else ():
                self._check_agrees(imputation_of(each))
            readers.append(ImputationReader.of(found["imputation"], self.level, wording, self.asked))
        readers += [*map(StudyReader, found["study"]), *map(self._table_reader, found["table"])]
        if not inputs and self.asked.stated:
            name = next(iter(self.asked.stated))
            raise OptionError(f"{name} applies to the contrasts of a fit, a posterior or an imputation. Leave it out.")
        if all(isinstance(reader, StudyReader | ManyReader) for reader in readers):
            for name in ("arm", "by", "reference", "labels", "units"):
                if getattr(self, name) is not None:
                    raise OptionError(
                        f"A study or fit_many names its own rows, so {name} does not apply. Leave it out."
                    )
        return readers

    def _focus(self, estimator: Estimator) -> Focus | None:
        asked = self.asked.without_tests() if estimator.draws else self.asked
        return find_focus(estimator.design, self.arm, self.by, self.reference, asked)

    def _check_agrees(self, imputed: Any) -> None:
        own = {"arm": imputed.arm, "by": imputed.visit, "reference": imputed.reference}
        for name, value in own.items():
            if (given := getattr(self, name)) is not None and list(map(str, as_list(given))) != [str(value)]:
                raise OptionError(f"The imputation has {name} {value!r}, and is read with that. Leave {name} out.")

    def _table_reader(self, table: Any) -> Any:
        frame = as_frame(table)
        if {"outcome", "p_value", "q_value", "reason", "note"} <= set(frame.columns):
            return ManyReader(frame, self.level)
        if {"lower", "upper"} <= set(frame.columns) and {"std_error", "mcse"} & set(frame.columns):
            raise OptionError("This is a table of results. Give the result that it came from, or several in a list.")
        groups = [name for given in (self.arm, self.by) if given is not None for name in as_list(given)]
        return DataReader.of(frame, list(dict.fromkeys(groups)), self.labels, self.units)


def sort_results(result: Any) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {kind: [] for kind in _KINDS.values()}
    for each in result if isinstance(result, list | tuple) and result else [result]:
        kind = next((_KINDS[base.__name__] for base in type(each).__mro__ if base.__name__ in _KINDS), None)
        if kind is None:
            raise OptionError(
                f"Cannot read {type(each).__name__}. Give the result of fit, sample, impute, study or fit_many, "
                "a list of such results, or a table of data."
            )
        found[kind].append(each)
    return found


def imputation_of(result: Any) -> Any:
    """The Imputed behind a tipping point or an analysis."""
    result = getattr(result, "analysis", result)
    return getattr(result, "imputed", result)
