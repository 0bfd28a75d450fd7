"""Large traces for benchmarks/viewer.py, written directly, since recording them would take far longer."""

from pathlib import Path

import numpy as np

from cltrace.opencl.calls import LAUNCH
from cltrace.opencl.roles import Role
from cltrace.store.writer import TraceWriter

DEVICE, CONTEXT, QUEUE, PROGRAM, BUILD, KERNEL, FIRST_BUFFER = range(1, 8)
MIB = 1 << 20


class Synthetic:
    """One queue, and one kernel that takes a buffer and a number."""

    def __init__(self, path: Path, element: str, sizes: list[int]):
        self.writer = writer = TraceWriter(path, {"id": path.stem, "ended": {"exit": 0}})
        self.sizes, self.calls = sizes, 0
        source = f"kernel void step(global {element} *data, int n) {{ }}".encode()
        parameters = [("data", f"{element}*", "global", "none", False), ("n", "int", "private", "none", False)]
        writer.add_object(DEVICE, "device", {"properties": {"name": "none"}, "platform": {"name": "none"}})
        writer.add_object(CONTEXT, "context", {"devices": [DEVICE]})
        writer.add_object(QUEUE, "queue", {"context": CONTEXT, "device": DEVICE, "properties": 0})
        writer.add_object(PROGRAM, "program", {"context": CONTEXT, "source": source})
        writer.add_object(BUILD, "build", {"program": PROGRAM, "options": ""})
        kernel = {"program": PROGRAM, "build": BUILD, "kernel_name": "step", "parameters": parameters}
        writer.add_object(KERNEL, "kernel", kernel)
        for place, size in enumerate(sizes):
            writer.add_object(FIRST_BUFFER + place, "buffer", {"context": CONTEXT, "flags": 1, "size": size})

    def call(self, name, **args):
        index, self.calls = self.calls, self.calls + 1
        self.writer.flush_if_full()
        self.writer.add_named_call(index, name, args, start=index * 10_000)
        self.writer.rows["returns"].extend((index, 0, index * 10_000 + 7_000))
        return index

    def launch(self, buffer, grid, chunks):
        memory = FIRST_BUFFER + buffer
        index = self.call(
            LAUNCH, command_queue=QUEUE, kernel=KERNEL, global_work_offset=None, global_work_size=grid,
            local_work_size=None, kernel_args=[("memory", memory), bytes(4)], event_wait_list=[],
        )  # fmt: skip
        self.writer.rows["completions"].extend((index, 0, index * 10_000 + 1, index * 10_000 + 15_000))
        self.writer.rows["uses"].extend((index, memory, 1))
        self.writer.add_snapshot(index, Role.AFTER, 0, memory, 0, self.sizes[buffer], chunks)

    def store_noise(self, size, seed):
        """Floats that neither compress nor repeat."""
        random = np.random.default_rng(seed)
        parts = (random.random(16 * MIB // 4, np.float32) for _ in range(size // (16 * MIB)))
        return [number for part in parts for number in self.writer.store(part.data)]


def million_calls(path):
    trace = Synthetic(path, "float", [256])
    for step in range(500_000):
        trace.call("clSetKernelArg", kernel=KERNEL, arg_index=1, arg_value=step.to_bytes(4, "little"))
        trace.launch(0, [64], trace.writer.store((np.arange(64, dtype=np.float32) + step).data))
    trace.writer.close()


def pictures(path, width=3847, height=2161):
    trace = Synthetic(path, "uchar4", [width * height * 4] * 6)
    y, x = np.ogrid[:height, :width]
    for place in range(6):
        rings = (x - 600 * place) ** 2 + (y - 1000) ** 2
        channels = np.broadcast_arrays(rings // 1600, rings // 6400, x ^ y, 255)
        trace.launch(place, [width, height], trace.writer.store(np.stack(channels, -1).astype(np.uint8).data))
    trace.writer.close()


def ten_gigabytes(path):
    """A buffer of 1 GiB, and 34 versions of one of 256 MiB."""
    trace = Synthetic(path, "float", [1024 * MIB, 256 * MIB])
    trace.launch(0, [16384, 16384], trace.store_noise(1024 * MIB, 0))
    for version in range(34):
        trace.launch(1, [8192, 8192], trace.store_noise(256 * MIB, version + 1))
    trace.writer.close()
