"""The program behind tests/fixtures/1.0.0/crash.cltrace: its last kernel writes to a wild address."""

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void bump(global int *v) { v[get_global_id(0)] += 1; }
kernel void wild(global int *v) { ((volatile global int *)((ulong)v[0] << 40))[0] = 1; }
"""
ctx = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(ctx)
program = cl.Program(ctx, SOURCE).build()
bump, counts = program.bump, cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(16, np.int32))
for _ in range(3):
    bump(queue, (16,), None, counts)
queue.finish()
program.wild(queue, (1,), None, counts)
queue.finish()
