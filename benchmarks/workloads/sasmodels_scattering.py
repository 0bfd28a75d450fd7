"""Small-angle scattering from polydisperse spheres and from cylinders, with sasmodels.
Its large generated kernels take a struct of details, and add to one buffer over several launches."""

import hashlib
import os

import numpy as np

os.environ["SAS_OPENCL"] = os.environ.get("PYOPENCL_CTX", "0")

from sasmodels.core import load_model
from sasmodels.direct_model import call_kernel
from sasmodels.kernelcl import GpuModel

q = np.logspace(-3, -0.7, 200)
results, error = [], 0.0
for name, parameters in (
    ("sphere", {"radius": 60, "radius_pd": 0.15, "radius_pd_n": 40}),
    ("cylinder", {"radius": 20, "length": 300, "length_pd": 0.1, "length_pd_n": 8}),
):
    model, reference = load_model(name, dtype="single", platform="ocl"), load_model(name, platform="dll")
    assert isinstance(model, GpuModel)
    got, want = (call_kernel(each.make_kernel([q]), parameters) for each in (model, reference))
    results.append(got)
    error = max(error, np.abs(got / want - 1).max())
print(f"ok {hashlib.sha256(np.array(results).tobytes()).hexdigest()[:16]}" if error < 1e-3 else f"WRONG {error:.3g}")
