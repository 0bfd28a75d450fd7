"""A histogram without atomics."""
from common import FIXED, download, kernel, np, queue, random, upload

tally = kernel("""kernel void tally(global const uchar *pixels, global uint *bins) {
    uchar level = pixels[get_global_id(0)];
    %s;
}""" % ("atomic_inc(bins + level)" if FIXED else "bins[level]++"))
pixels, bins = upload(random.integers(0, 16, 256, np.uint8)), upload(np.zeros(16, np.uint32))
tally(queue, (256,), (32,), pixels, bins)  # blame: data-race bins
download(bins, np.uint32)
