"""An image is uploaded without blocking, and its array wiped straight away."""
from common import FIXED, cl, ctx, mf, np, queue, random

pixels = random.integers(1, 255, (16, 16, 4), np.uint8)
layout = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT8)
image = cl.create_image(ctx, mf.READ_ONLY, layout, shape=(16, 16))
sent = cl.enqueue_copy(queue, image, pixels, origin=(0, 0), region=(16, 16), is_blocking=FIXED)  # blame: host-memory-race
pixels[8:] = 0
queue.finish()
