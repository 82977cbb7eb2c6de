"""A trial and its study, written as a TOML file."""

import inspect
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

from followup.errors import DataError, LimitError, OptionError, suggestion
from followup.likelihood.fitting import fit
from followup.simulation.covariates import Covariate
from followup.simulation.missingness import Dropout
from followup.simulation.simulating import as_source
from followup.simulation.source import Source
from followup.tables import read

MAX_BYTES = 10_000_000
TABLES = ("trial", "pilot", "study", "impute", "analyze")
_OF_THE_RUN = ("trial", "workers", "client", "progress")  # a file from somebody else must not choose where it runs


@dataclass(frozen=True, eq=False)
class StudyFile:
    trial: Source
    study: Mapping[str, Any] | None  # keyword arguments of `study`; None if the file only states a trial
    impute: Mapping[str, Any]  # with analysis = "impute", those of `impute` and of `analyze`
    analyze: Mapping[str, Any]
    data: Path | None  # the pilot data, if the trial comes from a fit


def read_study(path: str | PathLike[str]) -> StudyFile:
    """Read the tables [trial] and [study], which hold the arguments of `Trial` and `study`.

    With a table [pilot], which holds `data` (a path from the file's folder) and the arguments of `fit`, [trial]
    holds those of `FittedTrial`.
    """
    path = Path(path)
    tables = _load(path)
    _check_keys(str(path), tables, TABLES)
    trial, pilot, study, impute, analyze = (_table(name, tables.get(name, {})) for name in TABLES)
    if stray := [name for name in _OF_THE_RUN if name in study]:
        raise OptionError(f"[study] cannot set {stray[0]}. Where a study runs is chosen with --workers or --scheduler.")
    if (impute or analyze) and study.get("analysis") != "impute":
        raise OptionError('[impute] and [analyze] go with analysis = "impute" in [study].')
    if isinstance(dropout := trial.get("dropout"), dict):
        trial["dropout"] = _build(Dropout, "trial.dropout", dropout)
    if "covariates" in trial:
        stated = _table("trial.covariates", trial["covariates"])
        trial["covariates"] = {name: _build(Covariate, f"trial.covariates.{name}", stated[name]) for name in stated}
    if "n" not in trial and study.get("n"):
        trial["n"] = study["n"][0] if isinstance(study["n"], list) else study["n"]
    data = fitted = None
    if "pilot" in tables:
        _check_keys("[pilot]", pilot, inspect.signature(fit).parameters)
        if not all(isinstance(pilot.get(name), str) for name in ("data", "formula")):
            raise OptionError('[pilot] needs data = "FILE" and formula = "...", the model to fit to it.')
        data = path.parent / pilot["data"]
        fitted = fit(**pilot | {"data": read(data)})
        study.setdefault("formula", pilot["formula"])
    return StudyFile(as_source(fitted, trial), study if "study" in tables else None, impute, analyze, data)


def _load(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise LimitError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for a study file.")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise DataError(f"{path} is not valid TOML in UTF-8: {error}.") from None


def _table(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise OptionError(f"{name} must be a table, headed [{name}], not {value!r:.60}.")
    return value


def _check_keys(owner: str, table: Mapping[str, Any], known: Iterable[str]) -> None:
    for name in table:
        if name not in known:
            raise OptionError(f"{owner} cannot hold {name!r}. {suggestion(name, known)}")


def _build(kind: Any, name: str, value: Any) -> Any:
    _check_keys(f"[{name}]", _table(name, value), [setting.name for setting in fields(kind)])
    return kind(**value)
