import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from trials import FORMULA, trial

from followup.design.patterns import compress
from followup.likelihood import prepare


@given(st.integers(0, 10**6), st.integers(1, 1500), st.integers(1, 6))
def test_compressing_keeps_the_cross_products_in_as_many_rows_as_the_rank(seed, n, rank):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, 6)) * 10.0 ** rng.integers(-6, 6, 6)
    rare = np.eye(n, 1, -(n - 1))  # differs from a zero column in one row alone
    rows = np.hstack([columns, columns[:, :3], np.zeros((n, 2)), rare])
    reduced = compress(rows)
    size = np.linalg.norm(rows, axis=0) + 1e-300
    np.testing.assert_allclose((reduced / size).T @ (reduced / size), (rows / size).T @ (rows / size), atol=1e-12)
    assert len(reduced) <= rank + 1 or n < 12


def test_the_work_of_an_iteration_does_not_grow_with_subjects():
    sizes = [len(prepare(FORMULA, trial(n=n, dropout=0.3)).design.patterns.Z) for n in (500, 20_000)]
    assert sizes[0] == sizes[1] < 30
