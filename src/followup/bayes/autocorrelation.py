"""Autocovariances of chains, and the effective sample size that Geyer's initial monotone sequence gives.

Arrays are (parameter, chain, draw), so that each chain is contiguous.
"""

import numpy as np

# Chains that mix well are decided by their first lags, and a few dot products cost less than a Fourier transform.
_DIRECT_LAGS = (8, 32)


def autocovariance(centred: np.ndarray, lags: int) -> np.ndarray:
    """Autocovariance at lags 0 to `lags` - 1 with divisor n, averaged over the chains: (parameter, lag)."""
    _, chains, n = centred.shape
    if lags <= _DIRECT_LAGS[-1]:
        sums = [np.einsum("pct,pct->p", centred[..., : n - lag], centred[..., lag:]) for lag in range(lags)]
        return np.stack(sums, axis=1) / (chains * n)
    from scipy import fft

    size = fft.next_fast_len(n + lags, real=True)  # padded, so that no lag wraps around
    spectrum = fft.rfft(centred, size)
    power = (spectrum.real**2 + spectrum.imag**2).sum(axis=1)
    return fft.irfft(power, size)[:, :lags] / (chains * n)


def effective_size(halves: np.ndarray) -> np.ndarray:
    """The effective sample size of the mean of split chains; NaN for constant draws or under three a chain."""
    parameters, chains, n = halves.shape
    tau = np.full(parameters, np.nan)
    if n < 3:
        return tau
    means = halves.mean(axis=2)
    centred = halves - means[..., None]
    between = means.var(axis=1, ddof=1)
    pending = np.flatnonzero(halves.min(axis=(1, 2)) < halves.max(axis=(1, 2)))
    for lags in (*_DIRECT_LAGS, n):
        if not len(pending):
            break
        covariance = autocovariance(centred if len(pending) == parameters else centred[pending], min(lags, n))
        within = covariance[:, :1] * n / (n - 1)
        rho = 1 - (within - covariance) / (covariance[:, :1] + between[pending, None])
        rho[:, 0] = 1
        tau[pending], ended = _autocorrelation_time(rho, n)
        pending = pending[~ended]
    return chains * n / np.maximum(tau, 1 / np.log10(chains * n))  # antithetic chains are capped at S log10(S)


def _autocorrelation_time(rho: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Sum the pairs of autocorrelations while they are positive, and say whether the sum ended within `rho`."""
    even, odd = rho[:, :-1:2], rho[:, 1::2]
    pairs = even + odd
    place = np.arange(pairs.shape[1])
    stops = (pairs <= 0) | (2 * place >= n - 5)
    rows, end = np.arange(len(rho)), stops.argmax(axis=1)
    total = np.minimum.accumulate(pairs, axis=1).sum(axis=1, where=place < end[:, None])
    total[end == 0] = 1  # as posterior has it: chains too short to judge count for half their length
    # The even lag of the pair that ended the sum is kept, which steadies the estimate for antithetic chains.
    last = np.where(pairs[rows, end] >= 0, even[rows, end], np.maximum(even[rows, end], 0))
    return 2 * total - 1 + last, stops.any(axis=1)
