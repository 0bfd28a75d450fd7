"""What the programs here share. Each works out its results with numpy, and prints them with `expect`."""

import atexit
import hashlib

import numpy as np
import pyopencl as cl

import cltrace

ctx = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(ctx)
atexit.register(queue.finish)  # PoCL may crash if the process ends while it compiles a launch
mf = cl.mem_flags
ADD = """
__kernel void add(__global int *to, __global const int *from, int by) {
    to[get_global_id(0)] = (from ? from[get_global_id(0)] : 0) + by;
}
"""


def upload(array, flags=0, context=ctx):
    return cl.Buffer(context, mf.COPY_HOST_PTR | flags, hostbuf=array)


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


def expect(name, memory, wanted):
    """The test looks for these bytes in the trace, as the memory's last contents."""
    cltrace.label(memory, name)
    print("expect", name, hashlib.sha1(np.ascontiguousarray(wanted).tobytes()).hexdigest())


def same(got, wanted):
    np.testing.assert_array_equal(got, wanted)
