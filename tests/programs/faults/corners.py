"""Many faults, each in a form that is easy to miss or to pin on the wrong party. It has no `--fixed`."""
from common import blank, cl, ctx, download, kernels, mf, np, queue, random, upload

program = kernels("""
int at(global const int *p, int i) { return p[i]; }
kernel void ahead(global int *out, global const int *in) { out[get_global_id(0)] = at(in, get_global_id(0) + 1); }
kernel void bump(global int *x, int start) { x[start + get_global_id(0)] += 1; }
kernel void gather(global int *to, global const int *table) { to[0] = table[to[0]]; }
kernel void spill(global int *part) { part[get_global_id(0) + 1] = 7; }
kernel void flip(global int *x) {
    local int tile[16];
    tile[get_local_id(0)] = x[get_global_id(0)];
    x[get_global_id(0)] = tile[15 - get_local_id(0)];
}
kernel void first(global const int *x, global int *out) {
    local int shared[1];
    if (get_local_id(0) == 0) shared[0] = x[get_global_id(0)];
    if (get_local_id(0) == 15) out[get_group_id(0)] = shared[0];
}
kernel void swap(global int *x) {
    int i = get_global_id(0), other = x[i ^ 1];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[i] = other;
}
kernel void twice(global int *x, int add) { x[get_global_id(0)] = 2 * x[get_global_id(0)] + add; }
kernel void sum(global const float *x, volatile global uint *total) {
    uint seen;
    do seen = *total; while (atomic_cmpxchg(total, seen, as_uint(as_float(seen) + x[get_global_id(0)])) != seen);
}""")
bump, twice = program["bump"], program["twice"]
numbers, zero = np.arange(1, 257, dtype=np.int32), np.int32(0)


def svm():
    return cl.SVM(cl.csvm_empty(ctx, 256, np.int32))


def given_up(buffer):
    return cl.enqueue_map_buffer(queue, buffer, cl.map_flags.WRITE_INVALIDATE_REGION, 0, 256, np.int32)[0]


# A download that the driver drops, where the host could be suspected.
source, landing = svm(), np.zeros_like(numbers)
with source.map_rw(queue) as view:
    view[:] = numbers
cl.enqueue_copy(queue, cl.SVM(landing), source, is_blocking=False).wait()  # blame: transfer-mismatch

# Races in SVM and in arguments too large for Oclgrind, and a barrier with the wrong flag.
program["flip"](queue, (256,), (16,), source)  # blame: data-race tile
program["first"](queue, (5 << 20,), (16,), upload(np.ones(5 << 20, np.int32)), blank(5 << 18))  # blame: data-race shared
program["swap"](queue, (256,), (16,), upload(numbers))  # blame: data-race x

# Maps for overwriting: of what the host uploaded, and of results with one change.
given_up(upload(numbers)).base.release(queue)  # blame: invalidated-map-read
results = upload(numbers)
twice(queue, (256,), None, results, zero)
view, _ = cl.enqueue_map_buffer(queue, results, cl.map_flags.WRITE_INVALIDATE_REGION, 0, 256, np.int32)  # blame: invalidated-map-read
view[0] = 5
view.base.release(queue)

# Lent memory that is read in place, and SVM that is filled in place.
lent = cl.Buffer(ctx, mf.USE_HOST_PTR, hostbuf=numbers.copy())
twice(queue, (256,), None, lent, zero).wait()  # blame: unmapped-host-access x
direct = svm()
direct.mem[:] = numbers
twice(queue, (256,), None, direct, zero)  # blame: unmapped-host-access x, uninitialised-read x
direct.map_ro(queue).release()

# Bytes for words, and a sum that starts from nothing and whose last bits vary.
twice(queue, (16,), None, upload(np.ones(16, np.uint8)), zero)  # blame: argument-type x, out-of-bounds x
total = blank(4)
program["sum"](queue, (1024,), (4,), upload(random.random(1024, np.float32)), total)  # blame: uninitialised-read total
download(total, np.uint32)

# One array stages several parts. What is read back holds its last contents too, and that is no excuse.
staging, parts, pending = np.empty(64, np.float32), blank(1024), []
for part in range(4):
    staging[:] = part + 1
    pending.append(cl.enqueue_copy(queue, parts, staging, dst_offset=256 * part, is_blocking=False))  # blame: host-memory-race
download(parts, np.float32)

# Two launches at once leave snapshots that a later read disagrees with.
loose, both = cl.CommandQueue(ctx, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE), upload(numbers)
twice(loose, (256,), None, both, np.int32(1))
twice(loose, (256,), None, both, np.int32(2))  # blame: missing-dependency x
loose.finish()
download(both, np.int32)

# Out of bounds: in a function, in one round of many by an argument or by data, and from a sub-buffer into its parent.
program["ahead"](queue, (250,), None, blank(1000), upload(numbers[:250]))  # blame: out-of-bounds in
counts = upload(numbers[:250])
for turn in range(100):
    bump(queue, (4,), None, counts, np.int32(247 if turn == 77 else turn))  # blame: out-of-bounds x
for turn in range(20):
    program["gather"](queue, (1,), None, upload(np.int32([250 if turn == 13 else turn])), counts)  # blame: out-of-bounds table
whole = upload(numbers)
program["spill"](queue, (64,), None, whole[256:512])  # blame: out-of-bounds part
download(whole, np.int32)
