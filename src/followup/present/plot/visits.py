"""Figures of subjects over their visits: profiles, patterns of missed visits, and dropout."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from followup.design import Inputs
from followup.design.factors import Factor
from followup.design.inputs import check_one_level_a_subject
from followup.design.layout import has_own_times
from followup.design.patterns import sort_into_patterns
from followup.errors import DataError
from followup.linalg import Array
from followup.present.numbers import count
from followup.present.plot import marks, text
from followup.present.plot.sheet import Chart, Sheet
from followup.present.plot.sources import Source
from followup.present.plot.style import GREY, INK, series_style, styled
from followup.present.wording import Labels, Units

MAX_PROFILES = 60  # in a panel
MAX_PATTERNS = 20
CELLS = {"Observed": "#0B4F7C", "Missed, seen again later": "#E69F00", "Missed, never seen again": "#F0F0F0"}
Order = Sequence[Any] | None


@dataclass(frozen=True, eq=False)
class Course:
    """The outcome of each row, with its subject, visit and arm."""

    data: Source
    inputs: Inputs
    y: Array  # (rows,)
    visit: Factor  # (rows,) without the levels that no row has
    arms: tuple[Any, ...]
    arm: Array  # (subjects,) positions in arms; -1 where it is missing, or the subject has no row
    visit_name: str
    visit_labels: list[str]

    @classmethod
    def read(cls, data: Source, visit: Any, subject: Any, by: Any, visit_order: Order) -> "Course":
        y, inputs = data.numbers(data.outcome), data.schedule(visit, subject, visit_order)
        groups = data.groups(by, len(y))
        arm = check_one_level_a_subject(by, groups, inputs.subject, inputs.subjects)
        visits = inputs.visit.with_levels(inputs.visit.used_levels())
        name = str(inputs.formula.covariance and inputs.formula.covariance.visit)
        labels = [] if _is_unscheduled(inputs) else [data.words.level(name, level) for level in visits.levels]
        return cls(data, inputs, y, visits, groups.levels, arm, name, labels)

    @property
    def outcome_name(self) -> str:
        return self.data.words.name(self.data.outcome)

    @property
    def visit_title(self) -> str:
        return self.data.words.axis(self.visit_name)

    def attendance(self) -> tuple[Array, str]:
        """(subjects, visits): who has an outcome when. A visit with no row is a missed one."""
        if _is_unscheduled(self.inputs):
            raise DataError(
                f"Subjects share no schedule: {self.visit_title} has {len(self.visit.levels):,} values. "
                "Group the times into visits to see which were missed."
            )
        if (self.arm < 0).all():
            raise DataError("There is nothing to draw: no row has both a subject and a value of by.")
        placed = (self.inputs.subject >= 0) & (self.visit.codes >= 0)
        rows = np.flatnonzero(placed & ~np.isnan(self.y))
        if not len(rows):
            raise DataError("There is nothing to draw: no row has a subject, a visit and an outcome.")
        seen = np.zeros((len(self.arm), len(self.visit.levels)), dtype=bool)
        seen[self.inputs.subject[rows], self.visit.codes[rows]] = True
        lost = int((~placed).sum())
        return seen, f"Not counted: {count(lost, 'row')} with no subject or no visit." if lost else ""


def _is_unscheduled(inputs: Inputs) -> bool:
    return marks.are_numbers(inputs.visit.levels) and has_own_times(inputs)


def _still_there(seen: Array) -> Array:
    """Whether the subject has an outcome at this visit or a later one."""
    return np.logical_or.accumulate(seen[:, ::-1], axis=1)[:, ::-1]


@styled
def profiles(
    source: Any,
    outcome: str | None = None,
    *,
    visit: str | None = None,
    subject: str | None = None,
    by: str | None = None,
    visit_order: Order = None,
    labels: Labels = None,
    units: Units = None,
) -> Chart:
    """Each subject's outcomes over time, and the mean of those observed, with a panel for each level of `by`.

    `source` is a long table, or a fit or posterior, which knows its outcome, visit and subject.
    """
    course = Course.read(Source.of(source, outcome, labels, units), visit, subject, by, visit_order)
    who, y = course.inputs.subject, course.y
    arm = Factor(np.where(who < 0, -1, course.arm[who]), course.arms)
    rows, left_out = course.data.usable(y, arm, course.visit)
    sheet = Sheet(len(course.arms))
    own_times = _is_unscheduled(course.inputs)
    for code, axes in enumerate(sheet.panels):
        visits = course.visit.levels
        places = np.array(visits, dtype=float) if own_times else marks.visit_axis(axes, visits, course.visit_labels)
        own = rows[arm.codes[rows] == code]
        subjects = np.unique(who[own])
        shown = own[np.isin(who[own], subjects[marks.some_of(len(subjects), MAX_PROFILES)])]
        shown = shown[np.lexsort((course.visit.codes[shown], who[shown]))]
        points = np.column_stack([places[course.visit.codes[shown]], y[shown]])
        lines = np.split(points, np.flatnonzero(np.diff(who[shown])) + 1)
        axes.add_collection(LineCollection(lines, colors=GREY, linewidths=0.5, alpha=0.45))
        if alone := [line[0] for line in lines if len(line) == 1]:
            axes.plot(*np.transpose(alone), ".", color=GREY, markersize=2.5)
        slot = course.visit.codes[own]
        times = places[slot]
        means = marks.means_of(marks.equal_bins(times) if own_times and len(own) else slot, times, y[own])
        style = series_style(0, linewidth=2, markersize=5 if len(means[0]) <= 12 else 2.5)
        (mean,) = axes.plot(*means, **style, gid="means")
        if by is not None:
            axes.set_title(text.with_size(course.data.words.heading(by, course.arms[code]), len(subjects)))
        if len(subjects) > MAX_PROFILES:
            sheet.note(
                f"A panel draws at most {MAX_PROFILES} subjects, chosen at random. Its means are of all subjects."
            )
    name = "Observed mean, in bins of time" if own_times else "Observed mean"
    sheet.legend([Line2D([], [], color=GREY, linewidth=0.6), mean], ["One subject", name])
    sheet.share("xy")
    sheet.name_axes(course.visit_title, course.data.words.axis(course.data.outcome))
    sheet.note(left_out)
    return sheet.finish(
        f"Each subject's {course.outcome_name} over {course.visit_title}. The means are of the outcomes that were "
        "observed, so they take no account of who dropped out."
    )


@styled
def missing_patterns(
    source: Any,
    outcome: str | None = None,
    *,
    visit: str | None = None,
    subject: str | None = None,
    visit_order: Order = None,
    labels: Labels = None,
    units: Units = None,
) -> Chart:
    """The commonest patterns of observed and missed visits, with the number of subjects who have each.

    `source` is a long table, or a fit or posterior: subjects whom its model left out are counted too.
    """
    course = Course.read(Source.of(source, outcome, labels, units), visit, subject, None, visit_order)
    seen, lost = course.attendance()
    seen = seen[course.arm >= 0]
    order, bounds = sort_into_patterns(seen)
    counts = np.diff(bounds)
    common = np.argsort(-counts, kind="stable")[:MAX_PATTERNS]
    patterns = seen[order[bounds[common]]]
    sheet = Sheet(height=max(0.7, len(common) * (0.26 if len(common) <= 10 else 0.18)))
    axes, visits = sheet.axes, course.visit.levels
    kinds = np.where(patterns, 0, np.where(_still_there(patterns), 1, 2))
    corners = np.arange(len(visits) + 1) - 0.5, np.arange(len(common) + 1) - 0.5
    colours = ListedColormap(list(CELLS.values()))
    axes.pcolormesh(
        *corners, kinds, cmap=colours, vmin=0, vmax=2, edgecolors="white", linewidth=min(1.5, 30 / len(visits))
    )
    axes.set_xticks(range(len(visits)), course.visit_labels)
    axes.set_yticks(range(len(common)), [f"{n:,} ({_share(n, len(seen))})" for n in counts[common]])
    axes.invert_yaxis()
    axes.tick_params(length=0, pad=6)
    axes.spines[:].set_visible(False)
    sheet.legend([Patch(facecolor=colour, edgecolor=INK, linewidth=0.4) for colour in CELLS.values()], list(CELLS))
    sheet.name_axes(course.visit_title, "Subjects")
    if rare := len(counts) - len(common):
        others = len(seen) - counts[common].sum()
        sheet.note(f"Not drawn: {count(rare, 'rarer pattern')}, with {others:,} of {len(seen):,} subjects.")
    sheet.note(lost)
    return sheet.finish(
        f"Patterns of observed and missing values of {course.outcome_name} among {count(len(seen), 'subject')}, "
        "the commonest first."
    )


def _share(part: int, total: int) -> str:
    return "<0.1%" if 1000 * part < total else f"{part / total:.1%}"


@styled
def dropout(
    source: Any,
    outcome: str | None = None,
    *,
    visit: str | None = None,
    subject: str | None = None,
    by: str | None = None,
    visit_order: Order = None,
    labels: Labels = None,
    units: Units = None,
) -> Chart:
    """The share of subjects with no outcome at a visit or any later one, with a line for each level of `by`.

    `source` is a long table, or a fit or posterior: subjects whom its model left out are counted too.
    """
    course = Course.read(Source.of(source, outcome, labels, units), visit, subject, by, visit_order)
    seen, lost = course.attendance()
    gone, sheet = ~_still_there(seen), Sheet(height=2.5)
    axes, handles, names = sheet.axes, [], []
    places = marks.visit_axis(axes, course.visit.levels, course.visit_labels)
    for code, arm in enumerate(course.arms):
        if len(own := gone[course.arm == code]):
            size = 5 if len(places) <= 12 else 3.5
            handles += axes.plot(places, 100 * own.mean(axis=0), **series_style(code), markersize=size, clip_on=False)
            names.append(text.with_size(course.data.words.level(by, arm), len(own)))
    axes.set_ylim(0, min(100, max(5, axes.get_ylim()[1])))
    if by is not None:
        sheet.legend(handles, names, course.data.words.name(by))
    sheet.name_axes(course.visit_title, "Dropped out (%)")
    listed = np.bincount(course.inputs.subject + 1, minlength=len(course.arm) + 1)[1:] > 0
    if unplaced := int((listed & (course.arm < 0)).sum()):
        sheet.note(f"Not counted: {count(unplaced, 'subject')} with no {by}.")
    sheet.note(lost)
    return sheet.finish(
        f"Dropout: the share of {count(int((course.arm >= 0).sum()), 'subject')} with no "
        f"recorded value of {course.outcome_name} at that visit or any later one."
    )
