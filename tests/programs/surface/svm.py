"""Shared virtual memory: offsets, copies, maps, a buffer over it, and pools."""

import ctypes

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl import tools

from common import ADD, ctx, expect, mf, queue, ramp, same

add = cl.Program(ctx, ADD).build().add
shared, model = cl.csvm_empty(ctx, 2048, np.int32), ramp(2048)
whole, tail = cl.SVM(shared), cl.SVM(shared[1024:])
cl.enqueue_copy(queue, whole, model)
add(queue, (1024,), None, tail, whole, np.int32(3))
model[1024:] = model[:1024] + 3
cl.enqueue_svm_memfill(queue, cl.SVM(shared[:32]), np.int32(-1))
model[:32] = -1
with tail.map_rw(queue) as view:
    same(view, model[1024:])
    view[1] = model[1025] = 77
window = cl.Buffer(ctx, mf.USE_HOST_PTR, hostbuf=shared)
cl.Kernel(add.program, "add")(queue, (8,), None, window, window, np.int32(8))
model[:8] += 8
raw, back = cl.SVMAllocation(ctx, 4096, 0, cl.svm_mem_flags.READ_WRITE), np.empty(1024, np.int32)
cl.enqueue_copy(queue, raw, tail)
cl.enqueue_copy(queue, back, raw, is_blocking=False).wait()
same(back, model[1024:])
expect("whole", whole, model)
expect("raw", raw, back)
raw.enqueue_release(queue).wait()

pool, second = tools.SVMPool(tools.SVMAllocator(ctx, queue=queue)), cl.CommandQueue(ctx)
total = cla.to_device(queue, ramp(64), allocator=pool)
for step in range(3):
    total = total + step
total.base_data.bind_to_queue(second)
same((total.with_queue(second) * 2).get(), (ramp(64) + 3) * 2)
total.base_data.unbind_from_queue()
# A pool that is dropped enqueues its frees, and PoCL 3.0 can crash on those at exit.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(pool))
