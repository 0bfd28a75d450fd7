"""A test for overflow that an optimiser may assume away."""
from common import FIXED, blank, download, kernel, np, queue, upload

wraps = kernel("kernel void wraps(global const int *x, global int *flags) { int v = x[get_global_id(0)]; flags[get_global_id(0)] = %s; }" % (
    "v > INT_MAX - 100" if FIXED else "v + 100 < v"))
near, flags = upload(np.arange(2**31 - 128, 2**31, dtype=np.int32)), blank(512)
wraps(queue, (128,), None, near, flags)  # blame: integer-overflow
download(flags, np.int32)
