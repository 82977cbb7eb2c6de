"""Means and contrasts with their intervals, over time."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from followup.design.estimands import Names
from followup.design.schedule import time_variables
from followup.errors import OptionError, as_list
from followup.present.comparison import qualifier
from followup.present.focus import pick_time
from followup.present.plot import estimates, marks
from followup.present.plot.series import Effects, draw_effects
from followup.present.plot.sheet import Chart
from followup.present.plot.sources import design_of
from followup.present.plot.style import styled
from followup.present.plot.words import Words
from followup.present.wording import Labels, Units


class Request:
    """Which variables of a fit, a posterior or an analysis of imputations make the series, x axis and panels."""

    def __init__(self, result: Any, variable: Names | None, by: Names | None, labels: Labels, units: Units) -> None:
        self.result = result
        self.at: dict[Any, Any] = {}
        if hasattr(result, "analyzer"):
            if result.kind == "function":
                raise OptionError("An analysis function chooses its own estimates. Draw them with plot.strategies.")
            time, inputs = result.analyzer.time, result.imputed.inputs
            self.time, self.in_order = result.imputed.visit if result.kind == "ancova" else time and time[0], True
            variable, self.outcome = variable or result.imputed.arm, result.results[0].design.formula.outcome.name
            if result.kind == "ancova":  # its tables always hold each visit, last
                by = [*(name for name in as_list(by or []) if name != self.time), self.time]
        else:
            design = design_of(result, "This figure")
            named, inputs = [*as_list(variable), *as_list(by)], design.inputs
            self.time, self.in_order = pick_time(time_variables(design), named), design.layout.order_known
            self.outcome = design.formula.outcome.name
            is_visit = design.formula.covariance is not None and self.time == design.formula.covariance.visit
            if design.layout.own_times and is_visit and (by is None or self.time in named):
                self.at = {self.time: result.model.schedule()[0]}
        if not variable:
            raise OptionError('Name the variable whose levels to compare, such as "arm".')
        self.focal = as_list(variable)
        self.by = as_list(by) if by is not None else [self.time] if self.time and self.time not in self.focal else []
        self.words = Words.of_model(inputs, labels, units)

    def options(self, given: dict[str, Any]) -> dict[str, Any]:
        """Where subjects have their own times, the means are taken at even steps, unless `at` names others."""
        stated = given.get("at") or {}
        return given | {"at": self.at | stated} if self.at and isinstance(stated, dict) else given

    def effects(self, table: pd.DataFrame, names: Sequence[str | None], series: Sequence[int]) -> Effects:
        """`names` are the variables of the table's leading columns, None for contrasts; `series` are positions there.

        Labels are read by position, because one that is named like a result column has been renamed.
        """
        words, rows = self.words, list(table.iloc[:, : len(names)].itertuples(index=False, name=None))
        labels = [
            ", ".join(
                words.level(names[at], row[at]) if names[at] else words.contrast(self.focal[0], row[at])
                for at in series
            )
            for row in rows
        ]
        title = ", ".join(words.name(name) for at in series for name in ([names[at]] if names[at] else self.focal))
        values = estimates.numbers(self.result, table)
        others = sorted(set(range(len(names))) - set(series), key=lambda at: (names[at] != self.time, at))
        if not others:
            return Effects(values, labels, title, None)
        across, x = names[others[0]], [row[others[0]] for row in rows]
        panels = [", ".join(words.heading(names[at], row[at]) for at in others[1:]) for row in rows]
        joined = marks.are_numbers(x) or (across == self.time and self.in_order)
        return Effects(
            values, labels, title, x, [words.level(across, v) for v in x], words.axis(across), joined, panels
        )


@styled
def means(
    result: Any,
    variable: Names | None = None,
    *,
    by: Names | None = None,
    level: float = 0.95,
    labels: Labels = None,
    units: Units = None,
    **options: Any,
) -> Chart:
    """Least-squares means with their intervals: a line for each level of `variable`, over the visits.

    `result` is a fit, a posterior or an analysis of imputations. Of the variables in `by`, the visit or else the
    first goes on the x axis and the others make panels; `by=[]` averages over the visits. Other options, such as
    `at` and `weights`, go to the result's `means`.
    """
    asked = Request(result, variable, by, labels, units)
    table = result.means(asked.focal, by=asked.by, level=level, **asked.options(options))
    series = [at for at, name in enumerate(asked.focal) if name != asked.time]
    series = series or ([len(asked.focal)] if asked.by else [])  # the visit always goes on the x axis
    effects, interval = asked.effects(table, asked.focal + asked.by, series), estimates.interval_name(result, level)
    sheet = draw_effects(effects, f"Mean {asked.words.axis(asked.outcome)}", interval, zero=False)
    estimates.note_convergence(sheet, result)
    split = " and ".join(map(asked.words.name, asked.focal + asked.by))
    return sheet.finish(f"Least-squares means of {asked.words.name(asked.outcome)} by {split}, with {interval}s.")


@styled
def contrasts(
    result: Any,
    variable: Names | None = None,
    *,
    by: Names | None = None,
    level: float = 0.95,
    labels: Labels = None,
    units: Units = None,
    **options: Any,
) -> Chart:
    """Differences between the levels of `variable` with their intervals, over the visits. `by` is as in `means`.

    Other options, such as `reference`, `pairwise` and `adjust`, go to the result's `contrasts`.
    """
    asked = Request(result, variable, by, labels, units)
    table = result.contrasts(asked.focal, by=asked.by, level=level, **asked.options(options))
    interval = qualifier(options) + estimates.interval_name(result, level)
    outcome = asked.words.axis(asked.outcome)
    if options.get("standardize"):
        outcome = f"{asked.words.name(asked.outcome)} (standard deviations)"
    effects = asked.effects(table, [None, *asked.by], [0])
    sheet = draw_effects(effects, f"Difference in {outcome}", interval, zero=True)
    estimates.note_convergence(sheet, result)
    return sheet.finish(f"Differences in mean {outcome} between levels of {effects.series_title}, with {interval}s.")
