"""Paints a sunset and dithers it to four levels a colour.

The bug: `dither` finds its place in the pattern from the work-item's place in its group, and the launch leaves the
group size to the driver. It looks right wherever the driver happens to choose multiples of four. `--fixed` uses the
pixel's own position.
"""

import sys

import numpy as np
import pyopencl as cl

SOURCE = """
__kernel void sunset(__global float4 *colours) {
    int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    float2 at = (float2)(x, y) / width;
    float4 colour = mix((float4)(0.1f, 0.1f, 0.45f, 1), (float4)(1, 0.45f, 0.2f, 1), min(at.y * 2.2f, 1.0f));
    float2 from_sun = at - (float2)(0.62f, 0.37f);
    colour += (float4)(1, 0.85f, 0.45f, 0) * 0.004f / (0.002f + dot(from_sun, from_sun));
    int ridge = 112 + abs(x % 110 - 55) / 2 - abs(x % 46 - 23) / 3;
    if (y > ridge) colour = (float4)(0.3f, 0.1f, 0.35f, 1) * (1 - (y - ridge) / 70.0f);
    colours[y * width + x] = clamp(colour, 0.0f, 1.0f);
}

__constant int BAYER[4][4] = {{0, 8, 2, 10}, {12, 4, 14, 6}, {3, 11, 1, 9}, {15, 7, 13, 5}};

__kernel void dither(__global const float4 *colours, __global uchar4 *picture) {
    int pixel = get_global_id(1) * get_global_size(0) + get_global_id(0);
    int threshold = BAYER[get_local_id(1) % 4][get_local_id(0) % 4];
    uchar3 levels = convert_uchar3(colours[pixel].xyz * 3 + (threshold + 0.5f) / 16);
    picture[pixel] = (uchar4)(levels * (uchar)85, 255);
}
"""
WIDTH, HEIGHT = 256, 160

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
source = SOURCE.replace("get_local_id", "get_global_id") if "--fixed" in sys.argv else SOURCE
program = cl.Program(context, source).build()
colours = cl.Buffer(context, cl.mem_flags.READ_WRITE, HEIGHT * WIDTH * 16)
picture = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, HEIGHT * WIDTH * 4)

program.sunset(queue, (WIDTH, HEIGHT), None, colours)
program.dither(queue, (WIDTH, HEIGHT), None, colours, picture)
pixels = np.empty((HEIGHT, WIDTH, 4), np.uint8)
cl.enqueue_copy(queue, pixels, picture)
print(f"mean brightness: {pixels[..., :3].mean():.1f}")
