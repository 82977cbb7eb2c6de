"""The compiled steps of a sweep. They allocate nothing and hold no lock; importing any of them imports Numba."""
