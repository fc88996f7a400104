"""R-hat and effective sample size of arrays that end in (chain, draw).

ArviZ gives the same numbers, but importing it would double the time that a worker takes to start.
"""

import numpy as np


def _variances(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance within chains, and the estimate of the whole posterior's."""
    n = draws.shape[-1]
    within = draws.var(axis=-1, ddof=1).mean(axis=-1)
    return within, within * (n - 1) / n + draws.mean(axis=-1).var(axis=-1, ddof=1)


def rhat(draws: np.ndarray) -> np.ndarray:
    within, whole = _variances(draws)
    return np.sqrt(whole / within)


def ess(draws: np.ndarray) -> np.ndarray:
    """By Geyer's initial monotone sequence: the sums of successive pairs of autocorrelations."""
    n_chains, n = draws.shape[-2:]
    within, whole = _variances(draws)
    size = 1 << (2 * n - 1).bit_length()
    spectrum = np.fft.rfft(draws - draws.mean(axis=-1, keepdims=True), size)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=-2)
    last = (n - 3) // 2
    covariance = np.fft.irfft(power, size)[..., : 2 * last + 2] / n
    correlation = 1 - (within[..., None] - covariance) / whole[..., None]
    correlation[..., 0] = 1
    pairs = correlation[..., ::2] + correlation[..., 1::2]
    kept = np.logical_and.accumulate(pairs[..., :last] > 0, axis=-1)
    total = np.sum(np.minimum.accumulate(pairs[..., :last], axis=-1), axis=-1, where=kept)
    # The first half of the pair that ends the sequence counts too, which suits antithetic chains.
    end = kept.sum(axis=-1, keepdims=True)
    half = np.take_along_axis(correlation, 2 * end, axis=-1)
    counts = (half > 0) | (np.take_along_axis(pairs, end, axis=-1) >= 0)
    time = np.maximum(2 * total - 1 + (half * counts)[..., 0], 1 / np.log10(n_chains * n))
    return n_chains * n / np.where(whole == 0, 1, time)
