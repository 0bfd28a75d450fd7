"""Two drivers' sines, which may differ in the last bits."""
from common import FIXED, download, kernel, np, queue, random, upload

bend = kernel("kernel void bend(global float *x) { int i = get_global_id(0); x[i] = %s; }" % (
    "x[i] + 1" if FIXED else "sin(x[i]) + exp(x[i])"))
phase = upload(random.random(512, np.float32))
for _ in range(2):
    bend(queue, (512,), None, phase)  # blame: rounding x target=oclgrind
download(phase, np.float32)
