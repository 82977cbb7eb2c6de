"""The data sets of a jackknife or a stratified bootstrap, as counts of each subject."""

from dataclasses import dataclass, replace

import numpy as np

from followup.design import Design, Patterns
from followup.design.factors import spelling
from followup.design.patterns import sort_into_patterns
from followup.dropout.trial import Trial
from followup.linalg import Array


@dataclass(frozen=True, eq=False)
class Resamples:
    """Data set 0 is the trial itself. In the jackknife, data set b lacks subject b - 1."""

    n_subjects: int
    drawn: Array | None = None  # (size, n) counts of a bootstrap

    @property
    def name(self) -> str:
        return "jackknife" if self.drawn is None else "bootstrap"

    @property
    def size(self) -> int:
        return self.n_subjects + 1 if self.drawn is None else len(self.drawn)

    def counts(self, part: slice) -> Array:
        """(B, n)"""
        if self.drawn is not None:
            return self.drawn[part]
        return (np.arange(self.size)[part, None] != np.arange(1, self.size)).astype(np.int8)

    def members(self, index: int, kept: Array | None = None) -> Array:
        """The subjects of one data set, with repeats; with `kept`, those among them, numbered among them."""
        counts = self.counts(slice(index, index + 1))[0]
        counts = counts if kept is None else counts[kept]
        return np.repeat(np.arange(len(counts)), counts)

    def describe(self, index: int, trial: Trial) -> str:
        if self.drawn is None:
            return f"In the jackknife, without subject {spelling(trial.subjects[index - 1])}"
        return f"In bootstrap sample {index}"

    def deviations(self, estimates: Array) -> Array:
        """Rows whose cross-product is the covariance of the estimates: (size, m) to (size - 1, m)."""
        B = self.size - 1
        return (estimates[1:] - estimates[1:].mean(axis=0)) * np.sqrt(
            (B - 1) / B if self.drawn is None else 1 / (B - 1)
        )


def bootstrap(strata: list[Array], size: int, seed: int) -> Resamples:
    """Draw subjects with replacement, keeping the number in each combination of the strata."""
    order, bounds = sort_into_patterns(*strata)
    n, lengths = len(order), np.diff(bounds)
    first, length = np.repeat(bounds[:-1], lengths), np.repeat(lengths, lengths)
    rng = np.random.default_rng(seed)
    drawn = np.ones((size + 1, n), dtype=np.int8)
    for counts in drawn[1:]:
        counts[:] = np.bincount(order[first + rng.integers(length)], minlength=n)
    return Resamples(n, drawn)


def take_subjects(design: Design, subjects: Array) -> Design:
    """The design of these subjects, who may repeat. Terms keep their coding, so a lost level is an aliased column."""
    layout = design.layout
    observed = layout.observed[subjects]
    rows = layout.to_grid(np.arange(len(layout.rows)))[subjects][observed]
    taken = replace(
        layout,
        subjects=layout.subjects.take(subjects),
        group=layout.group[subjects],
        observed=observed,
        rows=layout.rows[rows],
        cells=np.flatnonzero(observed),
    )
    columns = {name: column[rows] for name, column in design.columns.items()}
    return replace(design, layout=taken, columns=columns, values=design.values[subjects])


def with_patterns(design: Design, patterns: Patterns) -> Design:
    """A copy with these patterns in place of its own: the likelihood reads the data through them alone."""
    changed = replace(design)
    changed.__dict__["patterns"] = patterns
    return changed
