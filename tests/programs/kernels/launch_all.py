"""Launches each kernel of a file once, with 64 work-items in groups of 16. A parameter's name says what it gets."""
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

ctx = cl.create_some_context(interactive=False)
queue, mf = cl.CommandQueue(ctx), cl.mem_flags
program = cl.Program(ctx, Path(__file__).with_name(sys.argv[1]).read_text()).build(["-cl-kernel-arg-info", *sys.argv[2:]])


def buffer(values, flags=mf.READ_WRITE):
    return cl.Buffer(ctx, flags | mf.COPY_HOST_PTR, hostbuf=values)


def image(channel_type, dtype, flags):
    layout = cl.ImageFormat(cl.channel_order.RGBA, channel_type)
    return cl.create_image(ctx, flags | mf.COPY_HOST_PTR, layout, (64, 2), hostbuf=np.arange(512).astype(dtype).reshape(2, 64, 4))


GIVEN = {
    "out": lambda: buffer(np.zeros(64, np.int32)),
    "more": lambda: buffer(np.zeros(256, np.int32)),
    "in": lambda: buffer(np.arange(64, dtype=np.int32), mf.READ_ONLY),
    "sink": lambda: buffer(np.zeros(64, np.int32), mf.WRITE_ONLY),
    "real": lambda: buffer(np.arange(64, dtype=np.float32) / 4 - 2),
    "nothing": lambda: None,
    "tile": lambda: cl.LocalMemory(64),
    "n": lambda: np.int32(64),
    "floats": lambda: image(cl.channel_type.FLOAT, np.float32, mf.READ_ONLY),
    "counts": lambda: image(cl.channel_type.UNSIGNED_INT8, np.uint8, mf.READ_ONLY),
    "canvas": lambda: image(cl.channel_type.FLOAT, np.float32, mf.WRITE_ONLY),
    "smooth": lambda: cl.Sampler(ctx, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.LINEAR),
}
for kernel in program.all_kernels():
    given = [GIVEN[kernel.get_arg_info(slot, cl.kernel_arg_info.NAME)]() for slot in range(kernel.num_args)]
    kernel(queue, (64,), (16,), *given).wait()
