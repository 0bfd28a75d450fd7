"""Filtered back-projection of a phantom of discs with silx (whose ramp filter does its FFT on the host).
silx samples an INTENSITY/FLOAT image where the driver has that format, and runs a buffer kernel elsewhere."""

import hashlib

import numpy as np
import pyopencl as cl
from scipy.signal import fftconvolve
from silx.opencl.backprojection import Backprojection

BINS, VIEWS = 128, 180
rng = np.random.default_rng(15)
angles = np.linspace(0, np.pi, VIEWS, endpoint=False)
offsets = np.arange(BINS) - (BINS - 1) / 2
sinogram = np.zeros((VIEWS, BINS), np.float32)
for x, y, radius, density in [(0, 0, 56, 1), *rng.uniform((-28, -28, 4, 0.2), (28, 28, 14, 1), (6, 4))]:
    miss = offsets - (x * np.cos(angles) - y * np.sin(angles))[:, None]
    sinogram += 2 * density * np.sqrt(np.maximum(radius**2 - miss**2, 0))

ctx = cl.create_some_context(interactive=False)
result = Backprojection(sinogram.shape, ctx=ctx, extra_options={"use_numpy_fft": True})(sinogram)

lags = np.arange(1 - BINS, BINS)
ramp = np.where(lags == 0, 0.25, -(lags % 2) / (np.pi * np.maximum(abs(lags), 1)) ** 2)
filtered = fftconvolve(sinogram, ramp[None], "same", axes=1) * np.pi / VIEWS
x, y = np.meshgrid(offsets, offsets)
want = sum(np.interp(x * np.cos(a) - y * np.sin(a), offsets, view) for a, view in zip(angles, filtered, strict=True))
seen = np.hypot(x, y) < offsets[-1]  # pixels that every view covers
error = np.abs(result - want)[seen].max() / np.abs(want[seen]).max()
print(f"ok {hashlib.sha256(result.tobytes()).hexdigest()[:16]}" if error < 5e-3 else f"WRONG {error:.3g}")
