"""A copy from one SVM allocation to another, which the driver drops."""
from common import FIXED, cl, ctx, kernels, np, queue

program = kernels("""
kernel void cubes(global long *to) { long i = get_global_id(0); to[i] = i * i * i; }
kernel void move(global long *to, global const long *from) { to[get_global_id(0)] = from[get_global_id(0)]; }""")
live, backup = (cl.SVM(cl.csvm_empty(ctx, 300, np.int64)) for _ in range(2))
program["cubes"](queue, (300,), None, live)
cl.enqueue_svm_memfill(queue, backup, np.int64(-1))
if FIXED:
    program["move"](queue, (300,), None, backup, live)
else:
    cl.enqueue_copy(queue, backup, live)  # blame: transfer-mismatch quirk=svm-copy-noop
queue.finish()
