"""Every way of setting arguments, and of sizing a launch."""

import numpy as np
import pyopencl as cl
from pyopencl import cltypes

from common import ADD, ctx, expect, queue, ramp, upload

SOURCE = """
typedef struct { char tag; int amount; } order;
__kernel void mixed(__global int *to, __local int *tile, order given, int4 four, char tiny, ulong wide, float real) {
    tile[get_local_id(0)] = get_global_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    to[get_global_id(0)] = tile[7 - get_local_id(0)] + given.amount * given.tag + four.w + tiny + (wide >> 40) + real;
}
"""
program = cl.Program(ctx, SOURCE + ADD).build()
kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
order = np.array((2, 50), np.dtype([("tag", "i1"), ("amount", "i4")], align=True))[()]
given = cl.LocalMemory(32), order, cltypes.make_int4(0, 0, 0, 1000)
wanted = ramp(8, 8)[:, ::-1].ravel() + 100 + 1000 - 3 + 2 + 7

plain, typed = upload(ramp(64)), upload(ramp(64))
kernels["mixed"](queue, (64,), (8,), plain, *given, np.int8(-3), np.uint64(2 << 40), np.float32(7))
mixed = cl.Kernel(program, "mixed")
mixed.set_scalar_arg_dtypes([None, None, None, None, np.int8, np.uint64, np.float32])
mixed(queue, (8,), (8,), typed, *given, -3, 2 << 40, 7, g_times_l=True)
expect("plain", plain, wanted)
expect("typed", typed, wanted)

add, model = kernels["add"], ramp(64)
values = upload(model)
add.set_args(values, values, np.int32(1))
cl.enqueue_nd_range_kernel(queue, add, (32,), None, (16,))
model[16:48] += 1
add.set_arg(2, b"\5\0\0\0")
add.set_arg(1, None)
cl.enqueue_nd_range_kernel(queue, add, (4,), (2,))
model[:4] = 5
add(queue, (0,), None, values, values, np.int32(9), allow_empty_ndrange=True).wait()
expect("values", values, model)
