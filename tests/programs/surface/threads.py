"""Eight threads that enqueue at once: half on queues of their own, half on a shared one."""

import threading

import numpy as np
import pyopencl as cl

from common import ADD, ctx, expect, queue, ramp, same, upload

program = cl.Program(ctx, ADD).build()
buffers = [upload(ramp(256)) for _ in range(8)]
start = threading.Barrier(8)


def work(number, add):
    own, back = cl.CommandQueue(ctx) if number % 2 else queue, np.empty(256, np.int32)
    start.wait()
    for step in range(1, 61):
        add(own, (256,), None, buffers[number], buffers[number], np.int32(number))
        if step % 20 == 0:
            cl.enqueue_copy(own, back, buffers[number])
            same(back, ramp(256) + step * number)


workers = [threading.Thread(target=work, args=(number, cl.Kernel(program, "add"))) for number in range(8)]
for worker in workers:
    worker.start()
for number, worker in enumerate(workers):
    worker.join()
    expect(f"thread{number}", buffers[number], ramp(256) + 60 * number)
