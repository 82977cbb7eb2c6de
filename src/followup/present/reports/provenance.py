"""Where a report came from: its input, the versions, the seed, and the call that makes it again."""

import hashlib
import os
import platform
import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from followup.design import Inputs, read_inputs
from followup.design.factors import Factor, spelling
from followup.errors import FollowupError
from followup.present.readers import Request, imputation_of, sort_results
from followup.present.reports.calls import Script, as_source, call
from followup.present.reports.document import Block, Code, Facts, Paragraph
from followup.tables import read, to_long

_LIBRARIES = ("followup", "numpy", "scipy", "pandas", "numba", "formulaic", "matplotlib")


@dataclass(frozen=True)
class Origin:
    """The table behind one result."""

    attrs: Mapping[Any, Any]
    used: Inputs | pd.DataFrame | None  # what the result kept of it

    @property
    def source(self) -> Mapping[str, Any] | None:
        source = self.attrs.get("source")
        return source if isinstance(source, Mapping) and "sha256" in source else None

    def read_again(self) -> bool | None:
        """Whether the file, read and reshaped as recorded, gives the values used; None if that cannot be told.

        pandas keeps a table's attrs when rows are dropped or columns are changed, so they prove nothing alone.
        """
        if self.source is None or self.used is None:
            return None
        try:
            table = read(self.source["resolved"], **self.source["options"])
        except FollowupError:
            return None
        if table.attrs["source"]["sha256"] != self.source["sha256"]:
            return None
        try:
            table = to_long(table, **self.attrs["to_long"]) if "to_long" in self.attrs else table
            if isinstance(self.used, pd.DataFrame):
                return table.equals(self.used)
            options = {"weights": self.used.weights_name, "visit_order": self.used.visit_order}
            return _fingerprint(read_inputs(self.used.formula, table, **options)) == _fingerprint(self.used)  # type: ignore[arg-type]
        except FollowupError:
            return False


def _origin(kind: str, result: Any) -> Origin:
    if kind in ("model", "imputation"):
        inputs = result.design.inputs if kind == "model" else imputation_of(result).trial.given
        return Origin(inputs.attrs, inputs)
    attrs = getattr(result, "attrs", {})
    return Origin(attrs, result if isinstance(result, pd.DataFrame) and "fit_many" not in attrs else None)


def _origins(result: Any) -> list[tuple[Any, Origin]]:
    return [(each, _origin(kind, each)) for kind, found in sort_results(result).items() for each in found]


def input_files(result: Any) -> list[str]:
    return [origin.source["resolved"] for _, origin in _origins(result) if origin.source]


def _fingerprint(inputs: Inputs) -> str:
    digest = hashlib.sha256(inputs.subject.astype(np.int64).tobytes())
    for name in sorted([*inputs.formula.predictors, *inputs.formula.outcome.variables]):
        column = inputs.columns[name]
        digest.update(repr(list(map(spelling, column.levels)) if isinstance(column, Factor) else name).encode())
        digest.update(np.nan_to_num(column.codes + 0.0 if isinstance(column, Factor) else column, nan=np.inf).tobytes())
    for values in (inputs.visit.codes, inputs.group.codes, *([] if inputs.weights is None else [inputs.weights])):
        digest.update(values.astype(float).tobytes())
    return digest.hexdigest()


def describe(
    result: Any, request: Request, command: str | None, name: str, title: str | None, tables: bool
) -> list[Block]:
    origins = _origins(result)
    facts = []
    for source in (origin.source for _, origin in origins if origin.source):
        facts += [("Input", _portable(source["path"])), ("SHA-256", source["sha256"])]
    seeds = [str(seed) for each, _ in origins if (seed := _seed(each)) is not None]
    facts.append(("Seed", ", ".join(dict.fromkeys(seeds)) or "none is needed"))
    versions = [f"{library} {version(library)}" for library in _LIBRARIES]
    facts.append(("Versions", ", ".join([*versions, f"Python {platform.python_version()} on {sys.platform}"])))
    blocks: list[Block] = [Facts(list(dict.fromkeys(facts)))]
    if command is not None:
        if len(set(seeds)) == 1 and re.match(r"followup (sample|impute|simulate) (?!.*--seed\b)", command, re.DOTALL):
            command += f" --seed {seeds[0]}"  # the one that was drawn
        return [*blocks, Code(_shell_lines(command))]
    script, names, tables_read = Script(), [], {}
    cautions: list[str] = []
    for each, origin in origins:
        key = _fingerprint(origin.used) if isinstance(origin.used, Inputs) else id(each)
        if key not in tables_read:
            tables_read[key] = "" if type(each).__name__ == "Study" else _load(script, origin, cautions)
        names.append(script.result(each, tables_read[key]))
    options = {key: value for key, value in asdict(request).items() if value is not None and repr(value) != "()"}
    options |= {"level": None if request.level == 0.95 else request.level, "title": title}
    shown = names[0] if len(names) == 1 else f"[{', '.join(names)}]"
    lines = [*script.lines, *call("", "fu.report", [shown, as_source(name)], options)]
    imports = ["import followup as fu", *["import pandas as pd"] * any("pd." in line for line in lines), ""]
    cautions += ["Further tables or notes were passed in, which this code does not make."] * tables
    return [*blocks, *map(Paragraph, dict.fromkeys(cautions)), Code([*imports, *lines])]


def _load(script: Script, origin: Origin, cautions: list[str]) -> str:
    """Write the statements that give the table, and return its name."""
    same = origin.read_again()
    if origin.source is None or same is False:
        if origin.source is not None:
            cautions.append("The table was changed after it was read, so the file alone does not give these results.")
        mark = f", with checksum {_fingerprint(origin.used)[:12]}" if isinstance(origin.used, Inputs) else ""
        return script.placeholder("data", f"the table that was analyzed{mark}")
    if same is None:
        cautions.append("Whether the table was changed after it was read has not been checked.")
    name = script.define("data", "fu.read", [as_source(_portable(origin.source["path"]))], origin.source["options"])
    return script.define("long", "fu.to_long", [name], origin.attrs["to_long"]) if "to_long" in origin.attrs else name


def _seed(result: Any) -> int | None:
    kind = type(result).__name__
    if kind in ("Imputed", "Analysis", "TippingPoint"):
        return imputation_of(result).seed
    return result.settings.seed if kind == "Posterior" else result.seed if kind == "Study" else None


def _portable(path: str) -> str:
    """A report is handed to others, so it does not show where files lie on this machine."""
    return Path(path).name if Path(path).is_absolute() else path


def _shell_lines(command: str) -> list[str]:
    """The command without absolute paths, broken before options so that it can be pasted."""
    try:
        words = shlex.split(command)
    except ValueError:
        return [command]
    plain = []
    for word in words:
        flag, sign, value = word.partition("=") if word.startswith("--") else ("", "", word)
        is_file = Path(value).is_absolute() and value.count(os.sep) > 1
        plain.append(flag + sign + (_portable(value) if is_file else value))
    if plain == words and command != shlex.join(words):
        return command.splitlines()  # written by hand, perhaps with pipes or variables that quoting would break
    lines = [""]
    for place, word in enumerate(map(shlex.quote, plain)):
        follows = "".join(map(shlex.quote, plain[place + 1 : place + 2])) if word.startswith("--") else ""
        if (
            len(lines[-1]) + len(word) + len(follows) > 84
            and lines[-1].strip()
            and not plain[place - 1].startswith("--")
        ):
            lines[-1] += "\\"
            lines.append("    ")
        lines[-1] += f"{word} "
    return [line.rstrip() for line in lines]
