"""Counters lent to the device, which the host sets back to their first value between rounds."""
from common import FIXED, cl, ctx, download, kernel, mf, np, queue

step = kernel("kernel void step_on(global int *counters) { counters[get_global_id(0)] += 3; }")
lent = np.zeros(1024, np.int32)
counters = cl.Buffer(ctx, mf.READ_WRITE | mf.USE_HOST_PTR, hostbuf=lent)
for _ in range(2):
    step(queue, lent.shape, None, counters).wait()  # blame: unmapped-host-access counters
    if FIXED:
        cl.enqueue_fill_buffer(queue, counters, np.int32(0), 0, lent.nbytes)
    else:
        lent[:] = 0
download(counters, np.int32)
