"""What the benchmark programs share: a device, a clock, and the dump-everything baseline."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pyopencl as cl


class Bench:
    def __init__(self, launches, kib):
        parser = argparse.ArgumentParser()
        parser.add_argument("--launches", type=int, default=launches)
        parser.add_argument("--kib", type=int, default=kib, help="size of a buffer")
        parser.add_argument("--dump", type=Path, help="write every buffer argument here after each launch")
        self.args = parser.parse_args()
        self.ctx = cl.create_some_context(interactive=False)
        self.queue = cl.CommandQueue(self.ctx)
        self.floats = self.args.kib * 256

    def upload(self, array):
        return cl.Buffer(self.ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)

    def run(self, launch):
        """Time `launch(step)`, which enqueues one kernel and returns its buffer arguments."""
        staging = np.empty(self.floats, np.float32)
        launch(0)
        self.queue.finish()
        start = time.perf_counter()
        for step in range(1, self.args.launches + 1):
            buffers = launch(step)
            for position, buffer in enumerate(buffers if self.args.dump else ()):
                cl.enqueue_copy(self.queue, staging, buffer)
                staging.tofile(self.args.dump / f"{step}-{position}.bin")
        self.queue.finish()
        print(json.dumps({"loop_s": round(time.perf_counter() - start, 4)}))
