"""What a posterior knows about its own reliability. Each part is computed on first use, and kept."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from followup.bayes import influence
from followup.bayes.diagnostics import mcse_mean
from followup.bayes.draws import Draws, Settings
from followup.bayes.parameters import Parameters
from followup.bayes.resolved import ResolvedPrior
from followup.bayes.summaries import DIAGNOSTICS, Columns, convergence_notes, in_blocks, judge, locate
from followup.design.estimands import coefficients
from followup.errors import listing
from followup.likelihood.identification import identify
from followup.likelihood.model import Model
from followup.likelihood.objective import Objective
from followup.linalg import Array


class Checks:
    def __init__(
        self, model: Model, prior: ResolvedPrior, draws: Draws, settings: Settings, parameters: Parameters
    ) -> None:
        self._model, self._prior, self._draws, self._settings = model, prior, draws, settings
        self._parameters = parameters
        self._size = draws.beta.shape[0] * draws.beta.shape[1]
        self._known: dict[str, Array] = {}

    def diagnostics(self, names: Sequence[str]) -> Columns:
        """mcse, rhat, ess_bulk and ess_tail of the named parameters."""
        if new := [name for name in names if name not in self._known]:
            found = in_blocks(len(new), self._size, lambda part: judge(self._parameters.stack(new[part])))
            self._known.update(zip(new, np.column_stack(list(found.values())), strict=True))
        rows = np.reshape([self._known[name] for name in names], (-1, len(DIAGNOSTICS)))
        return dict(zip(DIAGNOSTICS, rows.T, strict=True))

    def columns(self, names: Sequence[str], level: float) -> Columns:
        """The numeric columns of a summary."""
        located = in_blocks(len(names), self._size, lambda part: locate(self._parameters.stack(names[part]), level))
        return located | self.diagnostics(names)

    @cached_property
    def convergence(self) -> tuple[str, ...]:
        """Why the chains cannot be trusted; empty if they can."""
        names = self._parameters.sampled
        return (
            (influence.TWO_MODES,)
            if self._draws.two_modes
            else tuple(convergence_notes(names, self.diagnostics(names)))
        )

    @cached_property
    def _data_alone(self) -> influence.DataAlone | None:
        return influence.data_alone(self._model, self._draws, self._settings)

    def shifts(self, names: Sequence[str], L: Array, judged: Array) -> list[str]:
        """Sentences on those of the `judged` rows of L that the prior has moved far from the data's estimate."""
        if self._prior.flat or self._settings.prior_only or not judged.any():
            return []
        if self._data_alone is None:
            return [influence.UNDETERMINED]
        L, names = L[judged], [names[row] for row in np.flatnonzero(judged).tolist()]

        def work(part: slice) -> Columns:
            draws = np.moveaxis(self._draws.beta @ L[part].T, 2, 0)
            return locate(draws, 0.95) | {"mcse": mcse_mean(np.moveaxis(draws, 0, 2))}

        return influence.shift_notes(names, self._data_alone.estimate(L), in_blocks(len(L), self._size, work))

    @cached_property
    def notes(self) -> tuple[str, ...]:
        design = self._model.design
        rows = coefficients(design)
        notes = [*self.convergence, *self.shifts(design.terms, rows.L, rows.estimable)]
        notes += [*self._spread(), *self._unidentified(), *self.sites_in_terms]
        for structure, reason in self._settings.failures:
            notes.append(f"Used {self._model.structure.name} in place of {structure}. {reason}")
        if design.aliased:
            notes.append(f"Not estimated, because earlier terms already span them: {listing(design.aliased)}.")
        return tuple(notes)

    def _spread(self) -> list[str]:
        prior = self._prior
        is_stated = prior.residual_sd is not None or (prior.wishart is not None and prior.wishart[0] > 0)
        if not is_stated or self._settings.prior_only:
            return []
        if self._data_alone is None:
            return [influence.UNDETERMINED] if prior.flat else []
        return influence.spread_notes(self._data_alone.sd, self._draws.covariance)

    def _unidentified(self) -> Iterator[str]:
        design = self._model.design
        if len(design.layout.visits) == 1 or self._settings.prior_only:
            return
        visits, term = self._model.schedule()[0], design.formula.covariance
        undetermined = identify(Objective(self._model, False)).undetermined_entries()
        for group, entries in zip(design.layout.groups, undetermined, strict=True):
            nobody = f"No subject in {term.group} {group}" if term and term.group else "No subject"
            if (unseen := entries.diagonal()).any():
                yield (
                    f"{nobody} has visit {listing(visits[a] for a in np.flatnonzero(unseen))}, so the draws of the "
                    "variance and covariances there rest on the prior, and so do predictions."
                )
            apart = np.triu(entries) & ~unseen & ~unseen[:, None]
            if pairs := [f"({visits[a]}, {visits[b]})" for a, b in np.argwhere(apart).tolist()]:
                yield (
                    f"{nobody} has both visits {listing(pairs)}, so the draws of that covariance rest on the prior, "
                    "and so do predictions of one of these visits from the other."
                )

    @cached_property
    def sites_in_terms(self) -> list[str]:
        """A sentence if the terms already give each site its own mean, which leaves the data nothing to say on them."""
        design, sites = self._model.design, self._draws.sites
        if sites is None or self._settings.prior_only or len(sites.labels) > design.basis.rank:
            return []
        column = design.layout.observed if design.weights is None else np.sqrt(design.weights)
        projection = np.zeros((len(sites.labels), design.basis.rank))  # of each site's column on the orthonormal X
        np.add.at(projection, sites.of_subject, np.einsum("nk,nkr->nr", column, design.conditioned()[..., :-1]))
        if not np.isclose((projection**2).sum(), np.square(column, dtype=float).sum(), rtol=1e-9):
            return []
        return [
            f"The terms already give each {sites.name} its own mean, so site_sd and the site effects rest on the "
            f"prior, and widen the intervals of whatever differs between sites. Keep {sites.name} either in the "
            "formula or as the site."
        ]
