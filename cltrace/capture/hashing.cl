// XXH3-128 of 64 KiB chunks, a work-group for each. The host defines LANES, and the words of the hash's secret:
// STRIPE_KEYS from its byte 0, LAST_KEYS from 121, LOW_KEYS from 11 and HIGH_KEYS from 117.
#define WORDS 8192
#define BLOCKS 64

ulong8 absorb(ulong8 words, ulong8 keys) {
    ulong8 mixed = words ^ keys;
    return words.s10325476 + (mixed & 0xFFFFFFFFUL) * (mixed >> 32);
}

ulong merge(ulong8 state, ulong8 keys, ulong start) {
    ulong8 mixed = state ^ keys;
    ulong4 folded = (mixed.even * mixed.odd) ^ mul_hi(mixed.even, mixed.odd);
    ulong hash = start + folded.x + folded.y + folded.z + folded.w;
    hash = (hash ^ (hash >> 37)) * 0x165667919E3779F9UL;
    return hash ^ (hash >> 32);
}

// `staging` gets each chunk that is not what `previous` last saw, and after all chunks three words for each:
// the hash, and the ticket with its lowest bit set if the chunk was copied.
__kernel void cltrace_hash(__global const ulong *memory, __global ulong *previous, __global ulong *staging,
                           ulong first_word, ulong ticket) {
    __local ulong8 sums[BLOCKS];
    __local int changed;
    size_t chunk = get_group_id(0), lane = get_local_id(0);
    __global const ulong *words = memory + first_word + chunk * WORDS;

    for (size_t block = lane; block < BLOCKS; block += LANES) {
        __global const ulong *stripes = words + block * 128;
        ulong8 sum = absorb(vload8(15, stripes), vload8(0, block == BLOCKS - 1 ? LAST_KEYS : STRIPE_KEYS + 15));
        for (int stripe = 0; stripe < 15; stripe++)
            sum += absorb(vload8(stripe, stripes), vload8(0, STRIPE_KEYS + stripe));
        sums[block] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane == 0) {
        ulong8 state = (ulong8)(0xC2B2AE3DUL, 0x9E3779B185EBCA87UL, 0xC2B2AE3D27D4EB4FUL, 0x165667B19E3779F9UL,
                                0x85EBCA77C2B2AE63UL, 0x85EBCA77UL, 0x27D4EB2F165667C5UL, 0x9E3779B1UL);
        for (int block = 0; block < BLOCKS - 1; block++) {
            state += sums[block];
            state = (state ^ (state >> 47) ^ vload8(2, STRIPE_KEYS)) * 0x9E3779B1UL;
        }
        state += sums[BLOCKS - 1];
        ulong high = merge(state, vload8(0, HIGH_KEYS), ~(65536 * 0xC2B2AE3D27D4EB4FUL));
        ulong low = merge(state, vload8(0, LOW_KEYS), 65536 * 0x9E3779B185EBCA87UL);
        changed = previous[2 * chunk] != high || previous[2 * chunk + 1] != low;
        __global ulong *result = staging + get_num_groups(0) * WORDS + 3 * chunk;
        result[0] = previous[2 * chunk] = high;
        result[1] = previous[2 * chunk + 1] = low;
        result[2] = ticket | changed;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (changed)
        for (size_t word = lane; word < WORDS; word += LANES) staging[chunk * WORDS + word] = words[word];
}
