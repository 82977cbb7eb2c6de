"""Sums over stretches of vectors, and factorizations of packed matrices."""

import math

import numpy as np

from followup.bayes.samplers.kernels.compiling import inlined, kernel, summing
from followup.linalg import Array

SMALLEST_PIVOT = 1e-14  # relative to the diagonal; below it a factor is rounding error


@inlined
def row_start(row: int) -> int:
    """Where a row of a packed matrix begins, which is also the packed size of the rows above it."""
    return row * (row + 1) >> 1


@inlined
def place(a: int, b: int) -> int:
    """Where entry (a, b) of a packed symmetric matrix lies."""
    return row_start(a) + b if a >= b else row_start(b) + a


# Unsigned indices spare Numba's test for negative ones, which would keep these loops from vectorizing.
@summing
def dot(x: Array, y: Array, start: int, end: int) -> float:
    total = 0.0
    for i in range(np.uint64(start), np.uint64(end)):
        total += x[i] * y[i]
    return total


@inlined
def clear(x: Array, start: int, end: int) -> None:
    for i in range(np.uint64(start), np.uint64(end)):
        x[i] = 0.0


@inlined
def add_multiple(total: Array, multiple: float, x: Array, start: int, end: int) -> None:
    for i in range(np.uint64(start), np.uint64(end)):
        total[i] += multiple * x[i]


@inlined
def add_product(total: Array, x: Array, y: Array, start: int, end: int) -> None:
    for i in range(np.uint64(start), np.uint64(end)):
        total[i] += x[i] * y[i]


@summing
def _rest(A: Array, first: int, second: int, length: int) -> float:
    """A[first + length] less the inner product of the stretches of that length at `first` and `second`."""
    total = A[np.uint64(first + length)]
    for k in range(length):
        total -= A[np.uint64(first + k)] * A[np.uint64(second + k)]
    return total


@kernel
def cholesky(A: Array, n: int, rows: int) -> bool:
    """Overwrite the leading n x n block with C, where A = C C', but keep the reciprocals of C's diagonal.

    Any further of the first `rows` rows are solved against C. Returns whether A is positive definite.
    """
    for j in range(n):
        own = row_start(j)
        pivot = _rest(A, own, own, j)
        if not pivot > SMALLEST_PIVOT * abs(A[own + j]):
            return False
        A[own + j] = reciprocal = 1.0 / math.sqrt(pivot)
        for i in range(j + 1, rows):
            A[row_start(i) + j] = _rest(A, row_start(i), own, j) * reciprocal
    return True


@inlined
def solve_transposed(C: Array, n: int, x: Array, at: int) -> None:
    """Overwrite x[at : at + n] with the solution of C' z = x, for C as `cholesky` leaves it."""
    for i in range(n - 1, -1, -1):
        row = row_start(i)
        x[at + i] = value = x[at + i] * C[row + i]
        for k in range(i):
            x[np.uint64(at + k)] -= value * C[np.uint64(row + k)]


@kernel
def invert(C: Array, n: int, inverse: Array) -> None:
    """The inverse of a triangular matrix that is given with the reciprocals of its diagonal."""
    for i in range(n):
        row = row_start(i)
        for j in range(i):
            total = 0.0
            for k in range(j, i):
                total += C[np.uint64(row + k)] * inverse[np.uint64(row_start(k) + j)]
            inverse[row + j] = -total * C[row + i]
        inverse[row + i] = C[row + i]
