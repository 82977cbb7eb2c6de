"""The options that several commands share, under the same names."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from followup.cli.groups import given, items, pairs
from followup.errors import DataError, OptionError

if TYPE_CHECKING:
    import pandas as pd

Text = str | None
Texts = list[str] | None
Formula = Annotated[str, Argument(metavar="FORMULA", help='Such as "change ~ arm * visit + us(visit | subject)".')]
Seed = Annotated[int | None, Option(metavar="N", help="Fixes the random draws.")]


def flag(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


def switch(name: str, help: str) -> Any:
    return Option(name, help=help)


@dataclass(frozen=True)
class Source:
    """The input file, and how to read and reshape it."""

    file: Annotated[Path, Argument(metavar="FILE", help="CSV, TSV, Excel, Parquet, SAS, Stata, SPSS or R data.")]
    wide: Annotated[Texts, flag("COLUMNS", "Outcome columns to stack, one a visit: Week1,Week4,Week8.")] = None
    visit: Annotated[Text, flag("NAME", "With --wide: the new visit column. Default: the formula's.")] = None
    outcome: Annotated[Text, flag("NAME", "With --wide: the new outcome column. Default: the formula's.")] = None
    times: Annotated[Texts, flag("VALUES", "With --wide: the time or label of each column.")] = None
    subject: Annotated[Text, flag("NAME", "With --wide: a new column of row numbers, if there are no ids.")] = None
    sheet: Annotated[Text, flag("NAME", "The sheet of a workbook.")] = None
    object: Annotated[Text, flag("NAME", "The table in an R file that holds several.")] = None
    encoding: Annotated[Text, flag("NAME", "The file's encoding, such as cp1250.")] = None
    delimiter: Annotated[Text, flag("CHARACTER", "What separates the cells of a text file.")] = None
    decimal: Annotated[Text, flag("CHARACTER", "The decimal mark: . or ,")] = None
    header: Annotated[int | None, flag("ROW", "The row of the column names, counted from 1.")] = None
    rows: Annotated[int | None, flag("N", "Read only this many rows of data.")] = None
    na: Annotated[Texts, flag("MARKS", "Further marks of a missing value, such as -99.")] = None
    text: Annotated[Texts, flag("COLUMNS", "Columns to keep as typed.")] = None
    codes: Annotated[bool, switch("--codes", "Keep the codes of columns that have value labels.")] = False

    def read(self, formula: str | None = None) -> "pd.DataFrame":
        from followup.tables import read, to_long

        if not self.wide and (
            stray := given(visit=self.visit, outcome=self.outcome, times=self.times, subject=self.subject)
        ):
            raise OptionError(f"--{next(iter(stray))} goes with --wide, which names the columns to stack.")
        if "~" in str(self.file)[1:] and formula is not None and "~" not in formula:
            raise OptionError("Give the file first and then the formula.")
        names = _names_in(formula) if formula is not None else {}
        options = given(sheet=self.sheet, object=self.object, encoding=self.encoding, decimal=self.decimal)
        options |= given(header=self.header, rows=self.rows, missing=items(self.na), text=items(self.text))
        delimiter = "\t" if self.delimiter in ("\\t", "tab") else self.delimiter
        table = read(self.file, delimiter=delimiter, value_labels=not self.codes, **options)
        if not self.wide:
            _refuse_wide(table, names)
            return table
        names |= given(visit=self.visit, outcome=self.outcome, subject=self.subject)
        return to_long(table, items(self.wide), **names, **given(times=_numbers_if_all(items(self.times))))


def _names_in(text: str) -> dict[str, Any]:
    from followup.design import parse_formula

    formula = parse_formula(text)
    return given(outcome=formula.outcome.variables[0], visit=formula.covariance and formula.covariance.visit)


def _refuse_wide(table: "pd.DataFrame", names: dict[str, str]) -> None:
    """The formula's outcome or visit is no column, but columns such as Week1 and Week4 are named after it."""
    absent = [name for name in names.values() if name not in table.columns]
    for name in absent:
        numbered = [
            str(each) for each in table.columns if re.fullmatch(rf"{re.escape(name)}[\W_]*\d+", str(each), re.I)
        ]
        if len(numbered) > 1:
            raise DataError(
                f"The data have no column {name!r}. If there is a column for each visit, stack them with "
                f"--wide {shlex.quote(','.join(numbered))}"
            )


def _numbers_if_all(texts: list[str]) -> list[Any]:
    try:
        return [int(text) if text.lstrip("-").isdigit() else float(text) for text in texts]
    except ValueError:
        return texts


@dataclass(frozen=True)
class ModelOptions:
    """Which rows and which covariance: alike for fit, sample and impute."""

    missing: Annotated[Text, flag("RULE", "available (default): every observed outcome; complete: whole subjects.")] = (
        None
    )
    weights: Annotated[Text, flag("COLUMN", "Weights of the observations.")] = None
    visit_order: Annotated[Texts, flag("VISITS", "The visits from first to last.")] = None
    structure: Annotated[Text, flag("NAME", "A covariance structure in place of the formula's.")] = None
    fallback: Annotated[Texts, flag("NAMES", "Structures to try in turn if the first fails: toeph,ar1,cs.")] = None

    @property
    def keywords(self) -> dict[str, Any]:
        lists = given(visit_order=items(self.visit_order), fallback=items(self.fallback))
        return given(missing=self.missing, weights=self.weights, structure=self.structure) | lists


def fixed_values(at: Texts) -> dict[str, list[str]] | None:
    """The library's `at` from --at."""
    return {name: items([values]) for name, values in pairs("--at", at).items()} or None


@dataclass(frozen=True)
class Effects:
    """Which least-squares means and contrasts to show."""

    means: Annotated[Texts, flag("VARIABLE", "Show the least-squares means of its levels.")] = None
    contrasts: Annotated[Texts, flag("VARIABLE", "Show each of its levels minus the reference.")] = None
    by: Annotated[Texts, flag("VARIABLE", "Means and contrasts within each of its levels, such as the visit.")] = None
    reference: Annotated[Text, flag("LEVEL", "The level that contrasts subtract. Default: the first.")] = None
    pairwise: Annotated[bool, switch("--pairwise", "Contrast every pair of levels.")] = False
    mean_weights: Annotated[Text, flag("KIND", "equal (default), proportional or counterfactual.")] = None
    at: Annotated[Texts, flag("NAME=VALUES", "Fix a variable for means and contrasts: baseline=20.")] = None

    def __post_init__(self) -> None:
        if not self.contrasts and (self.reference is not None or self.pairwise):
            raise OptionError("--reference and --pairwise go with --contrasts VARIABLE.")
        if not (self.means or self.contrasts) and (self.by or self.at or self.mean_weights):
            raise OptionError("--by, --at and --mean-weights go with --means VARIABLE or --contrasts VARIABLE.")

    def tables(self, result: Any, shared: dict[str, Any], of_contrasts: dict[str, Any]) -> dict[str, "pd.DataFrame"]:
        options = given(by=items(self.by), weights=self.mean_weights, at=fixed_values(self.at)) | shared
        tables = {}
        if self.means:
            tables["means"] = result.means(items(self.means), **options)
        if self.contrasts:
            options |= of_contrasts | given(reference=self.reference, pairwise=self.pairwise)
            tables["contrasts"] = result.contrasts(items(self.contrasts), **options)
        return tables

    def notes(self, result: Any) -> list[str]:
        from followup.present.focus import coding_notes

        return [note for name in items(self.contrasts or self.means) for note in coding_notes(result.design, name)]

    def focus(self, **testing: Any) -> dict[str, Any]:
        """What a reading or report should lead with: the very contrasts of the table, so by nothing without --by."""
        arm = items(self.contrasts or self.means)
        if len(arm) != 1:
            return {}
        options = given(reference=self.reference, weights=self.mean_weights, at=fixed_values(self.at))
        return (
            {"arm": arm[0], "by": items(self.by), "pairwise": self.pairwise}
            | options
            | (testing if self.contrasts else {})
        )
