"""Fills a buffer row by row.   python rows.py ROWS BYTES"""

import sys

import numpy as np
import pyopencl as cl

rows, size = map(int, sys.argv[1:])
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
table = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(size // 4, np.int32))
for row in range(rows):
    cl.enqueue_copy(queue, table, np.full(16, row + 1, np.int32), dst_offset=64 * row)
