"""The options of `read`, checked once."""

from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from followup.errors import DataError, OptionError, check_choice, check_count, listing, suggestion


@dataclass(frozen=True)
class Options:
    """What the caller stated about a file; None or empty leaves it to the reader."""

    sheet: str | None = None
    object: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: int | None = None
    rows: int | None = None
    missing: tuple[Any, ...] = ()
    text: tuple[str, ...] = ()
    value_labels: bool = True

    def __post_init__(self) -> None:
        if self.decimal is not None:
            check_choice("decimal", self.decimal, [".", ","])
        for name in ("header", "rows"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        delimiter = self.delimiter
        if delimiter is not None and not (isinstance(delimiter, str) and delimiter in set(" \t,;|:~^!@#$&*/")):
            raise OptionError(f'delimiter must be one mark, such as "," or ";" or a tab, not {delimiter!r}.')
        if not all(isinstance(marker, str | Real) for marker in self.missing):
            raise OptionError(f'missing must list texts or numbers, such as ["ND", -99], not {self.missing!r}.')
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, TypeError) as error:
                raise OptionError(f'encoding {self.encoding!r} is unknown. Try "utf-8" or "cp1252".') from error

    def stated(self) -> dict[str, Any]:
        """The keyword arguments that would make these options again."""
        changed = {each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in changed.items()}

    def allow_only(self, allowed: list[str], kind: str) -> None:
        """Refuse an option that this kind of file would ignore."""
        if others := [name for name in self.stated() if name not in allowed]:
            raise OptionError(f"{others[0]} does not apply to {kind} files, which take: {listing(allowed, most=20)}.")


def choose(option: str, wanted: Any, names: list[str], likely: list[str] | None = None) -> str:
    """The sheet or object that the caller named, or else the only one that is likely to be the table."""
    if wanted is not None:
        if str(wanted) not in names:
            raise OptionError(f"The file has no table in a {option} named {str(wanted)!r}. {suggestion(wanted, names)}")
        return str(wanted)
    likely = likely or names
    if not likely:
        raise DataError("The file holds no table.")
    if len(likely) > 1:
        raise OptionError(
            f"The file holds several tables: {listing(likely, most=20)}. Choose, as in {option}={likely[0]!r}."
        )
    return likely[0]
