"""Two time steps that the driver runs with the second one's length. Both results are within the tolerance."""
from common import FIXED, download, kernel, np, queue, random, upload

grow = kernel("kernel void grow(global float *x, float step) { x[get_global_id(0)] *= 1 + step; }")
stock = upload(1 + random.random(64, np.float32))
grow(queue, (64,), None, stock, np.float32(1e-4))  # blame: late-arguments step quirk=late-args
if FIXED:
    queue.flush()
grow(queue, (64,), None, stock, np.float32(3e-4))
download(stock, np.float32)
