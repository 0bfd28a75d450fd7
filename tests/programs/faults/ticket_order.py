"""Work-items take tickets from an atomic counter, in an order that differs from device to device and run to run."""
from common import FIXED, blank, download, kernel, np, queue, upload

draw = kernel("""kernel void draw(global int *next, global int *holders) {
    int i = get_global_id(0), ticket = atomic_inc(next);
    holders[%s] = i;
}""" % ("i" if FIXED else "ticket"))
counter, holders = upload(np.zeros(1, np.int32)), blank(4 << 14)
draw(queue, (1 << 14,), (4,), counter, holders)  # blame: nondeterministic holders target=oclgrind
download(holders, np.int32)
