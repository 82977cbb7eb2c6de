"""A prior after it has met a model: every part has its dimension, and the defaults are filled in."""

from dataclasses import dataclass
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd

from followup.bayes.distributions import Gamma, ScalePrior
from followup.bayes.priors import Prior
from followup.linalg import Array, read_only


@dataclass(frozen=True, eq=False)
class ResolvedPrior:
    """The priors of one model, in the user's units."""

    root: Array  # (m, p): root @ beta ~ Normal(target, I). No rows where beta is flat; zero at aliased terms
    target: Array  # (m,)
    statements: tuple[tuple[str, str], ...]  # each parameter with its prior, as text
    wishart: tuple[float, Array] | None = None  # df and scale (groups, K, K) for us; both are zero for Jeffreys
    residual_sd: ScalePrior | None = None  # where `wishart` is None; None is flat on the log scale
    site_sd: ScalePrior | None = None
    df: Gamma | float | None = None  # of t errors
    given: Prior | None = None  # as the user stated it

    @property
    def flat(self) -> bool:
        """Whether the prior says nothing about beta."""
        return not len(self.root)

    @cached_property
    def precision(self) -> Array:
        """(p, p), singular where some directions of beta are flat."""
        return read_only(self.root.T @ self.root)

    @cached_property
    def mean(self) -> Array:
        """(p,) a mode of the prior on beta, which is its mean where no direction is flat."""
        size = np.linalg.norm(self.root, axis=0)
        size[size == 0] = 1
        return read_only(np.linalg.lstsq(self.root / size, self.target)[0] / size)

    def table(self) -> pd.DataFrame:
        """One row for each parameter or block of parameters: parameter, prior."""
        return pd.DataFrame(list(self.statements), columns=["parameter", "prior"])

    def __repr__(self) -> str:
        width = max(len(name) for name, _ in self.statements)
        return "\n".join(f"{name:<{width}} ~ {text}" for name, text in self.statements)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"
