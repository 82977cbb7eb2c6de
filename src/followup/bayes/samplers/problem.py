"""Restate a model and its prior as the parts of a chain, and tune those parts to where the chains are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from followup.bayes.distributions import LEAST_DF, Gamma, ScalePrior
from followup.bayes.draws import Draws, Sites
from followup.bayes.resolved import ResolvedPrior
from followup.bayes.samplers.arrangement import Arrangement, arrange, arrange_nothing, shared
from followup.bayes.samplers.parts import (
    FLAT_SCALE,
    Core,
    Parts,
    Record,
    ScaleDensity,
    SiteEffects,
    Slices,
    Tails,
    Wishart,
    pack,
    packed_size,
)
from followup.bayes.samplers.tape import record_structure
from followup.covariance import Structure, find_structure
from followup.errors import OptionError
from followup.likelihood.model import Model
from followup.linalg import Array, whitener


@dataclass(frozen=True, eq=False)
class Problem:
    model: Model
    prior: ResolvedPrior
    sites: Sites | None
    with_data: bool

    @property
    def scale(self) -> float:
        return self.model.design.basis.scale

    @cached_property
    def structure(self) -> Structure | None:
        """The structure whose theta moves by slices, or None where Sigma is drawn exactly."""
        if self.prior.wishart is not None:
            return None
        if self.model.structure.name == "us":  # one visit, and a prior on its sd that is not conjugate
            return find_structure("diag")(self.model.structure.times)
        return self.model.structure if self.with_data else self.model.schedule()[1]

    @cached_property
    def prior_on_gamma(self) -> tuple[Array, Array, Array]:
        """The rotation that makes the prior diagonal, its precision, and its precision times its mean.

        On the diagonal, a very tight prior does not cost the other coefficients their digits.
        """
        basis, root = self.model.design.basis, self.prior.root
        if not len(root):
            return np.eye(basis.rank), np.zeros(basis.rank), np.zeros(basis.rank)
        left, singular, right = np.linalg.svd(root @ basis.to_beta)
        shift = singular * (left.T @ (self.prior.target - root @ basis.offset))
        flat = np.zeros(basis.rank - len(root))
        return right.T, np.append(singular**2, flat), np.append(shift, flat)

    @cached_property
    def data(self) -> Arrangement:
        design = self.model.design
        if self.with_data:
            return arrange(design, self.prior_on_gamma[0], self.sites, real_rows=self.prior.df is not None)
        return arrange_nothing(len(self.model.schedule()[0]), design.basis.rank, self.sites)

    def build(self) -> Parts:
        """The parts of a chain whose state is yet to be set."""
        visits_rows = self.data.visited.any() or self.sites is not None or self.prior.df is not None
        rows = self.data.rows() if visits_rows else None
        return Parts(self._core(), self._wishart(), self._slices(), rows, self._site_effects(), self._tails())

    def record(self, chains: int, draws: int) -> Record:
        """Room for the draws of all chains."""
        groups, K = self.model.n_groups, len(self.data.order)
        shapes = [
            (len(self.model.design.terms),),
            (groups * (self.structure is None), K, K),
            (groups, 0 if self.structure is None else self.structure.size),
            (0 if self.sites is None else len(self.sites.labels),),
            (int(self.sites is not None),),
            (int(self.prior.df is not None),),
        ]
        return Record(*(np.empty((chains, draws, *shape)) for shape in shapes))

    def as_draws(self, record: Record) -> Draws:
        covariance, has_sites = record.covariance, self.sites is not None
        if self.structure is not None:
            structure = self.model.schedule()[1]
            with np.errstate(over="ignore", invalid="ignore"):
                covariance = np.stack([self.scale**2 * structure.matrix(theta) for theta in record.theta])
        if not self.with_data and not np.isfinite(covariance).all():
            raise OptionError("The prior on the residuals is so vague that its draws overflow. Give a narrower one.")
        return Draws(
            beta=record.beta,
            covariance=covariance,
            theta=None if self.model.structure.name == "us" else record.theta,
            sites=self.sites,
            site_effects=record.site_effects if has_sites else None,
            site_sd=record.site_sd[..., 0] if has_sites else None,
            df=None if self.prior.df is None else record.df[..., 0],
        )

    def _core(self) -> Core:
        data, design = self.data, self.model.design
        rotation, precision, shift = self.prior_on_gamma
        K, r, leaders = len(data.order), design.basis.rank, data.first_pattern[:-1]
        group, size = np.arange(self.model.n_groups), np.full(self.model.n_groups, K)
        if self.with_data and design.layout.own_times:
            group, size = design.patterns.group, data.length
        elif not self.with_data and self.model.structure.continuous:
            size[:] = 1  # every theta is allowed, also where Sigma is singular to rounding
        first_pair = np.append(0, np.cumsum(packed_size(data.length[leaders])))
        return Core(
            first_block=shared(np.searchsorted(group, np.arange(self.model.n_groups + 1)), int),
            block_size=shared(size, int),
            first_cohort=shared(np.searchsorted(data.block[leaders], np.arange(len(size) + 1)), int),
            block=shared(data.block[leaders], int),
            length=shared(data.length[leaders], int),
            subjects=shared(np.bincount(data.cohort, data.count)),
            first_pair=shared(first_pair, int),
            products=data.products(),
            prior_precision=shared(precision),
            prior_shift=shared(shift),
            order=shared(data.order, int),
            offset=shared(design.basis.offset),
            to_beta=shared(design.basis.to_beta @ rotation),
            scale=self.scale,
            v=np.append(np.zeros(r), 1.0),
            whitener=np.tile(pack(np.eye(K)), (len(size), 1)),
            precision=np.zeros(first_pair[-1]),
            scatter=np.zeros(first_pair[-1]),
            normal=np.zeros(packed_size(r + 1)),
            square=np.zeros(packed_size(K)),
            factor=np.zeros(packed_size(K)),
            vector=np.zeros(K),
            control=np.zeros(2, dtype=int),
        )

    def _scale_density(self, prior: ScalePrior | None) -> ScaleDensity:
        return FLAT_SCALE if prior is None else prior.density_of_log_sd(self.scale)

    def _wishart(self) -> Wishart | None:
        if self.prior.wishart is None:
            return None
        (df, scale), order = self.prior.wishart, self.data.order
        return Wishart(float(df), shared(pack(scale[:, order][:, :, order]) / self.scale**2), np.zeros((1, 1)))

    def _slices(self) -> Slices | None:
        if (structure := self.structure) is None:
            return None
        groups, size = self.model.n_groups, structure.size
        program = record_structure(structure, self.data.order)
        identity = shared(np.tile(np.eye(size), (groups, 1, 1)))
        return Slices(
            steps=shared(program.steps, np.uint32),
            outputs=shared(program.outputs, np.uint32),
            times=shared(structure.times if structure.times.ndim == 2 else np.zeros((groups, 0))),
            n_scales=structure.n_scales,
            scale_prior=self._scale_density(self.prior.residual_sd),
            axes=identity,
            jump_share=0.0,
            centre=shared(np.zeros((groups, size))),
            inverse_axes=identity,
            jumps=np.zeros((groups, 2)),
            before=np.zeros(size),
            theta=np.zeros((groups, size)),
            registers=program.registers,
        )

    def _site_effects(self) -> SiteEffects | None:
        data = self.data
        if self.sites is None or data.site is None:
            return None
        size = len(self.sites.labels)
        return SiteEffects(
            of_row=shared(data.site, np.uint32),
            of_gap=shared(data.site[data.row_of_gap], np.uint32),
            column=shared(data.Z[..., -1].T),
            prior=self._scale_density(self.prior.site_sd),
            log_sd=np.zeros(1),
            effect=np.zeros(size),
            own=np.zeros(size),
            cross=np.zeros((data.n_columns, size)),
            scratch=np.zeros(size),
        )

    def _tails(self) -> Tails | None:
        if (df := self.prior.df) is None:
            return None
        visits = np.repeat(self.data.observed.sum(axis=1), self.data.count)
        subjects = np.bincount(visits, minlength=len(self.data.order) + 1)
        shape, rate, start = (df.shape, df.rate, max(df.shape / df.rate, 2.0)) if isinstance(df, Gamma) else (0, 0, df)
        return Tails(
            visits=shared(visits, int),
            subjects=shared(subjects),
            estimated=isinstance(df, Gamma),
            shape=float(shape),
            rate=float(rate),
            least=LEAST_DF,
            df=np.array([float(start)]),
            distance=np.zeros(len(visits)),
        )

    def axes(self, thetas: Array) -> Array:
        """Steps of one sd along which theta is nearly independent near these points, (points, groups, size)."""
        inverses = [[np.linalg.inv(self._information(g, row)) for g, row in enumerate(theta)] for theta in thetas]
        covariance = np.mean(inverses, axis=0)
        values, vectors = np.linalg.eigh(covariance)
        # The symmetric root is the one set of such directions that changes smoothly with the data.
        return (vectors * np.sqrt(np.abs(values))[:, None]) @ vectors.mT

    def _information(self, group: int, theta: Array) -> Array:
        """The expected information on one group's theta with the gaps imputed, and a unit of it for the prior."""
        assert self.structure is not None
        structure, data, order = self.structure, self.data, self.data.order
        prior = np.ones(len(theta))
        prior[: structure.n_scales] += 2 * abs(self._scale_density(self.prior.residual_sd)[0])
        reached = np.arange(len(order)) < data.length[:, None]
        if structure.times.ndim == 2:
            own = self.model.design.patterns.group == group
            structure, present = structure.at(structure.times[own]), reached[own]
            subjects = present * data.count[own, None]
        else:
            subjects = (data.count * (data.block == group) @ reached)[None]
            present = subjects > 0
        white, _ = whitener(structure.matrix(theta)[..., order, :][..., order], present)
        change = white[:, None] @ structure.jacobian(theta)[..., order, :][..., order] @ white[:, None].mT
        weight = np.sqrt(np.minimum(subjects[:, :, None], subjects[:, None, :]) / 2)
        flat = np.moveaxis(change * weight[:, None], 1, 0).reshape(len(theta), -1)
        return flat @ flat.T + np.diag(prior)
