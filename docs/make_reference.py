"""Write reference.md and commands.md from the docstrings and the flags."""

import inspect
import re
from functools import cached_property
from pathlib import Path

import typer

import followup as fu
from followup.bayes import Loo, Predictions
from followup.cli.app import app
from followup.design import Exclusions
from followup.dropout import Analysis, Imputed, TippingPoint
from followup.likelihood.result import Convergence

RESULTS = [Convergence, Exclusions, Predictions, Loo, Imputed, Analysis, TippingPoint]


def signature(function):
    parameters = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    shown = [p for p in parameters if p.name not in ("self", "others") and not p.name.startswith("_")]
    return str(inspect.Signature(shown))


def prose(thing):
    text = inspect.getdoc(thing) or ""
    if inspect.isclass(thing) and text.startswith(f"{thing.__name__}("):  # a dataclass without a docstring
        return ""
    text = re.sub(r"^Args:\n", "", text, flags=re.MULTILINE)
    return re.sub(r"^    (\w+(?:, \w+)*): ", r"- `\1`: ", text, flags=re.MULTILINE).replace("\n        ", "\n  ")


def members(kind):
    """Fields and properties without a docstring in one line, and then a line for each of the others."""
    bare, described = [name for name in getattr(kind, "__dataclass_fields__", ()) if name[0] != "_"], []
    for name, member in vars(kind).items():
        is_property = isinstance(member, property | cached_property)
        if name[0] == "_" or name in bare or not (is_property or inspect.isfunction(member)):
            continue
        if text := " ".join(prose(member).split()):
            described.append(f"- `{name}{'' if is_property else signature(member)}`: {text}")
        else:
            bare.append(name if is_property else name + signature(member))
    return ["Members: " + ", ".join(f"`{name}`" for name in bare) + "."] * bool(bare) + ["\n".join(described)]


def entry(name, thing, built_by_users=True):
    is_error = inspect.isclass(thing) and issubclass(thing, Exception)
    call = f"`{name}{signature(thing)}`" if built_by_users and not is_error else ""
    parts = [f"### {name}", call, prose(thing), *(members(thing) if inspect.isclass(thing) else [])]
    return "\n\n".join(filter(None, parts))


def library_page():
    named = {name: getattr(fu, name) for name in sorted(fu.__all__, key=str.lower) if name != "plot"}
    results = [named.pop(name) for name in ("Fit", "Posterior", "Study")] + RESULTS
    errors = {name: named.pop(name) for name in list(named) if name.endswith(("Error", "Warning"))}
    sections = {
        "Functions": [entry(name, thing) for name, thing in named.items() if not inspect.isclass(thing)],
        "Priors and trials": [entry(name, thing) for name, thing in named.items() if inspect.isclass(thing)],
        "Results": [entry(kind.__name__, kind, built_by_users=False) for kind in results],
        "Figures": [entry(f"plot.{name}", getattr(fu.plot, name)) for name in fu.plot.__all__],
        "Errors": ["\n".join(f"- `{name}`: {prose(kind)}" for name, kind in errors.items())],
    }
    intro = "# Library reference\n\nAfter `import followup as fu`, these are `fu.fit`, `fu.plot.trace` and so on."
    return "\n\n".join([intro, *("\n\n".join([f"## {title}", *parts]) for title, parts in sections.items())]) + "\n"


def flag_row(parameter):
    value = "" if parameter.is_flag else f" {parameter.metavar or 'VALUE'}"
    return f"| `{parameter.opts[0]}{value}` | {parameter.help or ''} |"


def commands_page():
    commands = typer.main.get_command(app).commands
    rows = {name: [flag_row(p) for p in c.params if p.param_type_name == "option"] for name, c in commands.items()}
    users = {row: tuple(name for name in rows if row in rows[name]) for own in rows.values() for row in own}

    def table(names):
        return "\n".join(["| Flag | Meaning |", "| --- | --- |", *(row for row in users if users[row] == names)])

    parts = [
        "# Command reference",
        "A list is written with commas, or by repeating the flag. Results go to standard output. Bad input gives one\n"
        "line on standard error and the exit status 1, or 2 for a mistake in the flags. In JSON, NaN and infinity are "
        "null.",
    ]
    for name, command in commands.items():
        arguments = " ".join(p.metavar or p.name.upper() for p in command.params if p.param_type_name == "argument")
        parts += [f"## {name}", f"`followup {name} {arguments}`", inspect.cleandoc(command.help)]
        parts += [table((name,))] * ((name,) in users.values())
    for names in sorted({names for names in users.values() if len(names) > 1}, key=lambda names: (-len(names), names)):
        parts += [f"## Flags of {', '.join(names)}", table(names)]
    return "\n\n".join(parts) + "\n"


PAGES = {"reference.md": library_page, "commands.md": commands_page}

if __name__ == "__main__":
    for page, write in PAGES.items():
        Path(__file__).with_name(page).write_text(write(), encoding="utf-8")
