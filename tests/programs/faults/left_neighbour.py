"""A difference that reads one element before its input."""
from common import FIXED, blank, download, kernel, np, queue, random, upload

slope = kernel("""kernel void slope(global float *change, global const float *height) {
    int i = get_global_id(0);
    change[i] = height[i] - height[%s];
}""" % ("max(i - 1, 0)" if FIXED else "i - 1"))
height, change = upload(random.random(200, np.float32)), blank(800)
slope(queue, (200,), None, change, height)  # blame: out-of-bounds height
download(change, np.float32)
