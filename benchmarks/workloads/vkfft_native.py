"""An image blurred three times in Fourier space with pyvkfft.
The transforms are built and enqueued by native code, unseen by pyopencl, between pyopencl's own kernels."""

import hashlib

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyvkfft.opencl import VkFFTApp

ctx = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(ctx)
image = np.random.default_rng(16).standard_normal((64, 128)).astype(np.complex64)
fy, fx = np.meshgrid(*map(np.fft.fftfreq, image.shape), indexing="ij")
damping = np.exp(-8 * (fx**2 + fy**2)).astype(np.float32)

field, damping_dev = cla.to_device(queue, image), cla.to_device(queue, damping)
plan = VkFFTApp(image.shape, image.dtype, queue, ndim=2, inplace=True)
want = image
for gain in (2, 3, 4):
    field *= np.float32(gain)
    plan.fft(field)
    field *= damping_dev
    plan.ifft(field)
    want = np.fft.ifft2(np.fft.fft2(want * gain) * damping)

result = field.real.get()
error = np.abs(result - want.real).max() / np.abs(want).max()
print(f"ok {hashlib.sha256(result.tobytes()).hexdigest()[:16]}" if error < 1e-4 else f"WRONG {error:.3g}")
