"""A float for a parameter that counts."""
from common import FIXED, blank, download, kernel, np, queue

clip = kernel("kernel void clip(global int *to, int limit) { to[get_global_id(0)] = min((int)get_global_id(0), limit); }")
levels = blank(256)
clip(queue, (64,), None, levels, (np.int32 if FIXED else np.float32)(20))  # blame: argument-type limit
download(levels, np.int32)
