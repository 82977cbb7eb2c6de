"""The distributions from which priors are made. All numbers are in the user's units."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from followup.design.factors import spelling
from followup.errors import OptionError, listing
from followup.linalg import Array, read_only, to_correlation

LARGEST, SMALLEST = 1e200, 1e-200
LEAST_DF = 1.0  # of t errors whose df is estimated


@dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    def __repr__(self) -> str:
        return self._as_call(_spell_out)

    def __str__(self) -> str:
        return self._as_call(_show)

    def _as_call(self, write: Callable[[Any], str]) -> str:
        given = [(field.name, getattr(self, field.name)) for field in fields(self)]
        texts = [f"{name}={write(value)}" for name, value in given if value is not None]
        return f"{type(self).__name__}({', '.join(texts).removeprefix('mean=')})"

    def _keep(self, name: str, dimensions: Sequence[int] = (0,), positive: bool = True) -> None:
        """Check one argument, and keep a copy of it: a float, a read-only array, or a labelled table."""
        value, what = getattr(self, name), f"{type(self).__name__}'s {name}"
        try:
            numbers = np.asarray(value)
        except ValueError:
            numbers = np.asarray(None)
        if numbers.dtype.kind not in "iuf" or numbers.ndim not in dimensions or not numbers.size:
            forms = " or ".join(("a number", "a list of numbers", "a matrix")[ndim] for ndim in dimensions)
            raise OptionError(f"{what} must be {forms}, not {value!r:.80}.")
        numbers = read_only(numbers.astype(float))
        if not (np.abs(numbers) < LARGEST).all():
            raise OptionError(f"{what} must be finite, not {_show(numbers)}. For a flat prior, give none.")
        if numbers.ndim == 2:
            _check_covariance(numbers, what)
        elif positive and (numbers < SMALLEST).any():
            raise OptionError(f"{what} must be positive, not {_show(numbers)}.")
        kept = value.astype(float).copy() if isinstance(value, pd.Series | pd.DataFrame) else numbers
        object.__setattr__(self, name, kept if numbers.ndim else float(numbers))


@dataclass(frozen=True, eq=False, repr=False)
class Normal(Distribution):
    """A normal prior on coefficients, means or contrasts.

    Its spread is given by keyword: `sd` or `var` (a number, or one for each), or `cov` (a matrix). A number stands
    for that multiple of the identity. A pandas Series or DataFrame is matched to the terms by its labels.
    """

    mean: Any = 0.0
    _: KW_ONLY
    sd: Any = None
    var: Any = None
    cov: Any = None

    def __post_init__(self) -> None:
        given = [name for name in ("sd", "var", "cov") if getattr(self, name) is not None]
        if len(given) != 1:
            raise OptionError("Normal takes exactly one of sd=, var= and cov=, as in Normal(0, sd=10).")
        self._keep("mean", (0, 1), positive=False)
        self._keep(given[0], (0, 2) if given == ["cov"] else (0, 1))

    def moments(self, names: Sequence[Any], what: str, by_label: bool = True) -> tuple[Array, Array]:
        """The mean, and a triangular factor of the covariance, for the quantities with these names."""
        spread = next(value for value in (self.sd, self.var, self.cov) if value is not None)
        mean, spread = (conform(value, names, what, by_label) for value in (self.mean, spread))
        if spread.ndim == 2:
            return mean, np.linalg.cholesky(spread)
        return mean, np.diag(spread if self.sd is not None else np.sqrt(spread))


@dataclass(frozen=True, eq=False, repr=False)
class InverseWishart(Distribution):
    """A prior on an unstructured Sigma, with density |Sigma|^-(df + K + 1)/2 exp(-tr(scale Sigma^-1) / 2).

    Its mean is scale / (df - K - 1). `scale` is a matrix, its diagonal, or a multiple of the identity.
    """

    df: float
    scale: Any

    def __post_init__(self) -> None:
        self._keep("df")
        self._keep("scale", (0, 1, 2))


@dataclass(frozen=True, eq=False, repr=False)
class ScalePrior(Distribution, ABC):
    """A prior on one standard deviation or variance."""

    def __post_init__(self) -> None:
        for field in fields(self):
            self._keep(field.name)

    @abstractmethod
    def density_of_log_sd(self, unit: float) -> tuple[float, float, float, float, float]:
        """(a, b, c, d, e) in a x - b exp(-2x) - c exp(2x) - d log(1 + e exp(2x)), where x = log(sd / unit)."""


@dataclass(frozen=True, eq=False, repr=False)
class InverseGamma(ScalePrior):
    """A prior on a variance v, with density v^-(shape + 1) exp(-rate / v). Its mean is rate / (shape - 1)."""

    shape: float
    rate: float

    def density_of_log_sd(self, unit: float) -> tuple[float, float, float, float, float]:
        return -2 * self.shape, self.rate / unit / unit, 0.0, 0.0, 0.0


@dataclass(frozen=True, eq=False, repr=False)
class HalfNormal(ScalePrior):
    """A prior on a standard deviation: the absolute value of a normal variable with mean zero."""

    _: KW_ONLY
    sd: float

    def density_of_log_sd(self, unit: float) -> tuple[float, float, float, float, float]:
        return 1.0, 0.0, (unit / self.sd) * (unit / self.sd) / 2, 0.0, 0.0


@dataclass(frozen=True, eq=False, repr=False)
class HalfT(ScalePrior):
    """A prior on a standard deviation: `scale` times the absolute value of a t variable. df=1 is half-Cauchy."""

    df: float
    scale: float

    def density_of_log_sd(self, unit: float) -> tuple[float, float, float, float, float]:
        return 1.0, 0.0, 0.0, (self.df + 1) / 2, (unit / self.scale) * (unit / self.scale) / self.df


@dataclass(frozen=True, eq=False, repr=False)
class Gamma(Distribution):
    """A prior on the degrees of freedom of t errors, with density df^(shape - 1) exp(-rate df) for df above 1."""

    shape: float
    rate: float

    def __post_init__(self) -> None:
        self._keep("shape")
        self._keep("rate")


def conform(value: Any, names: Sequence[Any], what: str, by_label: bool = True) -> Array:
    """A vector or a square matrix with one entry for each name, in their order. A number is repeated."""
    wanted = [spelling(name) for name in names]
    numbers = np.asarray(value, dtype=float)
    if numbers.ndim and len(numbers) != len(wanted):
        raise OptionError(
            f"The prior on {what} has {len(numbers)} entries, but needs {len(wanted)}: {listing(wanted)}."
        )
    for axis, index in enumerate(getattr(value, "axes", ()) if by_label else ()):
        labels = [spelling(label) for label in index]
        if sorted(labels) == sorted(wanted):
            numbers = numbers.take([labels.index(name) for name in wanted], axis=axis)
        elif not index.equals(pd.RangeIndex(len(wanted))):
            raise OptionError(f"The prior on {what} is labelled {listing(labels)}, but needs {listing(wanted)}.")
    if numbers.ndim == 2:
        _check_covariance(numbers, f"With its rows and columns in the order of their labels, the prior on {what}")
    return numbers if numbers.ndim else np.full(len(wanted), numbers)


def _check_covariance(matrix: Array, what: str) -> None:
    if matrix.shape[0] != matrix.shape[1]:
        raise OptionError(f"{what} must be a square matrix, not one of shape {matrix.shape}.")
    if (matrix.diagonal() < SMALLEST).any():
        raise OptionError(f"{what} must be positive definite, but has {matrix.diagonal().min():g} on its diagonal.")
    with np.errstate(over="ignore"):
        correlation = to_correlation(matrix).clip(-2, 2)
    if not np.allclose(correlation, correlation.T, rtol=0, atol=1e-8):
        raise OptionError(f"{what} must be symmetric. Give a covariance matrix, not a factor of one.")
    if np.linalg.eigvalsh(correlation)[0] < 1e-14:
        raise OptionError(f"{what} must be positive definite. Check that its covariances are not too large.")


def _spell_out(value: Any) -> str:
    """Python that gives the value back exactly."""
    if isinstance(value, pd.Series | pd.DataFrame):
        labels = "".join(f", {axis.tolist()!r}" for axis in value.axes)
        return f"pd.{type(value).__name__}({value.to_numpy().tolist()!r}{labels})"
    return repr(np.asarray(value).tolist()).removesuffix(".0")


def _show(value: Any) -> str:
    if isinstance(value, Real):
        return f"{value:.6g}"
    numbers = np.asarray(value)
    if not numbers.ndim:
        return _show(float(numbers))
    if numbers.size > 25:
        return f"<{' x '.join(map(str, numbers.shape))} numbers>"
    return f"[{', '.join(map(_show, numbers))}]"
