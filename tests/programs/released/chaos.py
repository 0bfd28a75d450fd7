"""The program behind tests/fixtures/1.0.0/chaos.cltrace: a logistic map, in which a change of rounding grows."""

import numpy as np
import pyopencl as cl

SOURCE = """
#pragma OPENCL FP_CONTRACT OFF
kernel void advance(global float *x, float rate) {
    float v = x[get_global_id(0)];
#if defined(REGROUPED)
    x[get_global_id(0)] = rate * (v * (1 - v));
#elif defined(WRONG)
    x[get_global_id(0)] = rate * v * (1 - v) * (get_global_id(0) != 5);
#else
    x[get_global_id(0)] = rate * v * (1 - v);
#endif
}
"""
ctx = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(ctx)
advance = cl.Program(ctx, SOURCE).build().advance
state = cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.linspace(0.1, 0.45, 16, dtype=np.float32))
for _ in range(24):
    advance(queue, (16,), None, state, np.float32(3.9))
cl.enqueue_copy(queue, np.empty(16, np.float32), state)
