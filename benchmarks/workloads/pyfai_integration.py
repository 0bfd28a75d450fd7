"""A powder diffraction image integrated by pyFAI, with a sparse matrix, a look-up table and a histogram.
Sums are compensated in pairs of floats, packed as float8, and the histogram adds floats with atomics."""

import numpy as np
import pyopencl as cl
from pyFAI.detectors import Detector
from pyFAI.integrator.azimuthal import AzimuthalIntegrator

device = cl.create_some_context(interactive=False).devices[0]
target = cl.get_platforms().index(device.platform), device.platform.get_devices().index(device)
detector = Detector(1e-4, 1e-4, max_shape=(96, 128))
integrator = AzimuthalIntegrator(dist=0.05, poni1=0.004, poni2=0.006, detector=detector, wavelength=1e-10)
rings = 200 + 150 * np.cos(integrator.center_array(unit="q_nm^-1") * 3)
image = np.random.default_rng(17).poisson(rings).astype(np.int32)

error = 0.0
for split, algorithm in ("bbox", "csr"), ("bbox", "lut"), ("no", "histogram"):
    got, want = (
        integrator.integrate1d(image, 64, method=method, error_model="poisson")
        for method in ((split, algorithm, "opencl", target), (split, algorithm, "cython"))
    )
    assert got.method.impl == "OpenCL"
    error = max(error, np.abs(got.intensity / want.intensity - 1).max())
# Atomics add in any order, so the last digits are not printed.
print("ok" if error < 2e-3 else f"WRONG {error:.3g}")
