"""The program behind tests/fixtures/version-1.cltrace: buffers, an image, SVM and two queues."""

import numpy as np
import pyopencl as cl

SOURCE = """
__kernel void add(__global int *values, int amount) { values[get_global_id(0)] += amount; }
__kernel void pick(__read_only image2d_t picture, __global int *out) {
    out[get_global_id(0)] = read_imageui(picture, (int2)(get_global_id(0), 1)).x;
}
"""
mf = cl.mem_flags
ctx = cl.create_some_context(interactive=False)
queue, other = cl.CommandQueue(ctx), cl.CommandQueue(ctx)
program = cl.Program(ctx, SOURCE).build()
add, result = program.add, np.zeros(64, np.int32)

values = cl.Buffer(ctx, mf.COPY_HOST_PTR, hostbuf=np.arange(64, dtype=np.int32))
added = add(queue, (64,), None, values, np.int32(100))
queue.flush()
add(other, (32,), None, values.get_sub_region(128, 128), np.int32(1000), wait_for=[added]).wait()

rgba = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT8)
picture = cl.create_image(ctx, mf.COPY_HOST_PTR, rgba, (4, 2), hostbuf=np.arange(32, dtype=np.uint8))
program.pick(queue, (4,), None, picture, values)
mapped, _ = cl.enqueue_map_buffer(queue, values, cl.map_flags.WRITE, 16, 4, np.int32)
mapped[:] = -1
mapped.base.release(queue)
cl.enqueue_copy(queue, result, values)

shared = cl.SVM(cl.csvm_empty(ctx, 8, np.int32))
cl.enqueue_copy(other, shared, result[:8])
add(other, (8,), None, shared, np.int32(5))
other.finish()
