"""Programs of many shapes and any size, to see how each command's cost grows.   python shapes.py SHAPE N"""

import sys

import numpy as np
import pyopencl as cl

SOURCE = "kernel void inc(global int *x, int by) { x[get_global_id(0)] += by; }"
ctx = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(ctx)
inc = cl.Kernel(cl.Program(ctx, SOURCE).build(), "inc")
inc.set_scalar_arg_dtypes([None, np.int32])


def zeros(count=64):
    return cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(count, np.int32))


def read(buffer):
    cl.enqueue_copy(queue, np.empty(buffer.size, np.uint8), buffer)


def write_rows(buffer, n, pitch):
    for row in range(n):
        cl.enqueue_copy(queue, buffer, np.full(16, row, np.int32), dst_offset=pitch * row)


def launches(n):
    """Launches on one buffer."""
    values = zeros()
    for step in range(n):
        inc(queue, (64,), None, values, step)
    read(values)


def buffers(n, on=queue):
    """A launch on each of many buffers."""
    many = [zeros() for _ in range(n)]
    for step, values in enumerate(many):
        inc(on, (64,), None, values, step)
    on.finish()
    for values in many:
        read(values)


def unordered(n):
    """The same on an out-of-order queue."""
    buffers(n, cl.CommandQueue(ctx, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE))


def writes(n, pitch=64):
    """One buffer, filled row by row."""
    values = cl.Buffer(ctx, cl.mem_flags.READ_WRITE, pitch * n)
    write_rows(values, n, pitch)
    inc(queue, (16,), None, values, 1)
    read(values)


def gapped(n):
    """The same, with a gap after each row."""
    writes(n, 128)


def rows(n):
    """One buffer, written and then read row by row."""
    values = zeros(16 * n)
    write_rows(values, n, 64)
    for row in range(n):
        cl.enqueue_copy(queue, np.empty(16, np.int32), values, src_offset=64 * row)


def pending(n):
    """Reads that don't block, and one finish."""
    values, back = zeros(16 * n), np.empty((n, 16), np.int32)
    inc(queue, (16 * n,), None, values, 1)
    events = [cl.enqueue_copy(queue, back[row], values, src_offset=64 * row, is_blocking=False) for row in range(n)]
    queue.finish()
    events.clear()


def waits(n):
    """One long wait list."""
    values = zeros()
    events = [inc(queue, (64,), None, values, step) for step in range(n)]
    inc(queue, (64,), None, values, 1, wait_for=events)
    cl.wait_for_events(events)
    read(values)


def subs(n):
    """A launch on each of many sub-buffers."""
    arena = zeros(32 * n)
    for step in range(n):
        inc(queue, (32,), None, arena.get_sub_region(128 * step, 128), step)
    read(arena)


def queues(n, chained=False):
    """A new queue for each launch."""
    values, events = zeros(), []
    for step in range(n):
        own = cl.CommandQueue(ctx)
        events = [inc(own, (64,), None, values, step, wait_for=events if chained else None)]
        own.finish()
    read(values)


def chain(n):
    """The same, each launch waiting for the one before."""
    queues(n, chained=True)


def kernels(n):
    """A new kernel object for each launch."""
    values = zeros()
    for step in range(n):
        cl.Kernel(inc.program, "inc")(queue, (64,), None, values, np.int32(step))
    read(values)


def programs(n):
    """A new program for each launch."""
    values = zeros()
    for step in range(n):
        cl.Program(ctx, SOURCE).build().inc(queue, (64,), None, values, np.int32(step))
    read(values)


def big(n):
    """One launch on a buffer of n MiB."""
    values = zeros(n << 18)
    inc(queue, (n << 18,), None, values, 1)
    read(values)


globals()[sys.argv[1]](int(sys.argv[2]))
queue.finish()
