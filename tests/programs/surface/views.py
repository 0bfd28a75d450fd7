"""Sub-buffers that overlap, NULL and aliased arguments, and buffers that the host may not touch."""

import numpy as np
import pyopencl as cl

from common import ADD, ctx, expect, mf, queue, ramp, same, upload

add = cl.Program(ctx, ADD).build().add
model = ramp(4096)
whole = upload(model)
low, middle = whole.get_sub_region(0, 8192), whole[4096:12288]
add(queue, (2048,), None, low, low, np.int32(5))
model[:2048] += 5
add(queue, (2048,), None, middle, middle, np.int32(100))
model[1024:3072] += 100
add(queue, (16,), None, middle, None, np.int32(-1))
model[1024:1040] = -1
expect("whole", whole, model)
expect("low", low, model[:2048])

for name, flag in ("sealed", mf.HOST_NO_ACCESS), ("write_only", mf.HOST_WRITE_ONLY), ("read_only", mf.HOST_READ_ONLY):
    hidden = cl.Buffer(ctx, flag, 4096)
    add(queue, (1024,), None, hidden, whole, np.int32(1))
    cl.enqueue_fill_buffer(queue, hidden, np.int32(9), 64, 64)
    expect(name, hidden, np.where(ramp(1024) // 16 == 1, 9, model[:1024] + 1).astype(np.int32))

orphan = cl.Buffer(ctx, 0, 8192)[4096:]
add(queue, (1024,), None, orphan, None, np.int32(3))
expect("orphan", orphan, np.full(1024, 3, np.int32))
lent = ramp(1024)
borrower = cl.Buffer(ctx, mf.USE_HOST_PTR, hostbuf=lent)
add(queue, (1024,), None, borrower, orphan, np.int32(1))
with cl.enqueue_map_buffer(queue, borrower, cl.map_flags.READ, 0, 1024, np.int32)[0].base:
    same(lent, 4)
expect("borrower", borrower, lent)
cl.enqueue_migrate_mem_objects(queue, [whole]).wait()
for each in middle, low, whole:
    each.release()
