"""A result that is fetched into an array which took its order from a transposed one."""
import numpy as np
import pyopencl as cl

from common import FIXED, blank, kernel, queue, random, upload

negate = kernel("kernel void negate(global const int *in, global int *out) { int i = get_global_id(0); out[i] = -in[i]; }")
turned = random.integers(0, 99, (8, 8), np.int32).T
given, out = upload(turned if FIXED else np.ascontiguousarray(turned)), blank(256)
negate(queue, (64,), None, given, out)  # blame: array-layout out
cl.enqueue_copy(queue, np.empty_like(turned), out)
