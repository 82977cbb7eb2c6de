"""Let commands share groups of options, each declared once as a dataclass."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from followup.errors import OptionError


def flatten(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and hand the command the dataclass."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if isinstance(parameter.annotation, type) and dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            flat += inspect.signature(parameter.annotation).parameters.values()
        else:
            flat.append(parameter)

    @wraps(command)
    def run(**values: Any) -> None:
        grouped = {
            name: group(**{field.name: values.pop(field.name) for field in dataclasses.fields(group)})
            for name, group in groups.items()
        }
        command(**grouped, **values)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def items(values: Iterable[str] | None) -> list[str]:
    """A list from one flag with commas, or from a flag that is repeated; repeated values may hold commas."""
    given = list(values or ())
    return [item.strip() for item in given[0].split(",") if item.strip()] if len(given) == 1 else given


def pairs(flag: str, values: Iterable[str] | None, split: Callable[..., Any] = str.partition) -> dict[str, str]:
    """A mapping from a repeated NAME=VALUE flag."""
    result = {}
    for text in values or ():
        name, equals, value = (part.strip() for part in split(text, "="))
        if not (name and equals):
            raise OptionError(f"{flag} takes NAME=VALUE, not {text!r}.")
        if name in result:
            raise OptionError(f"{flag} names {name!r} twice. Give it once.")
        result[name] = value
    return result


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, so that the library's defaults hold for the rest."""
    return {name: value for name, value in options.items() if value is not None and value != []}
