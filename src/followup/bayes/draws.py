"""What a sampler hands over: the draws in the user's units, and the settings of the run."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from followup.linalg import Array, read_only


@dataclass(frozen=True, eq=False)
class Sites:
    """Clusters of subjects that share a random intercept."""

    name: str  # the column
    labels: tuple[Any, ...]  # (S,)
    of_subject: Array  # (n,) positions in labels, in the order of layout.subjects


@dataclass(frozen=True, eq=False)
class Draws:
    """y_i ~ Normal(X_i beta + site effect, W_i^-1/2 Sigma W_i^-1/2), or multivariate t with that scale matrix."""

    beta: Array  # (chain, draw, p); aliased terms are zero
    covariance: Array  # (chain, draw, groups, K, K) at model.schedule(); with t errors, the scale matrix
    theta: Array | None = None  # (chain, draw, groups, structure.size), conditioned as in Model; None for us
    sites: Sites | None = None
    site_effects: Array | None = None  # (chain, draw, S)
    site_sd: Array | None = None  # (chain, draw)
    df: Array | None = None  # (chain, draw) of t errors; constant where the user gave it
    two_modes: bool = False  # the chains were shared out between modes that no sweep crosses

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray):
                read_only(value)


@dataclass(frozen=True)
class Settings:
    """Passing these to `sample` again, all but `failures`, gives the same draws."""

    chains: int
    warmup: int
    draws: int  # kept in each chain
    thin: int
    init: str
    seed: int  # the one used, also when none was given
    site: str | None = None
    errors: str = "normal"
    df: float | None = None  # of t errors, where the user fixed it
    prior_only: bool = False  # the draws come from the prior, not the posterior
    failures: tuple[tuple[str, str], ...] = ()  # structures that were tried first, with why they failed
