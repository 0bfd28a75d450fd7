"""Makes random calls from a seed, on buffers, their views and two queues, and keeps a numpy model beside them.

It saves what each command should leave in its allocation, and what the host should get, in the order of the commands.
"""

import pickle
import random
import sys

import numpy as np
import pyopencl as cl

SOURCE = """
__kernel void blend(__global uint *to, __global const uint *from, uint by) {
    to[get_global_id(0)] = to[get_global_id(0)] * 3 + from[get_global_id(0)] + by;
}
"""
ALIGNED = 1024  # elements
seed = int(sys.argv[1])
choose, noise = random.Random(seed), np.random.default_rng(seed)
ctx = cl.create_some_context(interactive=False)
unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE * (seed % 2)
queues = cl.CommandQueue(ctx), cl.CommandQueue(ctx, properties=unordered)
blend = cl.Program(ctx, SOURCE).build().blend
models, views, last, expected, kept = [], [], {}, [], []


def numbers(count):
    return noise.integers(0, 1 << 32, count, np.uint32)


def allocate():
    models.append(numbers(choose.randint(2, 40) * ALIGNED + choose.randint(0, 99)))
    buffer = cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=models[-1].copy())
    views.append((len(models) - 1, buffer, models[-1]))
    for _ in range(choose.randint(0, 2)):
        start = choose.randrange(len(models[-1]) // ALIGNED) * ALIGNED
        stop = choose.randint(start + 1, len(models[-1]))
        views.append((len(models) - 1, buffer[4 * start : 4 * stop], models[-1][start:stop]))


def command():
    queue, (root, buffer, model) = choose.choice(queues), choose.choice(views)
    other, source, source_model = choose.choice([each for each in views if each[0] != root])
    count = choose.randint(1, min(len(model), len(source_model)))
    at, waits, received = (
        choose.randint(0, len(model) - count),
        [last[each] for each in {root, other} & set(last)],
        None,
    )
    part, blocking = model[at : at + count], choose.random() < 0.3
    kind = choose.choice(("launch", "launch", "write", "read", "fill", "copy", "map"))
    if kind == "launch":
        event = blend(queue, (count,), (1,), buffer, source, np.uint32(at), wait_for=waits)  # one size builds once
        model[:count] = model[:count] * np.uint32(3) + source_model[:count] + np.uint32(at)
    elif kind == "write":
        part[:] = numbers(count)
        event = cl.enqueue_copy(queue, buffer, part.copy(), dst_offset=4 * at, wait_for=waits, is_blocking=blocking)
    elif kind == "read":
        received = part.copy()
        event = cl.enqueue_copy(queue, part * 0, buffer, src_offset=4 * at, wait_for=waits, is_blocking=blocking)
    elif kind == "fill":
        part[:] = at
        event = cl.enqueue_fill_buffer(queue, buffer, np.uint32(at), 4 * at, 4 * count, wait_for=waits)
    elif kind == "copy":
        part[:] = source_model[:count]
        event = cl.enqueue_copy(queue, buffer, source, byte_count=4 * count, dst_offset=4 * at, wait_for=waits)
    else:
        mapped = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.WRITE, 4 * at, count, np.uint32, wait_for=waits)[0]
        expected.append(([model.copy() for model in models], part.copy()))
        mapped[::2] = part[::2] = 5
        event = mapped.base.release(queue)
    expected.append(([model.copy() for model in models], received))
    queue.flush()
    kept.append(event)
    last[root] = last[other] = event
    if choose.random() < 0.15:  # then the host's knowledge is all that orders the next commands
        event.wait()
        del last[root], last[other]


for step in range(150):
    allocate() if step < 2 or choose.random() < 0.02 else command()
for queue in queues:
    queue.finish()
with open(sys.argv[2], "wb") as file:
    pickle.dump(expected, file)
