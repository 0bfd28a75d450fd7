"""Forty steps of heat diffusion on a plate, from a stencil that loopy tiles and generates.
One kernel is launched many times over two buffers that swap roles, with tiles staged in local memory."""

import hashlib

import loopy as lp
import numpy as np
import pyopencl as cl
import pyopencl.array as cla

SIZE, STEPS, RATE = 128, 40, np.float32(0.2)
ctx = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(ctx)
kernel = lp.make_kernel(
    f"{{[row, col]: 1 <= row, col <= {SIZE}}}",
    "new[row, col] = (1 - 4*rate) * old[row, col]"
    " + rate * (old[row-1, col] + old[row+1, col] + old[row, col-1] + old[row, col+1])",
    [lp.GlobalArg("new, old", np.float32, shape=(SIZE + 2, SIZE + 2)), lp.ValueArg("rate", np.float32)],
    name="diffuse",
    lang_version=(2018, 2),
)
kernel = lp.split_iname(kernel, "row", 8, outer_tag="g.1", inner_tag="l.1")
kernel = lp.split_iname(kernel, "col", 16, outer_tag="g.0", inner_tag="l.0")
kernel = lp.add_prefetch(kernel, "old", ["row_inner", "col_inner"], fetch_bounding_box=True, default_tag="l.auto")
diffuse = kernel.executor(ctx)

plate = np.random.default_rng(13).random((SIZE + 2, SIZE + 2), np.float32)
old, new = cla.to_device(queue, plate), cla.to_device(queue, plate)
want = plate.astype(np.float64)
for _ in range(STEPS):
    diffuse(queue, new=new, old=old, rate=RATE)
    old, new = new, old
    around = want[:-2, 1:-1] + want[2:, 1:-1] + want[1:-1, :-2] + want[1:-1, 2:]
    want[1:-1, 1:-1] += RATE * (around - 4 * want[1:-1, 1:-1])

result = old.get()
error = np.abs(result - want).max()
print(f"ok {hashlib.sha256(result.tobytes()).hexdigest()[:16]}" if error < 1e-4 else f"WRONG {error:.3g}")
