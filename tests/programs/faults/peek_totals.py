"""Part of a result, copied once and then read through a map for overwriting. This driver keeps the data."""
from common import FIXED, blank, cl, kernel, np, queue

ramp = kernel("kernel void ramp(global float *to) { to[get_global_id(0)] = 1 + get_global_id(0); }")
work, totals = blank(2048), blank(2048)
ramp(queue, (512,), None, work)
cl.enqueue_copy(queue, totals, work)
how = cl.map_flags.READ if FIXED else cl.map_flags.WRITE_INVALIDATE_REGION
view, _ = cl.enqueue_map_buffer(queue, totals, how, 1024, 100, np.float32)  # blame: invalidated-map-read
with view.base:
    print(view.sum())
