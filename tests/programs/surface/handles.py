"""Objects that come back from queries or from their handles, and a cloned kernel."""

import numpy as np
import pyopencl as cl

from common import ADD, ctx, expect, queue, ramp, upload

add, values = cl.Program(ctx, ADD).build().add, upload(ramp(2048))
alias = cl.MemoryObject.from_int_ptr(values.int_ptr)
again = cl.CommandQueue.from_int_ptr(queue.int_ptr)
event = cl.Kernel.from_int_ptr(add.int_ptr)(again, (2048,), None, alias, values, np.int32(1))
del values, again
part = upload(ramp(2048))[4096:]
other = cl.Kernel(add.program, "add")
other(event.command_queue, (2048,), None, part.associated_memobject, alias, np.int32(2))
cl.enqueue_nd_range_kernel(queue, other.clone(), (2048,), None)
expect("part", part, ramp(2048)[1024:] + 3)
queue.finish()
