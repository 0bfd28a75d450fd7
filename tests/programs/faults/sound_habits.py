"""Correct code that looks like each of the faults. Diagnosis must clear it of all."""
from common import blank, cl, ctx, download, kernels, mf, np, queue, random, upload

program = kernels("""
typedef struct { char tag; float weight; } item;
kernel void clear(global int *x) { x[get_global_id(0)] = 0; }
kernel void bump(global int *x, uint seed) { x[get_global_id(0)] += seed % 7 + 1; }
kernel void add(global int *sum, global int *a, global int *b) { int i = get_global_id(0); sum[i] = a[i] + b[i]; }
kernel void make(global item *to) { item made; made.tag = 1; made.weight = 2; to[get_global_id(0)] = made; }
kernel void swirl(global float2 *z, global const uchar *unused) { z[get_global_id(0)] = z[get_global_id(0)].yx; }
kernel void maybe(global int *x, global const int *extra, int use) { if (use) x[0] = extra[0]; }
""")
clear, bump, add = program["clear"], program["bump"], program["add"]
N, SEED = 256, np.uint32(0x3F9E3779)
numbers = random.integers(1, 99, N, np.int32)

# A kernel clears new memory, which held zeros anyway, and another adds to it in place.
total, terms = blank(4 * N), upload(numbers)
clear(queue, (N,), None, total)
add(queue, (N,), None, total, total, terms)
download(total, np.int32)

# One host array is the source of a write, and then the target of a read.
staging = numbers.copy()
sent = cl.enqueue_copy(queue, total, staging, is_blocking=False)
bump(queue, (N,), None, total, SEED)
cl.enqueue_copy(queue, staging, total)

# Two reads into one array, and a write from it, with no wait between.
pending = [cl.enqueue_copy(queue, staging, each, is_blocking=False) for each in (terms, total)]
pending.append(cl.enqueue_copy(queue, terms, staging, is_blocking=False))
queue.finish()

# Uploads through maps for overwriting: over results, of the same data again, and of zeros.
bump(queue, (N,), None, total, SEED)
for values in numbers, numbers, 0:
    view, _ = cl.enqueue_map_buffer(queue, total, cl.map_flags.WRITE_INVALIDATE_REGION, 0, N, np.int32)
    with view.base:
        view[:] = values
    add(queue, (N,), None, terms, total, total)

# Two queues work on the halves of a buffer, and both read a third.
other, results = cl.CommandQueue(ctx), [blank(4 * N), blank(4 * N)]
queue.finish()
for each, start in (queue, 0), (other, N // 2):
    bump(each, (N // 2,), None, total, SEED, global_offset=(start,))
    add(each, (N,), None, results[start > 0], terms, terms)
cl.wait_for_events([cl.enqueue_marker(other), cl.enqueue_marker(queue)])

# Two queues fill alternate columns.
for each, column in (queue, 0), (other, 32):
    pending.append(cl.enqueue_copy(each, total, numbers, buffer_origin=(column, 0), host_origin=(0, 0), region=(32, 8),
                                   buffer_pitches=(64,), is_blocking=False))
other.finish()
queue.finish()

# The device changes lent memory, with and without a wait between launches.
lent = cl.Buffer(ctx, mf.USE_HOST_PTR, hostbuf=numbers.copy())
for turn in range(4):
    done = bump(queue, (N,), None, lent, SEED)
    if turn % 2:
        done.wait()

# Padding that nothing writes, types that differ only in name, and an unwritten argument that goes unused.
items = blank(8 * N)
program["make"](queue, (N,), None, items)
download(items, np.dtype([("tag", "i1"), ("weight", "f4")], align=True))
program["swirl"](queue, (8,), None, upload(np.ones(8, np.complex64)), terms)
program["maybe"](queue, (1,), None, total, blank(4), np.int32(0))
download(total, np.uint32)

more = kernels("""
#pragma pack(push, 1)
typedef struct { char tag; int count; } tight;
#pragma pack(pop)
kernel void counts(global const tight *x, global int *to) { to[get_global_id(0)] = x[get_global_id(0)].count; }
kernel void part(global const int *x, global int *y, int at) { y[at + get_global_id(0)] = 2 * x[at + get_global_id(0)]; }
kernel void total(global const float *x, volatile global uint *sum) {
    uint seen;
    do seen = *sum; while (atomic_cmpxchg(sum, seen, as_uint(as_float(seen) + x[get_global_id(0)])) != seen);
}""")

# Records packed by a pragma, and floats added atomically.
more["counts"](queue, (N,), None, upload(np.ones(N, [("tag", "i1"), ("count", "i4")])), total)
more["total"](queue, (N,), None, upload(np.ones(N, np.float32)), upload(np.zeros(1, np.uint32)))

# Two queues take turns to upload, work on and download parts of the same two buffers.
queue.finish()
inputs, outputs, fetched = blank(4 * N), blank(4 * N), np.empty_like(numbers)
for each, at in zip((queue, other) * 2, range(0, N, 64), strict=True):
    pending.append(cl.enqueue_copy(each, inputs, numbers[at : at + 64], dst_offset=4 * at, is_blocking=False))
    more["part"](each, (64,), None, inputs, outputs, np.int32(at))
    pending.append(cl.enqueue_copy(each, fetched[at : at + 64], outputs, src_offset=4 * at, is_blocking=False))
other.finish()
queue.finish()

# The host changes a lent array, and then uploads it.
cl.enqueue_copy(queue, lent.hostbuf, lent)
lent.hostbuf[:] += 1
cl.enqueue_copy(queue, lent, lent.hostbuf)

# A map for overwriting clears what a kernel has just cleared.
clear(queue, (N,), None, total)
view, _ = cl.enqueue_map_buffer(queue, total, cl.map_flags.WRITE_INVALIDATE_REGION, 0, N, np.int32)
with view.base:
    view[:] = 0
download(total, np.int32)
