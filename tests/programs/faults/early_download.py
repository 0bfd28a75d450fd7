"""A read in an out-of-order queue that does not wait for the launch before it."""
from common import FIXED, cl, ctx, kernel, np, upload

loose = cl.CommandQueue(ctx, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
negate = kernel("kernel void negate(global short *x) { x[get_global_id(0)] = -x[get_global_id(0)]; }")
values = np.arange(1, 401, dtype=np.int16)
samples = upload(values)
negate(loose, values.shape, None, samples)
if FIXED:
    cl.enqueue_barrier(loose)
cl.enqueue_copy(loose, values, samples)  # blame: missing-dependency
loose.finish()
