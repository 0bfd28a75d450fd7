"""A noisy volume through gputools' median, separable smoothing and maximum filters.
The library keeps a global context of its own and builds a program anew for each call."""

import hashlib

import gputools
import numpy as np
import pyopencl as cl
from gputools.convolve import median_filter
from scipy import ndimage

device = cl.create_some_context(interactive=False).devices[0]
is_gpu = bool(device.type & cl.device_type.GPU)
peers = device.platform.get_devices(cl.device_type.GPU if is_gpu else cl.device_type.CPU)
gputools.init_device(
    id_platform=cl.get_platforms().index(device.platform), id_device=peers.index(device), use_gpu=is_gpu
)
assert gputools.get_device().device == device

volume = np.random.default_rng(14).random((24, 48, 64), np.float32)
taps = np.float32([1, 4, 6, 4, 1]) / 16
result = median_filter(volume, size=3)
result = gputools.convolve_sep3(result, taps, taps, taps)
result = gputools.max_filter(result, size=3)

want = ndimage.median_filter(volume, size=3, mode="constant")
for axis in range(3):
    want = ndimage.convolve1d(want, taps, axis, mode="constant")
want = ndimage.maximum_filter(want, size=3, mode="constant")
error = np.abs(result - want).max()
print(f"ok {hashlib.sha256(result.tobytes()).hexdigest()[:16]}" if error < 1e-5 else f"WRONG {error:.3g}")
