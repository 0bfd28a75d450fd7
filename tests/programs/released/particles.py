"""The program behind tests/fixtures/1.0.0/particles.cltrace, which uses every kind of memory and three queues."""

import tempfile
from pathlib import Path

import numpy as np
import pyopencl as cl

import cltrace

HEADER = "typedef struct { char kind; float x; int hits; } particle;\n"
SOURCE = """
#include "particle.h"
kernel void move(global particle *all, particle step) {
    global particle *p = all + get_global_id(0);
    p->x += step.x * SPEED;
    p->hits += step.hits * p->kind;
}
kernel void flip(global int *values, local int *tile) {
    tile[get_local_id(0)] = values[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    values[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
}
kernel void mirror(read_only image2d_t from, sampler_t how, write_only image2d_t to) {
    int x = get_global_id(0), y = get_global_id(1);
    write_imagei(to, (int2)(x, y), read_imagei(from, how, (int2)(3 - x, y)));
}
"""
mf = cl.mem_flags
ctx = cl.create_some_context(interactive=False)
queue, second = cl.CommandQueue(ctx), cl.CommandQueue(ctx)
unordered = cl.CommandQueue(ctx, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "particle.h").write_text(HEADER)
    program = cl.Program(ctx, SOURCE).build(["-I", folder, "-DSPEED=2"])
move, flip = program.move, program.flip

particle = np.dtype([("kind", "i1"), ("x", "f4"), ("hits", "i4")], align=True)
start, step = np.zeros(16, particle), np.zeros(1, particle)
start["kind"], start["x"], step["x"], step["hits"] = np.arange(16) % 3, np.arange(16), 0.25, 5
particles = cl.Buffer(ctx, mf.COPY_HOST_PTR, hostbuf=start)
with cltrace.region("moving"):
    for _ in range(3):
        move(queue, (16,), None, particles, step[0])
cl.enqueue_copy(queue, start, particles)

grid = cl.Buffer(ctx, mf.READ_WRITE, 4 * 20000)
filled = cl.enqueue_fill_buffer(second, grid, np.int32(7), 0, grid.size)
sent = cl.enqueue_copy(second, grid, np.arange(64, dtype=np.int32), dst_offset=1024, is_blocking=False)
second.flush()
row = grid.get_sub_region(1024, 256)
flip(unordered, (64,), (8,), row, cl.LocalMemory(32), wait_for=[filled, sent]).wait()
corner = np.full((2, 2), -1, np.int32)
cl.enqueue_copy(queue, grid, corner, buffer_origin=(0, 0), host_origin=(0, 0), region=(8, 2), buffer_pitches=(64,))
view = cl.enqueue_map_buffer(queue, grid, cl.map_flags.READ | cl.map_flags.WRITE, 256, 8, np.int32)[0]
view[3] = 99
view.base.release(queue)

rgba = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.SIGNED_INT32)
picture = cl.create_image(ctx, mf.COPY_HOST_PTR, rgba, (4, 2), hostbuf=np.arange(32, dtype=np.int32))
mirrored = cl.create_image(ctx, mf.READ_WRITE, rgba, (4, 2))
nearest = cl.Sampler(ctx, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
program.mirror(queue, (4, 2), None, picture, nearest, mirrored)
cl.enqueue_copy(queue, np.empty(32, np.int32), mirrored, origin=(0, 0), region=(4, 2))

shared = cl.SVM(cl.csvm_empty(ctx, 16, np.int32))
cltrace.label(shared, "shared")
cl.enqueue_copy(queue, shared, np.arange(16, dtype=np.int32))
flip(queue, (16,), (4,), shared, cl.LocalMemory(16))
with shared.map_ro(queue) as values:
    print(values.tolist())
queue.finish()
