"""Calls that the driver or pyopencl refuses. The program must see the same errors."""

import numpy as np
import pyopencl as cl

from common import ADD, ctx, expect, queue, ramp, upload

program = cl.Program(ctx, ADD).build()
add, values = program.add, upload(ramp(64))
for attempt in (
    lambda: cl.Program(ctx, "__kernel void broken() { nonsense; }").build(),
    lambda: cl.Kernel(program, "missing"),
    lambda: cl.Buffer(ctx, 0, 0),
    lambda: cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, 64),
    lambda: cl.Buffer(ctx, 0, -1),
    lambda: values.get_sub_region(0, 4096),
    lambda: cl.enqueue_nd_range_kernel(queue, add, (8,), None),
    lambda: add(queue, (8,), None, values, values, np.int64(1)),
    lambda: add(queue, (8,), None, values, values, 1),
    lambda: add(queue, (8,), (2, 2), values, values, np.int32(1)),
    lambda: add(queue, (1 << 16,), (1 << 16,), values, values, np.int32(1)),
    lambda: cl.enqueue_copy(queue, np.empty(65, np.int32), values),
    lambda: cl.enqueue_fill_buffer(queue, values, np.int32(0), 0, 1024),
    lambda: cl.enqueue_fill_buffer(queue, "no buffer", np.int32(0), 0, 4),
    lambda: cl.enqueue_marker(queue, wait_for=[1]),
    lambda: add(queue, (8,), None, values, values, np.int32(0)).profile.start,
):
    try:
        attempt()
        queue.finish()
        print("accepted")
    except Exception as error:
        print(type(error).__name__, getattr(error, "code", None))
print(queue.properties, program.get_build_info(queue.device, cl.program_build_info.OPTIONS).count("arg-info"))
add(queue, (64,), None, values, values, np.int32(1))
expect("values", values, ramp(64) + 1)
