"""The true values of means, contrasts and coefficients in a simulated trial."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from followup.design import Formula, read_inputs
from followup.design.design import compute_outcome
from followup.likelihood.model import build_model
from followup.linalg import Array
from followup.simulation.questions import Key, Question, Targets, spelled
from followup.simulation.source import Source, Subjects

ROUNDING = 1e-11
MOST_COPIES, MOST_ROWS = 40, 400_000  # in a population whose arms are repeated to match an unequal allocation


@dataclass(frozen=True, eq=False)
class Truth:
    targets: Targets
    values: Array  # NaN if the formula's outcome is not on the scale of the trial's means
    variables: frozenset[str]  # the columns of the model

    def of_rows(self, labels: Sequence[str], keys: Sequence[Key]) -> Array:
        """The values for another table's rows. One that is split by a further variable estimates something else."""
        if not set(self.targets.labels) <= set(labels) or self.variables & (set(labels) - set(self.targets.labels)):
            return np.full(len(keys), np.nan)
        known = dict(zip(map(spelled, self.targets.keys), self.values, strict=True))
        columns = [labels.index(name) for name in self.targets.labels]
        return np.array([known.get(spelled(tuple(key[index] for index in columns)), np.nan) for key in keys])


def find_truth(sources: Sequence[Source], formula: Formula, question: Question, structure: str | None) -> Truth:
    """Of trials that differ only in size. A truth that changes with their allocations counts as unknown."""
    population = sources[0].population({*formula.predictors, *formula.outcome.variables})
    first, *others = (
        _truth_in(sources[0], _repeated(population, copies), formula, question, structure)
        for copies in dict.fromkeys(_copies(population, source.sizes) for source in sources)
    )
    agreed = np.all([np.isclose(other.values, first.values, rtol=1e-8, atol=0) for other in others], axis=0)
    return replace(first, values=np.where(agreed, first.values, np.nan))


def _copies(population: Subjects, sizes: Array) -> tuple[int, ...]:
    """How often to repeat each arm, so that its share comes nearest to that in `sizes`."""
    present, wanted = np.bincount(population.arm), sizes / sizes.sum()
    most = np.clip(MOST_ROWS * len(sizes) // population.expected.size, 1, MOST_COPIES)
    ratio = wanted / present
    copies = np.maximum(1, np.rint(np.arange(1, most + 1)[:, None] * ratio / ratio.sum())).astype(int)
    miss = np.abs(copies * present / (copies @ present)[:, None] - wanted).max(axis=1)
    return tuple(copies[np.argmin(miss.round(12))].tolist())


def _repeated(population: Subjects, copies: Sequence[int]) -> Subjects:
    return population.take(np.repeat(np.arange(len(population.arm)), np.array(copies)[population.arm]))


def _truth_in(source: Source, subjects: Subjects, formula: Formula, question: Question, structure: str | None) -> Truth:
    """Least squares on the expected outcomes of these subjects."""
    outcome = source.names[1]
    noise = 1e-2 * source.errors(np.random.default_rng(0), subjects)  # a design refuses an outcome without any

    def with_noise(sign: int) -> Array:
        return source.to_outcome(subjects.expected + sign * noise).ravel()

    table = source.frame(subjects.columns | {outcome: with_noise(1)})
    design = build_model(read_inputs(formula, table), structure=structure).design
    targets = Targets.of(question, design)
    rows, used = targets.rows, design.layout.rows
    below, mean, above = (
        compute_outcome(formula, {**design.columns, outcome: with_noise(sign)[used]}, used) for sign in (-1, 0, 1)
    )
    values = np.full(len(rows.L), np.nan)
    size = np.abs(above).max()
    if np.abs(above + below - 2 * mean).max() <= 1e-13 * size:  # only a linear function carries means over
        X = design.X.reshape(-1, len(design.terms))[design.layout.cells]
        to_beta = design.basis.transform[:-1, :-1]  # X @ to_beta is orthonormal
        values = np.where(rows.estimable, rows.L @ to_beta @ (mean @ (X @ to_beta)), np.nan)
        # Rounding must not make a true zero look like an effect.
        reach = np.linalg.norm(rows.L @ to_beta, axis=1) * np.linalg.norm(above)
        values = np.array(
            [0.0 if abs(v) < ROUNDING * r else float(f"{v:.11g}") for v, r in zip(values, reach, strict=True)]
        )
    return Truth(targets, values, frozenset(design.columns))
