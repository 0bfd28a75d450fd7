"""Each side of the group is allowed, but not their product."""
from common import FIXED, blank, download, kernel, np, queue

shade = kernel("kernel void shade(global uchar *p) { p[get_global_id(1) * 96 + get_global_id(0)] = 200; }")
picture, side = blank(96 * 96), 8 if FIXED else 48
shade(queue, (96, 96), (side, side), picture)  # blame: work-group-limit target=oclgrind
download(picture, np.uint8)
