"""Sound kernels, one launch of each. `popcount`, `hadd`, `fmax` and `mul_hi` are there for a bad compiler to spoil."""
import numpy as np
import pyopencl as cl

SOURCE = """typedef struct { int hits; float2 at; } particle;
#define BITS(x) popcount((uint)(x))

float2 moved(particle *p, float by) {
    p->hits++;
    return p->at + by;
}

kernel void tour(global particle *all, global int *pairs, local int *tile, int rounds) {
    int i = get_global_id(0) + 4 * get_global_id(1);
    particle p = all[i];
    for (int round = 0; round < rounds; round++) {
        if (round == 1) continue;
        p.at = moved(&p, 0.5f);
    }
    tile[get_local_id(0)] = -i;
    barrier(CLK_LOCAL_MEM_FENCE);
    global int *mine = pairs + 2 * (7 - i);
    vstore2((int2)(i, tile[0]), 0, mine);
    all[i] = p;
}

kernel void totals(global const uint *words, global uint *sums) {
    local uint part[16];
    int me = get_local_id(0);
    uint word = words[get_global_id(0)];
    if (me == 11)
        word = BITS(word) * 3;
    part[me] = word;
    for (int width = 8; width; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < width) part[me] += part[me + width];
    }
    if (me == 0) sums[get_group_id(0)] = part[0];
}

kernel void peaks(global const float *signal, global float *out) {
    int i = get_global_id(0);
    float scaled = signal[i] * 1.1f + 0.3f;
    float floored = fmax(0.25f, scaled);
    out[i] = floored;
}

kernel void shy(global uint *x) {
    uint a = x[0] + 1;
    uint b = hadd(a += 2, 7u);
    x[0] = a + b;
}

kernel void late(global uint *x) {
    uint v = x[0];
    for (int i = 0; i < 40000; i++)
        v = v * 3 + i;
    v = mul_hi(v, 77777u);
    x[0] = v;
}
"""
ctx = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(ctx)
program = cl.Program(ctx, SOURCE).build()


def upload(array):
    return cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)


particles = np.zeros(8, [("hits", "i4"), ("padding", "i4"), ("at", "f4", 2)])
particles["at"] = np.arange(16).reshape(8, 2)
signal = np.linspace(-1, 1, 32, dtype=np.float32)
signal[[5, 9]] = np.nan
words = np.random.default_rng(1).integers(0, 1 << 20, 64, dtype=np.uint32)
buffers = [upload(each) for each in (particles, np.zeros(18, "i4"), words, np.zeros(4, "u4"), signal, np.zeros(32, "f4"))]
first, second = upload(np.ones(1, "u4")), upload(np.ones(1, "u4"))
program.tour(queue, (4, 2), (4, 1), *buffers[:2], cl.LocalMemory(16), np.int32(9))
program.totals(queue, (64,), (16,), *buffers[2:4])
program.peaks(queue, (32,), None, *buffers[4:])
program.shy(queue, (1,), None, first)
program.late(queue, (1,), None, second)
queue.finish()
