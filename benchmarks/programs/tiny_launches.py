"""Many launches that do almost nothing: the cost of a call."""

import numpy as np
import pyopencl as cl

from common import Bench

SOURCE = "__kernel void bump(__global float *values, float by) { values[get_global_id(0)] += by; }"

bench = Bench(launches=50_000, kib=4)
bump = cl.Program(bench.ctx, SOURCE).build().bump
bump.set_scalar_arg_dtypes([None, np.float32])
values = bench.upload(np.zeros(bench.floats, np.float32))


def launch(step):
    bump(bench.queue, (bench.floats,), None, values, step)
    return [values]


bench.run(launch)
