"""Where a report came from: its input, the versions, the seed, and the call that makes it again."""

import os
import platform
import re
import shlex
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from followup.present.readers import Request, imputation_of
from followup.present.reports.calls import Script, as_source, call
from followup.present.reports.document import Block, Code, Facts, Paragraph
from followup.present.reports.origins import Origin

_LIBRARIES = ("followup", "numpy", "scipy", "pandas", "numba", "formulaic", "matplotlib")


def describe(
    origins: Sequence[Origin], request: Request, command: str | None, name: str, title: str | None, tables: bool
) -> list[Block]:
    facts = []
    for source in (origin.source for origin in origins if origin.source):
        facts += [("Input", _portable(source["path"])), ("SHA-256", source["sha256"])]
    seeds = [str(seed) for origin in origins if (seed := _seed(origin.result)) is not None]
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
    for origin in origins:
        key = id(origin.result if origin.inputs is None else origin.inputs)  # analyses of one imputation share theirs
        if key not in tables_read:
            tables_read[key] = "" if type(origin.result).__name__ == "Study" else _load(script, origin, cautions)
        names.append(script.result(origin.result, tables_read[key]))
    shown = names[0] if len(names) == 1 else f"[{', '.join(names)}]"
    lines = [*script.lines, *call("", "fu.report", [shown, as_source(name)], request.keywords | {"title": title})]
    imports = ["import followup as fu", *["import pandas as pd"] * any("pd." in line for line in lines), ""]
    cautions += ["Further tables or notes were passed in, which this code does not make."] * tables
    return [*blocks, *map(Paragraph, dict.fromkeys(cautions)), Code([*imports, *lines])]


def _load(script: Script, origin: Origin, cautions: list[str]) -> str:
    """Write the statements that give the table, and return its name."""
    same = origin.matches_file()
    if origin.source is None or same is False:
        if origin.source is not None:
            cautions.append("The table was changed after it was read, so the file alone does not give these results.")
        mark = f", with checksum {origin.fingerprint[:12]}" if origin.fingerprint else ""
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
