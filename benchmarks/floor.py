"""Prints the seconds that one thread needs to copy bytes from the device, hash them and write them to a file.

    python benchmarks/floor.py PIECES KIB FILE

Each piece is one non-blocking read into pinned memory. Knowing which bytes are new is taken as free.
"""

import sys
import time

import numpy as np
import pyopencl as cl
import xxhash

BATCH, CHUNK = 4 << 20, 1 << 16
pieces, size = int(sys.argv[1]), int(sys.argv[2]) << 10
ctx = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(ctx)
source = cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.random.default_rng(0).bytes(size))
pinned = cl.Buffer(ctx, cl.mem_flags.ALLOC_HOST_PTR, BATCH)
host, _ = cl.enqueue_map_buffer(queue, pinned, cl.map_flags.WRITE, 0, BATCH, np.uint8)
places, step = np.split(host, BATCH // size), min(size, CHUNK)

start = time.perf_counter()
with open(sys.argv[3], "wb", buffering=0) as file:
    for done in range(0, pieces, len(places)):
        events = [cl.enqueue_copy(queue, place, source, is_blocking=False) for place in places[: pieces - done]]
        queue.finish()
        for at in range(0, len(events) * size, step):
            xxhash.xxh3_128_digest(host.data[at : at + step])
        file.write(host.data[: len(events) * size])
print(time.perf_counter() - start)
