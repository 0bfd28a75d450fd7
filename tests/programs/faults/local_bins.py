"""Each group counts into local bins, and only half of them are cleared."""
from common import FIXED, blank, cl, download, kernel, np, queue, random, upload

count = kernel("""
#define SHARED __local
kernel void count(global const uchar *values, global uint *totals, local uint *unused) {
#if 1
    SHARED uint bins[2][16] __attribute__((aligned(16))), spare;  // 32 bins
#endif
    int me = get_local_id(0);
    bins[0][me] = 0; %s
    barrier(CLK_LOCAL_MEM_FENCE);
    uchar value = values[get_global_id(0)];
    atomic_inc(&bins[value / 16][value %% 16]);
    barrier(CLK_LOCAL_MEM_FENCE);
    totals[get_global_id(0)] = bins[0][me] + bins[1][me];
}""" % ("bins[1][me] = 0;" * FIXED))
values, totals = upload(random.integers(0, 32, 64, np.uint8)), blank(256)
count(queue, (64,), (16,), values, totals, cl.LocalMemory(8))  # blame: uninitialised-read totals
download(totals, np.uint32)
