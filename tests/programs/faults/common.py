"""Shared by the programs here. Most have one fault, which `--fixed` removes.

A comment marks the line to blame: `# blame: KIND [PARAMETER] [quirk=NAME] [target=DEVICE]`.
"""
import sys

import numpy as np
import pyopencl as cl

FIXED = "--fixed" in sys.argv
ctx = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(ctx)
mf = cl.mem_flags
random = np.random.default_rng(7)


def kernels(source):
    return {each.function_name: each for each in cl.Program(ctx, source).build().all_kernels()}


def kernel(source):
    (only,) = kernels(source).values()
    return only


def upload(array):
    return cl.Buffer(ctx, mf.COPY_HOST_PTR, hostbuf=array)


def blank(size):
    return cl.Buffer(ctx, mf.READ_WRITE, size)


def download(buffer, dtype):
    array = np.empty(buffer.size // np.dtype(dtype).itemsize, dtype)
    cl.enqueue_copy(queue, array, buffer)
    return array
