"""Several queues and contexts, an out-of-order queue, user events, polling and callbacks."""

import threading
import time

import numpy as np
import pyopencl as cl

from common import ADD, ctx, expect, queue, ramp, same, upload

COUNT = 1 << 16
add = cl.Program(ctx, ADD).build().add
unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
second, loose = cl.CommandQueue(ctx), cl.CommandQueue(ctx, properties=unordered)
values, event = upload(ramp(COUNT)), cl.enqueue_marker(queue)
for turn in range(12):
    chosen = (queue, second, loose, loose)[turn % 4]
    event = add(chosen, (COUNT,), None, values, values, np.int32(1), wait_for=(each for each in [event]))
    chosen.flush()
cl.enqueue_barrier(loose)
event = add(loose, (COUNT,), None, values, values, np.int32(1))
loose.flush()
while event.command_execution_status != cl.command_execution_status.COMPLETE:
    time.sleep(0.001)
called = threading.Event()
add(second, (COUNT,), None, values, values, np.int32(1)).set_callback(0, lambda status: called.set())
second.flush()
called.wait()

gate, back = cl.UserEvent(ctx), np.empty(COUNT, np.int32)
add(queue, (COUNT,), None, values, values, np.int32(1), wait_for=[gate])
threading.Timer(0.1, gate.set_status, [cl.command_execution_status.COMPLETE]).start()
cl.enqueue_copy(queue, back, values)
same(back, ramp(COUNT) + 15)
expect("values", values, back)

elsewhere = cl.Context(ctx.devices)
with cl.CommandQueue(elsewhere, properties=cl.command_queue_properties.PROFILING_ENABLE) as timed:
    apart = upload(ramp(8), context=elsewhere)
    event = cl.Program(elsewhere, ADD).build().add(timed, (8,), None, apart, apart, np.int32(2))
print(event.profile.end >= event.profile.start)
expect("apart", apart, ramp(8) + 2)
