"""The readings of a simulation study, and of one model fitted to many outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from followup.errors import listing
from followup.present import numbers
from followup.present.readings.explanation import GUIDE, NOTES, Reading, under
from followup.present.wording import Wording

if TYPE_CHECKING:
    from followup.simulation import Study

MOST_SENTENCES = 40


@dataclass(frozen=True)
class StudyReader:
    study: "Study"

    @property
    def notes(self) -> list[str]:
        return list(self.study.notes)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.study.summary()

    @cached_property
    def leading(self) -> pd.DataFrame:
        """The rows of the last visit, where the estimands are by visit."""
        times = [name for name in self.study.labels if name in self.study.trials[0].visit_columns]
        return self.summary[self.summary[times[0]] == self.summary[times[0]].iloc[-1]] if times else self.summary

    def sentences(self, rows: pd.DataFrame) -> list[str]:
        said = [self._say(row) for row in rows.head(MOST_SENTENCES).to_dict("records")]
        return said + [f"The other {len(rows) - len(said):,} rows are in the summary."] * (len(rows) > len(said))

    def _say(self, row: Mapping[Any, Any]) -> str:
        what = _row_name(self.study.labels, [row[name] for name in self.study.labels]) or "the estimate"
        truth = "" if np.isnan(row["truth"]) else f" (true value {numbers.short(row['truth'])})"
        start = f"With {row['subjects']:,} subjects in all, for {what}{truth}"
        if not row["replicates"]:
            return f"{start}, every replicate failed."
        parts = []
        if not np.isnan(row["power"]):
            parts.append(f"{self._rate_name(row['truth'], row['empirical_se'])} is {_share(row, 'power')}")
        if not np.isnan(row["bias"]):
            parts.append("the bias is {} (MCSE {})".format(*with_error(row, "bias")))
        if not np.isnan(row["coverage"]):
            parts.append(f"the coverage of its intervals is {_share(row, 'coverage')}")
        failed = f" This leaves out {numbers.count(row['failed'], 'failed replicate')}." if row["failed"] else ""
        return f"{start}, {numbers.joined(parts or ['the mean is ' + numbers.short(row['estimate'])])}.{failed}"

    def _rate_name(self, truth: float, spread: float) -> str:
        rule = self.study.rule
        beyond = truth - rule.margin
        if np.isnan(beyond) or self.study.success != str(rule):
            return "the share of successes"
        if abs(beyond) <= 1e-9 * np.nanmax(np.abs([truth, rule.margin, spread])):  # the truth carries rounding error
            return "the type I error"
        wrong_side = {"less": beyond > 0, "greater": beyond < 0}.get(rule.alternative, False)
        return "the rate of false successes" if wrong_side else "the power"

    def guide(self) -> list[str]:
        return [
            f"What counts as a success: {self.study.success}.",
            "MCSE is the Monte Carlo standard error: about 19 runs in 20 come within two of them of the value that "
            "endless replicates would give.",
            "These figures hold for trials like the simulated ones. Other means, covariances or dropout change them.",
        ]

    def readings(self) -> list[Reading]:
        rows = self.summary if len(self.summary) <= MOST_SENTENCES else self.leading
        said = under("Simulated trials", self.sentences(rows))
        return [*said, *under(NOTES, self.notes), *under(GUIDE, self.guide())]


def _row_name(labels: Sequence[str], values: Sequence[Any]) -> str:
    """As in "active - placebo at Week 12"."""
    parts = [
        str(x) if name in ("contrast", "term") else Wording().visit(name, x)
        for name, x in zip(labels, values, strict=True)
    ]
    return " at ".join(filter(None, ["".join(parts[:1]), numbers.joined(parts[1:])]))


def _share(row: Mapping[Any, Any], name: str) -> str:
    if row[name] in (0, 1):  # the usual error is then zero, which would promise too much
        return f"{row[name]:.0%} ({'all' if row[name] else 'none'} of {row['replicates']:,} replicates)"
    return "{}% (MCSE {})".format(*with_error(row, name))


def with_error(row: Mapping[Any, Any], name: str) -> list[str]:
    """A measure and its Monte Carlo error, with shares in percent."""
    value, error = row[name], row[f"{name}_mcse"]
    if name in ("power", "coverage"):
        return numbers.rounded([100 * value, 100 * error], 1.0 if not 0 < error < 1e-3 else 0.1)
    return numbers.rounded([value, error], 3 * error)


@dataclass(frozen=True)
class ManyReader:
    """For the table of `fit_many`. One minus `level` is the false-discovery rate to read it at."""

    table: pd.DataFrame
    level: float

    @property
    def labels(self) -> list[str]:
        first = next(name for name in self.table.columns if name in ("estimate", "df_num"))
        return list(self.table.columns[1 : list(self.table.columns).index(first)])

    @property
    def notes(self) -> list[str]:
        return list(self.table.attrs.get("notes", ()))

    @property
    def rate(self) -> float:
        return round(1 - self.level, 12)

    @cached_property
    def groups(self) -> list[tuple[str, pd.DataFrame]]:
        """The rows of each term or contrast, with the smallest p-value first."""
        return [
            (
                _row_name(self.labels, key),
                rows.sort_values("p_value"),
            )
            for key, rows in self.table.groupby(self.labels, sort=False, dropna=False, observed=True)
        ]

    def sentences(self) -> list[str]:
        said = []
        for name, rows in self.groups[:MOST_SENTENCES]:
            found, tested = rows["outcome"][rows["q_value"] <= self.rate], int(rows["p_value"].count())
            which = f": {listing(found, most=5)}" if len(found) else ""
            lacking = f" There is no result for {len(rows) - tested:,} more." if tested < len(rows) else ""
            said.append(
                f"For {name}, {len(found):,} of {numbers.count(tested, 'outcome')} {'is' if len(found) == 1 else 'are'}"
                f" found at a false-discovery rate of {numbers.percent(self.rate)}{which}.{lacking}"
            )
        rest = len(self.groups) - len(said)
        return said + [f"The other {rest:,} terms or contrasts are in the table."] * bool(rest)

    def guide(self) -> list[str]:
        return [
            f"Among the rows found at a false-discovery rate of {numbers.percent(self.rate)}, that share at most is "
            "expected to be false. It is not the chance that one given row is false.",
            "Intervals are confidence intervals for one row at a time. Estimates that were picked for their small "
            "p-values tend to be too far from zero.",
        ]

    def readings(self) -> list[Reading]:
        return [*under("Outcomes", self.sentences()), *under(NOTES, self.notes), *under(GUIDE, self.guide())]
