"""A volume that is allocated empty, past the device's limit, and cleared."""
from common import FIXED, cl, ctx, mf, np, queue

size = queue.device.max_mem_alloc_size // 2 if FIXED else queue.device.max_mem_alloc_size + 4096
volume = cl.Buffer(ctx, mf.READ_WRITE, size)  # blame: over-allocation-limit quirk=short-alloc
cl.enqueue_fill_buffer(queue, volume, np.uint8(9), 0, size).wait()
