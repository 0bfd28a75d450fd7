"""Three launches of one kernel with a gain each, which the driver runs with the last gain."""
from common import FIXED, download, kernel, np, queue, upload

stage = kernel("kernel void stage(global float *x, int bias, float gain) { x[get_global_id(0)] *= gain + bias; }")
signal = upload(np.arange(1, 65, dtype=np.float32))
for gain in 2, 3, 5:
    stage(queue, (64,), None, signal, np.int32(1), np.float32(gain))  # blame: late-arguments gain quirk=late-args
    if FIXED:
        queue.finish()
download(signal, np.float32)
