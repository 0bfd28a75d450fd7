"""One large launch each of six usual kinds of kernel. An argument multiplies the sizes, for a GPU."""

import sys

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void stream(global const float *x, global float *y, float a) {
    int i = get_global_id(0);
    y[i] = a * x[i] + y[i];
}
kernel void stencil(global const float *from, global float *to, int side) {
    int x = get_global_id(0), y = get_global_id(1), i = y * side + x;
    if (x > 0 && y > 0 && x < side - 1 && y < side - 1)
        to[i] = 0.25f * (from[i - 1] + from[i + 1] + from[i - side] + from[i + side]);
}
kernel void tiled_product(global const float *a, global const float *b, global float *c, int side) {
    local float left[16][16], right[16][16];
    int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < side; start += 16) {
        left[y][x] = a[row * side + start + x];
        right[y][x] = b[(start + y) * side + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * side + column] = sum;
}
kernel void reduction(global const float *x, global float *sums, local float *part) {
    int me = get_local_id(0);
    part[me] = x[get_global_id(0)];
    for (int live = get_local_size(0) / 2; live > 0; live /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < live) part[me] += part[me + live];
    }
    if (me == 0) sums[get_group_id(0)] = part[0];
}
kernel void histogram(global const float *x, global int *bins) {
    atomic_inc(&bins[(int)(x[get_global_id(0)] * 4096)]);
}
kernel void bodies(global const float4 *place, global float4 *pull, int count) {
    float4 here = place[get_global_id(0)], sum = 0;
    for (int other = 0; other < count; other++) {
        float4 gap = place[other] - here;
        float square = dot(gap, gap) + 0.01f;
        sum += gap / (square * sqrt(square));
    }
    pull[get_global_id(0)] = sum;
}
"""
side = 1024 * int(sys.argv[1] if sys.argv[1:] else 1)
ctx = cl.create_some_context(interactive=False)
queue, program = cl.CommandQueue(ctx), cl.Program(ctx, SOURCE).build()
values = np.random.default_rng(0).random(side * side, np.float32)
x, y = (cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=values) for _ in range(2))
bins = cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(4096, np.int32))
program.stream(queue, values.shape, (256,), x, y, np.float32(2))
program.stencil(queue, (side, side), (16, 16), x, y, np.int32(side))
program.tiled_product(queue, (side // 4, side // 4), (16, 16), x, x, y, np.int32(side // 4))
program.reduction(queue, values.shape, (256,), x, y, cl.LocalMemory(1024))
program.histogram(queue, values.shape, (256,), x, bins)
program.bodies(queue, (2 * side,), (256,), x, y, np.int32(2 * side)).wait()
