"""Running maxima, of which only the first quarter was cleared: the size is in bytes."""
from common import FIXED, blank, cl, download, kernels, np, queue, random, upload

program = kernels("""
kernel void peak(global const int *x, global int *most) { int i = get_global_id(0); most[i] = max(most[i], x[i]); }
kernel void halve(global int *to, global const int *from) { to[get_global_id(0)] = from[get_global_id(0)] / 2; }""")
frame, most, half = upload(random.integers(1, 99, 128, np.int32)), blank(512), blank(512)
cl.enqueue_fill_buffer(queue, most, np.int32(0), 0, 512 if FIXED else 128)
program["peak"](queue, (128,), None, frame, most)  # blame: uninitialised-read most
program["halve"](queue, (128,), None, half, most)
download(half, np.int32)
