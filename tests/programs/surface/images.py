"""Images of two and three dimensions, and samplers."""

import numpy as np
import pyopencl as cl

from common import ctx, expect, mf, queue, ramp, same, upload

SOURCE = """
__kernel void mirror(__read_only image2d_t from, sampler_t how, __write_only image2d_t to) {
    int x = get_global_id(0), y = get_global_id(1);
    write_imagei(to, (int2)(x, y), read_imagei(from, how, (int2)(get_global_size(0) - 1 - x, y)));
}
"""
rgba = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.SIGNED_INT32)
padded = ramp(6, 10, 4)
source = cl.create_image(ctx, mf.COPY_HOST_PTR, rgba, (8, 6), (160,), padded)
target = cl.create_image(ctx, mf.READ_WRITE, rgba, (8, 6))
nearest = cl.Sampler(ctx, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
cl.Program(ctx, SOURCE).build().mirror(queue, (8, 6), None, source, nearest, target)
model = padded[:, 7::-1].copy()

cl.enqueue_copy(queue, target, -padded, origin=(1, 1), region=(3, 2), pitches=(160,))
model[1:3, 1:4] = -padded[:2, :3]
cl.enqueue_fill_image(queue, target, np.array([1, 2, 3, 4], np.int32), (6, 4), (2, 2))
model[4:, 6:] = 1, 2, 3, 4
cl.enqueue_copy(queue, target, source, src_origin=(0, 0), dest_origin=(0, 5), region=(2, 1))
model[5, :2] = padded[0, :2]
flat = upload(ramp(64))
cl.enqueue_copy(queue, flat, target, offset=16, origin=(1, 1), region=(2, 2))
cl.enqueue_copy(queue, target, flat, offset=128, origin=(4, 0), region=(2, 1))
expect("flat", flat, np.r_[ramp(4), model[1:3, 1:3].ravel(), ramp(64)[20:]])
model[0, 4:6] = ramp(64)[32:40].reshape(2, 4)

view, _, pitch, _ = cl.enqueue_map_image(queue, target, cl.map_flags.WRITE, (0, 3), (8, 1), (8, 4), np.int32)
view[2] = model[3, 2] = 99
view.base.release(queue)
back = np.empty_like(model)
cl.enqueue_copy(queue, back, target, origin=(0, 0), region=(8, 6))
same(back, model)
expect("target", target, model)

cube = ramp(3, 4, 5, 4)
volume = cl.create_image(ctx, mf.COPY_HOST_PTR | mf.READ_ONLY, rgba, (5, 4, 3), hostbuf=cube.copy())
cl.enqueue_copy(queue, volume, -ramp(2, 2, 2, 4), origin=(1, 1, 1), region=(2, 2, 2))
cube[1:, 1:3, 1:3] = -ramp(2, 2, 2, 4)
expect("volume", volume, cube)
