"""Shared virtual memory, which an OpenCL 1.2 device lacks."""
from common import FIXED, blank, cl, ctx, kernel, np, queue

count = kernel("kernel void count(global int *to) { to[get_global_id(0)] = get_global_id(0); }")
numbers = blank(256) if FIXED else cl.SVM(cl.csvm_empty(ctx, 64, np.int32))  # blame: missing-feature target=oclgrind
count(queue, (64,), None, numbers).wait()
