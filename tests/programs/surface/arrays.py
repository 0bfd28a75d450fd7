"""pyopencl.array, with its pools and allocators."""

import numpy as np
import pyopencl.array as cla
from pyopencl import tools

from common import ctx, expect, queue, ramp, same

pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
for allocator in None, pool, tools.DeferredAllocator(ctx):
    total = cla.to_device(queue, ramp(16, 15), allocator=allocator)
    for step in range(4):
        total = total * 2 + step
    same(total[3:5].get(), (ramp(16, 15) * 16 + 11)[3:5])
    print(pool.held_blocks, pool.active_blocks)
pool.free_held()
expect("total", total, ramp(16, 15) * 16 + 11)
print(cla.sum(total).get(), cla.zeros(queue, 0, np.int32).get())
