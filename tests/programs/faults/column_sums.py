"""Row totals of a table that came in column order."""
import numpy as np
import pyopencl as cl

from common import FIXED, blank, download, kernel, queue, random

totals = kernel("""kernel void totals(global const int *table, global int *sums, int rows, int width) {
    int y = get_global_id(0), sum = 0;
    for (int x = 0; x < width; x++) { int at = %s; sum += table[at]; }
    sums[y] = sum; }""" % ("x * rows + y" if FIXED else "y * width + x"))
table, sums = blank(4 * 6 * 10), blank(4 * 6)
cl.enqueue_copy(queue, table, np.asfortranarray(random.integers(0, 99, (6, 10), np.int32)))
totals(queue, (6,), None, table, sums, np.int32(6), np.int32(10))  # blame: array-layout table
download(sums, np.int32)
