"""A noisy field smoothed back and forth between two buffers: every byte is new at every step."""

import numpy as np
import pyopencl as cl

from common import Bench

SOURCE = """
__kernel void diffuse(__global const float *before, __global float *after) {
    size_t i = get_global_id(0), last = get_global_size(0) - 1;
    after[i] = 0.9f * before[i] + 0.05f * (before[i ? i - 1 : last] + before[i < last ? i + 1 : 0]);
}
"""

bench = Bench(launches=400, kib=4096)
diffuse = cl.Program(bench.ctx, SOURCE).build().diffuse
noise = np.random.default_rng(0).random(bench.floats, dtype=np.float32)
fields = [bench.upload(noise), bench.upload(noise)]


def launch(step):
    before, after = fields[step % 2], fields[1 - step % 2]
    diffuse(bench.queue, (bench.floats,), None, before, after)
    return [before, after]


bench.run(launch)
