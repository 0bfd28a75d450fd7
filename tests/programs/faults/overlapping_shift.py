"""A copy between two sub-buffers that overlap. In rising order, as on one core, it comes out right."""
from common import FIXED, blank, download, kernel, np, queue, upload

shift = kernel("kernel void shift(global int *to, global const int *from) { to[get_global_id(0)] = from[get_global_id(0)]; }")
history = upload(np.arange(384, dtype=np.int32))
newer, older = history[512:], blank(1024) if FIXED else history[:1024]
shift(queue, (256,), (1,), older, newer)  # blame: aliased-arguments to
download(older, np.int32)
