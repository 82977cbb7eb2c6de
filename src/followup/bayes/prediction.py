"""Predictive draws: outcomes of new subjects, and of the visits that observed subjects missed."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from followup.bayes.new_rows import missed_visits, read_panel
from followup.bayes.panel import Law, Panel, fitted_panel, patterns_of, squared_length, whiten
from followup.bayes.pointwise import MAX_VALUES
from followup.bayes.summaries import in_blocks, locate, warn, with_notes
from followup.display import as_html, as_text
from followup.errors import LimitError, OptionError, check_count, check_level
from followup.linalg import Array, one_blas_thread, read_only
from followup.tables import as_frame

if TYPE_CHECKING:
    from followup.bayes.posterior import Posterior


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """Predictive draws of the outcome, on the scale of the formula's left side."""

    outcome: str
    rows: pd.DataFrame  # what each prediction is for
    draws: Array  # (chain, draw, row); NaN where a row lacks something that the model needs
    notes: tuple[str, ...]

    def summary(self, *, level: float = 0.95) -> pd.DataFrame:
        """The rows, each with the mean, sd, median and central interval (lower, upper) of its draws."""
        check_level(level)
        chains, length, count = self.draws.shape
        columns = in_blocks(count, chains * length, lambda part: locate(np.moveaxis(self.draws, 2, 0)[part], level))
        labels = self.rows.copy()
        for name in [name for name in columns if name in labels.columns]:
            spare = f"{name}_"
            while spare in labels.columns:
                spare += "_"
            labels = labels.rename(columns={name: spare})
        return with_notes(labels.assign(**columns), self.notes)

    @property
    def facts(self) -> list[tuple[str, str]]:
        chains, length, count = self.draws.shape
        return [("Predictions", f"{self.outcome} in {count:,} rows"), ("Draws", f"{chains} x {length:,}")]

    def __repr__(self) -> str:
        return as_text(self.facts, [], self.notes)

    def _repr_html_(self) -> str:
        return as_html(self.facts, [], self.notes)


def predict(post: "Posterior", data: Any, draws: int | None, seed: int | None) -> Predictions:
    if data is None:
        rows, panel = post.design.frame(), fitted_panel(post.model, post.draws)
        panel = replace(panel, y=np.full(len(rows), np.nan))
        return _predictions(post, rows, panel, np.arange(len(rows)), draws, seed, [])
    rows = as_frame(data).reset_index(drop=True)
    panel, _ = read_panel(post.model, post.draws.sites, rows, outcomes=False)
    return _predictions(post, rows, panel, panel.source, draws, seed, [])


def predict_missed(post: "Posterior", data: Any, draws: int | None, seed: int | None) -> Predictions:
    if post.settings.prior_only:
        raise OptionError("These draws come from the prior, which has seen no outcomes. Use predict(), or sample().")
    table = missed_visits(post.design, post.draws.sites) if data is None else as_frame(data)
    if data is None and not len(table):
        nothing = np.empty((post.draws.beta.shape[0], len(_kept(post, draws)), 0))
        return Predictions(post.design.formula.outcome.name, table, read_only(nothing), ())
    panel, unknown = read_panel(post.model, post.draws.sites, table, outcomes=True, strict=data is not None)
    unused = np.count_nonzero(~unknown) - np.count_nonzero(~unknown[panel.source])
    notes = [f"Left out {unused:,} observed outcomes whose rows lack a value that the model needs."] if unused else []
    target = (np.cumsum(unknown) - 1)[panel.source]
    return _predictions(post, table[unknown].reset_index(drop=True), panel, target, draws, seed, notes)


def _kept(post: "Posterior", draws: int | None) -> Array:
    """Evenly spaced places in each chain."""
    length = post.draws.beta.shape[1]
    if draws is None:
        return np.arange(length)
    check_count("draws", draws)
    if draws > length:
        raise OptionError(f"draws cannot be {draws:,}, as each chain holds {length:,}. Sample with more draws.")
    return np.arange(draws) * length // draws


def _predictions(
    post: "Posterior",
    rows: pd.DataFrame,
    panel: Panel,
    target: Array,
    draws: int | None,
    seed: int | None,
    notes: list[str],
) -> Predictions:
    """`target` is the place among `rows` of each of the panel's unknown outcomes."""
    kept, chains = _kept(post, draws), post.draws.beta.shape[0]
    if seed is not None:
        check_count("seed", seed, least=0)
    if len(rows) * chains * len(kept) > MAX_VALUES:
        raise LimitError(
            f"{len(rows):,} rows in {chains * len(kept):,} draws is past the limit of {MAX_VALUES:,} values. Ask for "
            f"fewer rows, or at most draws={max(1, MAX_VALUES // (len(rows) * chains)):,} from each chain."
        )
    # The second word keeps this stream apart from those of the chains, which the same seed starts.
    generator = np.random.default_rng([post.settings.seed if seed is None else seed, 1])
    values = np.full((len(rows), chains * len(kept)), np.nan)
    with one_blas_thread():
        _draw(Law(post.model, post.draws, kept), panel, target, generator, values)
    if lacking := len(rows) - np.count_nonzero(np.isnan(panel.y)):
        notes.append(
            f"{lacking:,} rows have no prediction, because they lack a value that the model needs. "
            "Give a table in which those rows are filled in."
        )
    if lost := _undetermined(post, panel, target, values):
        notes.append(f"{lost:,} rows have no prediction, because the data do not determine the means that they need.")
    notes = [*post.convergence_notes, *notes]
    warn(notes)
    shaped = np.moveaxis(values.reshape(len(rows), chains, len(kept)), 0, 2)
    return Predictions(post.design.formula.outcome.name, rows, read_only(shaped), tuple(notes))


def _undetermined(post: "Posterior", panel: Panel, target: Array, values: Array) -> int:
    """Blank the predictions that lean on an aliased term, through their own mean or a residual, and count them."""
    if not post.design.aliased:
        return 0
    hidden, leaning = np.isnan(panel.y), ~post.design.basis.estimable(panel.X[panel.source])
    lost = hidden & (leaning | np.isin(panel.subject, panel.subject[leaning & ~hidden]))
    values[target[lost]] = np.nan
    return int(np.count_nonzero(lost))


def _draw(law: Law, panel: Panel, target: Array, generator: np.random.Generator, values: Array) -> None:
    """With known rows first, y = mean + factor @ z: the known outcomes fix the first z, and the rest are drawn."""
    if panel.site is not None and law.site_effects is not None and law.site_sd is not None:
        new = max(0, panel.site.max(initial=0) + 1 - len(law.site_effects))
        law.site_effects = np.vstack([law.site_effects, law.site_sd * generator.standard_normal((new, law.size))])
    for members, known in patterns_of(panel):
        k = members.shape[1]
        if known == k:
            continue
        factor = law.factor(panel, members[0])
        for rows in law.batches(members):
            mean = law.mean(panel, rows)
            fixed = whiten(panel, rows[:, :known], mean[:, :known], factor)
            free = generator.standard_normal((len(rows), k - known, law.size))
            if law.df is not None:  # given the known rows, t with df + known degrees of freedom and a scale to match
                spread = generator.chisquare(law.df + known, (len(rows), law.size))
                free *= np.sqrt((law.df + squared_length(fixed)) / np.maximum(spread, 1e-200))[:, None]
            z = np.concatenate([fixed, free], axis=1) if known else free
            for j in range(known, k):
                error = np.einsum("mbs,bs->ms", z[:, : j + 1], factor[j, : j + 1])
                if panel.weight is not None:
                    error /= np.sqrt(panel.weight[rows[:, j, None]])
                values[target[rows[:, j]]] = mean[:, j] + error
