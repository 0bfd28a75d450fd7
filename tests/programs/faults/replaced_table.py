"""A table that is replaced between two launches, without being set again."""
import numpy as np
import pyopencl as cl

from common import FIXED, download, kernel, queue, upload

look_up = kernel("kernel void look_up(global const int *table, global int *x) { x[get_global_id(0)] += table[3]; }")
table, x = upload(np.arange(8, dtype=np.int32)), upload(np.zeros(8, np.int32))
start = table.get_sub_region(0, 4)  # makes the driver hold on to it, so that this program never crashes
look_up.set_args(table, x)
for step in range(2):
    cl.enqueue_nd_range_kernel(queue, look_up, (8,), None).wait()  # blame: released-argument table
    table = upload(np.arange(8, dtype=np.int32) + step)
    if FIXED:
        look_up.set_arg(0, table)
download(x, np.int32)
