"""A large volume filled one slice at a time from a large constant table: few bytes are new."""

import numpy as np
import pyopencl as cl

from common import Bench

SOURCE = """
__kernel void fill_slice(__global const float *table, __global float *volume, ulong at) {
    size_t i = at + get_global_id(0);
    volume[i] = sqrt(table[i]);
}
"""
SLICE = 16384

bench = Bench(launches=50, kib=65536)
fill_slice = cl.Program(bench.ctx, SOURCE).build().fill_slice
table = bench.upload(np.random.default_rng(0).random(bench.floats, dtype=np.float32))
volume = bench.upload(np.zeros(bench.floats, np.float32))


def launch(step):
    fill_slice(bench.queue, (SLICE,), None, table, volume, np.uint64(step * SLICE % bench.floats))
    return [table, volume]


bench.run(launch)
