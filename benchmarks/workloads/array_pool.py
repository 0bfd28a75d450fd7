"""Random keys mapped, summed, scanned and sorted with pyopencl's own array tools.
Every kernel is generated, and a memory pool hands the same buffers to one array after another."""

import hashlib

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl.algorithm import RadixSort
from pyopencl.clrandom import PhiloxGenerator
from pyopencl.elementwise import ElementwiseKernel
from pyopencl.reduction import ReductionKernel
from pyopencl.scan import InclusiveScanKernel
from pyopencl.tools import ImmediateAllocator, MemoryPool

ctx = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(ctx)
pool = MemoryPool(ImmediateAllocator(queue))
random = PhiloxGenerator(ctx, seed=11)
fold = ElementwiseKernel(ctx, "int *key, const int *raw, int step", "key[i] = (raw[i] * step) % 4093", "fold")
energy = ReductionKernel(ctx, np.int64, "0", "a + b", "(long) key[i] * key[i]", "const int *key", name="energy")
running = InclusiveScanKernel(ctx, np.int32, "a + b", neutral="0")
sort = RadixSort(ctx, "int *values", key_expr="values[i]", sort_arg_names=["values"])

got, want = [], []
for step in (3, 5, 7):
    raw = cla.empty(queue, 100_000, np.int32, allocator=pool)
    random.fill_uniform(raw, a=0, b=1 << 20)
    keys = cla.empty_like(raw)
    fold(keys, raw, step)
    total = energy(keys, allocator=pool)
    sums = running(keys, cla.empty_like(keys), allocator=pool)
    (ordered,), _ = sort(keys, key_bits=12, allocator=pool)
    host = raw.get().astype(np.int64) * step % 4093
    got += [total.get().ravel(), sums.get(), (2 * ordered + 1).get(), [np.unique(host).size]]
    want += [[host @ host], host.cumsum(), 2 * np.sort(host) + 1, [4093]]  # sound draws reach every key

result = np.concatenate(got)
error = np.abs(result - np.concatenate(want)).max()
print(f"ok {hashlib.sha256(result.tobytes()).hexdigest()[:16]}" if error == 0 else f"WRONG {error:.3g}")
