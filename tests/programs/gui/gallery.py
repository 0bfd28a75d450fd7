"""Buffers of each kind that the app draws, on two queues."""

import numpy as np
import pyopencl as cl

SOURCE = """
typedef struct { float mass; int id; } Particle;
kernel void ramp(global float *heights, float slope) {
    int x = get_global_id(0), y = get_global_id(1);
    heights[y * get_global_size(0) + x] = x == 3 && y == 2 ? NAN : x == 12 && y == 5 ? INFINITY : slope * x;
}
kernel void bump(global int *counts, int at) { counts[at] += 1; }
kernel void weigh(global Particle *particles) {
    int i = get_global_id(0);
    particles[i].mass = i * 0.5f;
    particles[i].id = 100 + i;
}
"""

ctx = cl.create_some_context(interactive=False)
queue, second = cl.CommandQueue(ctx), cl.CommandQueue(ctx)
program = cl.Program(ctx, SOURCE).build(options="-DUNUSED=1")
ramp, bump, weigh = program.ramp, program.bump, program.weigh
mf = cl.mem_flags


def holding(array):
    return cl.Buffer(ctx, mf.COPY_HOST_PTR, hostbuf=array)


volume = holding(np.arange(3 * 8 * 10, dtype=np.uint16).reshape(3, 8, 10))
waves = holding(np.tile(np.array([1, 2j, -3, -4j], np.complex64), (6, 2)))
blue = np.tile(np.array([255, 0, 0, 255], np.uint8), (4, 6, 1))
swatch_format = cl.ImageFormat(cl.channel_order.BGRA, cl.channel_type.UNORM_INT8)
swatch = cl.create_image(ctx, mf.READ_ONLY | mf.COPY_HOST_PTR, swatch_format, shape=(6, 4), hostbuf=blue)
text = cl.Buffer(ctx, mf.READ_WRITE, 8192)
cl.enqueue_copy(queue, text, np.frombuffer(b"a needle", np.uint8), dst_offset=5000)
particles = cl.Buffer(ctx, mf.READ_WRITE, 5 * 8)
weigh(queue, (5,), None, particles)
counts = holding(np.zeros(16, np.int32))
for at in 2, 5, 2:
    bumped = bump(queue, (1,), None, counts, np.int32(at))
queue.flush()
heights = cl.Buffer(ctx, mf.READ_WRITE, 8 * 16 * 4)
ramp(second, (16, 8), None, heights, np.float32(2), wait_for=[bumped])
cl.enqueue_copy(second, np.empty((8, 16), np.float32), heights)
