"""Small pieces of linear algebra that several layers share."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from threadpoolctl import ThreadpoolController

Array = NDArray[Any]

_blas_lock = threading.Lock()
_blas_users = 0
_blas_limit = ExitStack()
_blas_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread: our matrices are too small to gain from more, and rounding stays the same.

    The limit is global to the process, so the last of several overlapping users lifts it.
    """
    global _blas_users
    with _blas_lock:
        if _blas_users == 0:
            _blas_limit.enter_context(_blas_controller().limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limit.close()


def read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def diagonal(matrices: Array) -> Array:
    return matrices.diagonal(axis1=-2, axis2=-1)


def to_correlation(covariance: Array) -> Array:
    sd = np.sqrt(diagonal(covariance))
    return covariance / (sd[..., :, None] * sd[..., None, :])


def restrict(covariance: Array, observed: Array) -> Array:
    """Put the identity in the rows and columns of unobserved visits: (..., K, K) by (..., K).

    The Cholesky factor, inverse and determinant of the result are those of the observed block, so
    patterns of any length go through one batched call.
    """
    both = observed[..., :, None] & observed[..., None, :]
    return np.where(both, covariance, np.eye(observed.shape[-1]))


def whitener(covariance: Array, observed: Array) -> tuple[Array, Array]:
    """The inverse Cholesky factor of each observed block, padded with zeros, and the block's log-determinant."""
    factor = np.linalg.cholesky(restrict(covariance, observed))
    return np.linalg.inv(factor) * observed[..., None], 2 * np.log(diagonal(factor)).sum(axis=-1)


def inverse_root(matrix: Array) -> Array | None:
    """The upper triangular root with root @ root.T the inverse; None unless the matrix is positive definite."""
    factor, failed = lapack.dpotrf(matrix)
    if failed:
        return None
    root: Array = lapack.dtrtri(factor, overwrite_c=True)[0]  # NumPy has only a general inverse, which is far slower
    return root if np.isfinite(root).all() else None


def condition_on(covariance: Array, observed: Array) -> tuple[Array, Array]:
    """The normal law of all visits given the observed ones, batched over leading axes.

    Returns `slope` and `spread`: given residuals r (zero where unobserved), the residuals of all visits have
    mean slope @ r and covariance spread.
    """
    white, _ = whitener(covariance, observed)
    half = white @ covariance
    hidden = ~observed[..., :, None] & ~observed[..., None, :]
    return half.mT @ white, (covariance - half.mT @ half) * hidden


def triangular_factor(matrix: Array) -> Array:
    """The R of a QR factorization: it has the matrix's cross-products in at most as many rows as columns."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def independent_columns(matrix: Array, tolerance: float) -> Array:
    """Indices of the columns that are not combinations of earlier ones, relative to their own length."""
    basis = np.empty((len(matrix), min(matrix.shape)), order="F")
    kept: list[int] = []
    for index, column in enumerate(matrix.T):
        known = basis[:, : len(kept)]
        rest = column - known @ (column @ known)
        rest -= known @ (rest @ known)  # a second pass restores orthogonality
        length = np.linalg.norm(rest)
        if length > tolerance * np.linalg.norm(column) and len(kept) < basis.shape[1]:
            basis[:, len(kept)] = rest / length
            kept.append(index)
    return np.array(kept, dtype=np.intp)
