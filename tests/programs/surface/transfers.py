"""Rectangular copies, transfers that don't block, and every kind of map."""

import numpy as np
import pyopencl as cl

from common import ctx, expect, queue, ramp, same, upload

model, host = ramp(4, 8, 16), -ramp(3, 6, 10)
volume, other = upload(model), upload(np.zeros_like(model))
shape = {"region": (20, 3, 2), "buffer_pitches": (64, 512), "host_pitches": (40, 240)}
cl.enqueue_copy(queue, volume, host, buffer_origin=(8, 1, 1), host_origin=(4, 2, 0), **shape)
model[1:3, 1:4, 2:7] = host[:2, 2:5, 1:6]
cl.enqueue_copy(queue, host, volume, buffer_origin=(0, 0, 0), host_origin=(0, 0, 1), **shape)
same(host[1:, :3, :5], model[:2, :3, :5])
pitches = {"src_pitches": (64, 512), "dst_pitches": (64, 512)}
cl.enqueue_copy(queue, other, volume, src_origin=(4, 0, 1), dst_origin=(0, 2, 0), region=(32, 4, 2), **pitches)
copied = np.zeros_like(model)
copied[:2, 2:6, :8] = model[1:3, :4, 1:9]
cl.enqueue_copy(queue, other, volume, byte_count=64, src_offset=128, dst_offset=1024)
copied.flat[256:272] = model.flat[32:48]
expect("other", other, copied)

late, back = np.asfortranarray(ramp(4, 4)), np.empty(16, np.int32)
sending = cl.enqueue_copy(queue, volume, late, dst_offset=64, is_blocking=False)
model.flat[16:32] = late.T.ravel()
cl.enqueue_copy(queue, back, volume, src_offset=64, is_blocking=False)  # dropping its event waits
same(back, model.flat[16:32])
cl.enqueue_copy(queue, volume, b"\1\0\0\0")
model.flat[0] = 1

for at, flags in enumerate((cl.map_flags.READ | cl.map_flags.WRITE, cl.map_flags.WRITE_INVALIDATE_REGION), 1):
    view, event = cl.enqueue_map_buffer(queue, volume, flags, 512 * at, (8, 16), np.int32, is_blocking=False)
    event.wait()
    view[:] = model[at] = 7 * ramp(8, 16)
    view.base.release(queue)
view = cl.enqueue_map_buffer(queue, volume, cl.map_flags.WRITE, 1536, 128, np.int32)[0]
view[5] = model[3].flat[5] = 55
del view  # which unmaps it
final = np.empty_like(model)
cl.enqueue_copy(queue, final, volume)
same(final, model)
expect("volume", volume, model)
print(ctx.num_devices)
