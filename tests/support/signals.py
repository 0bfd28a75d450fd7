"""Floats for tests of tolerance."""

import numpy as np


def noise(size=4000, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).normal(size=size).astype(dtype)


def rounded_fft(signal, seed):
    """A radix-2 transform in float32, whose twiddles are rounded as some other device might."""
    rng, values = np.random.default_rng(seed), signal.astype(np.complex64)[None, :]
    while values.shape[1] > 1:
        even, odd = np.hsplit(values, 2)
        turns = np.exp(-1j * np.pi * np.arange(len(values)) / len(values)) * (1 + 6e-8 * rng.normal(size=len(values)))
        odd = turns.astype(np.complex64)[:, None] * odd
        values = np.vstack([even + odd, even - odd])
    return values.ravel()
