"""Two local arrays that fit one at a time."""
from common import FIXED, blank, cl, download, kernel, np, queue

swap = kernel("""kernel void swap(global int *out, local int *left, local int *right) {
    int i = get_local_id(0);
    left[i] = i; right[i] = -i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = left[15 - i] * right[i];
}""")
out, (small, large) = blank(64), map(cl.LocalMemory, (64, 64) if FIXED else (16_000, 20_000))
swap(queue, (16,), (16,), out, small, large)  # blame: local-memory-limit right target=oclgrind
download(out, np.int32)
