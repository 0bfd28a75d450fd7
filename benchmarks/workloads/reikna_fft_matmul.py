"""A batch of Fourier transforms, then a matrix product of the spectra, with reikna.
Kernels come from templates, lean on local memory, and are sized from what the device reports."""

import hashlib

import numpy as np
import pyopencl as cl
from reikna.cluda import ocl_api
from reikna.fft import FFT
from reikna.linalg import MatrixMul

ctx = cl.create_some_context(interactive=False)
thread = ocl_api().Thread(cl.CommandQueue(ctx))
rng = np.random.default_rng(12)
signals = rng.standard_normal((64, 256, 2), np.float32).view(np.complex64)[..., 0].copy()
weights = rng.standard_normal((256, 48, 2), np.float32).view(np.complex64)[..., 0].copy()

signals_dev, weights_dev = thread.to_device(signals), thread.to_device(weights)
spectra = thread.empty_like(signals_dev)
product = thread.array((64, 48), np.complex64)
FFT(signals_dev, axes=(1,)).compile(thread)(spectra, signals_dev)
MatrixMul(spectra, weights_dev, out_arr=product).compile(thread)(product, spectra, weights_dev)

result = product.get()
want = np.fft.fft(signals, axis=1) @ weights
error = np.abs(result - want).max() / np.abs(want).max()
print(f"ok {hashlib.sha256(result.tobytes()).hexdigest()[:16]}" if error < 1e-4 else f"WRONG {error:.3g}")
