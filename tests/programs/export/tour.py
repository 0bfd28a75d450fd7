"""Makes nearly every call in the table, on two queues. Each step feeds the next."""

import contextlib
import threading
import time

import numpy as np
import pyopencl as cl

SOURCE = """
#include "scale.h"
typedef struct { int count; float weight; } Item;
__kernel void scale(__global float *values, float4 by, __local float *spare, __global int *nothing) {
    size_t i = get_global_id(0);
    spare[get_local_id(0)] = values[i];
    values[i] = spare[get_local_id(0)] * by.y + OFFSET;
}
__kernel void sample(__read_only image2d_t picture, sampler_t how, __global float *out) {
    int x = get_global_id(0);
    out[x] = read_imagef(picture, how, (float2)(x * 0.25f + 0.6f, 1.5f)).y;
}
__kernel void weigh(__global Item *items, Item more) {
    items[get_global_id(0)].count += more.count;
    items[get_global_id(0)].weight *= more.weight;
}
"""
mf, how = cl.mem_flags, cl.map_flags
ctx = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(ctx)
other = cl.CommandQueue(ctx, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
header = cl.Program(ctx, "#define OFFSET (1 + EXTRA)")
program = cl.link_program(ctx, [cl.Program(ctx, SOURCE).compile(["-DEXTRA=2"], headers=[("scale.h", header)])])
scale, sample, weigh = program.scale, program.sample, program.weigh
by = np.array([0, 1.5, 0, 0], np.float32)
ramp, out = np.arange(256, dtype=np.float32), np.zeros(256, np.float32)


def scaled(where, memory, count, **options):
    return scale(where, (count,), (4,), memory, by, cl.LocalMemory(16), None, **options)


# Buffers and views.
first = cl.Buffer(ctx, mf.COPY_HOST_PTR | mf.HOST_NO_ACCESS, hostbuf=ramp)
second = cl.Buffer(ctx, mf.READ_WRITE, 4096)
view = second.get_sub_region(1024, 1024)
cl.enqueue_fill_buffer(queue, second, np.float32(7), 0, 3072)
cl.enqueue_copy(queue, view, first, byte_count=512, src_offset=16, dst_offset=32)
scaled(queue, view, 128, global_offset=(8,))
upload = cl.enqueue_copy(queue, second, ramp[:10], dst_offset=40, is_blocking=False)
rect = {
    "buffer_origin": (8, 1, 0),
    "host_origin": (4, 2, 0),
    "region": (16, 3, 1),
    "buffer_pitches": (64,),
    "host_pitches": (32,),
}
cl.enqueue_copy(queue, second, ramp, **rect)
cl.enqueue_copy(queue, out, second, **rect)
cl.enqueue_copy(
    queue,
    first,
    second,
    src_origin=(0, 1, 0),
    dst_origin=(8, 0, 0),
    region=(32, 2, 1),
    src_pitches=(64,),
    dst_pitches=(128,),
)
cl.enqueue_migrate_mem_objects(queue, [first])
items = np.array([(n, n / 4) for n in range(8)], [("count", "i4"), ("weight", "f4")])
weighed = cl.Buffer(ctx, mf.USE_HOST_PTR, hostbuf=items)
weigh(queue, (8,), None, weighed, items[3].copy())

# Events and the second queue.
gate = cl.UserEvent(ctx)
held = scaled(other, first, 256, wait_for=[gate, cl.enqueue_marker(queue)])
queue.flush()
cl.enqueue_barrier(other)
copied = cl.enqueue_copy(other, second, first, dst_offset=2048)
download = cl.enqueue_copy(other, out, second, src_offset=2048, wait_for=[copied], is_blocking=False)
other.flush()
gate.set_status(cl.command_execution_status.COMPLETE)
while held.command_execution_status:
    time.sleep(0.001)
download.wait()

# Maps.
mapped, _ = cl.enqueue_map_buffer(queue, view, how.READ | how.WRITE, 64, 32, np.float32)
scaled(queue, first, 64)
mapped[::2] += 100
mapped.base.release(queue)
mapped, ready = cl.enqueue_map_buffer(
    queue, second, how.WRITE_INVALIDATE_REGION, 3072, 16, np.float32, is_blocking=False
)
ready.wait()
mapped[:] = ramp[:16] + 0.5
mapped.base.release(queue)
scaled(queue, second, 784)

# Images.
rgba = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
picture = cl.create_image(ctx, mf.COPY_HOST_PTR, rgba, (8, 8), hostbuf=ramp)
cube = cl.create_image(ctx, mf.READ_WRITE, rgba, (4, 4, 2))
cl.enqueue_fill_image(queue, cube, np.array([1, 2, 3, 4], np.float32), (0, 0, 0), (4, 4, 2))
cl.enqueue_copy(queue, cube, ramp, origin=(1, 1, 0), region=(2, 2, 2), pitches=(48, 144))
cl.enqueue_copy(queue, picture, cube, src_origin=(0, 0, 1), dest_origin=(2, 0, 0), region=(4, 3, 1))
cl.enqueue_copy(queue, picture, second, offset=32, origin=(0, 1), region=(2, 1))
pixels, *_ = cl.enqueue_map_image(queue, picture, how.READ | how.WRITE, (1, 1), (2, 1), 8, np.float32)
pixels[1] = -5
pixels.base.release(queue)
smooth = cl.Sampler(ctx, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.LINEAR)
sample(queue, (16,), None, picture, smooth, first)
cl.enqueue_copy(queue, second, cube, origin=(0, 0, 0), region=(4, 2, 1), offset=256)
cl.enqueue_copy(queue, out, picture, origin=(1, 1), region=(3, 2), pitches=(64,))

# SVM, which the host also writes with no call.
coarse, fine = cl.csvm_empty(ctx, 64, np.float32), cl.fsvm_empty(ctx, 64, np.float32)
fine[:] = ramp[:64]
cl.enqueue_svm_memfill(queue, cl.SVM(coarse), np.float32(2))
cl.enqueue_copy(queue, cl.SVM(coarse[8:24]), ramp[:16])
scaled(queue, cl.SVM(fine), 64).wait()
fine[3] = -1
scaled(queue, cl.SVM(fine[32:]), 32)
cl.enqueue_copy(queue, cl.SVM(coarse[40:48]), cl.SVM(fine[:8]))
with cl.SVM(coarse).map_rw(queue) as shared:
    shared[0] = 9
scaled(queue, cl.SVM(coarse), 64)
cl.enqueue_copy(queue, out[:64], cl.SVM(coarse))

# A launch that fails, and a wait that only another thread can end.
with contextlib.suppress(cl.Error):
    scaled(queue, first, 6)
late = cl.UserEvent(ctx)
threading.Timer(0.05, late.set_status, [cl.command_execution_status.COMPLETE]).start()
cl.enqueue_copy(queue, out, view, wait_for=[late])
queue.finish()
