"""Hashes large buffers on the device, so that only chunks that are new have to come back."""

from __future__ import annotations

import os
import struct
from ctypes import byref, c_char_p, c_uint64, c_void_p
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cltrace.capture.native import Driver, Event, handles, sizes
from cltrace.opencl.constants import Mem
from cltrace.opencl.roles import CHUNK_SIZE

SEGMENT = 64 << 20  # hashed by one launch
_SECRET = bytes.fromhex(
    "b8fe6c3923a44bbe7c01812cf721ad1cded46de9839097db7240a4a4b7b3671fcb79e64eccc0e578825ad07dccff7221"
    "b8084674f743248ee03590e6813a264c3c2852bb91c300cb88d0658b1b532ea371644897a20df94e3819ef46a9deacd8"
    "a8fa763fe39c343ff9dcbbc7c70b4f1d8a51e04bcdb45931c89f7ec9d9787364eac5ac8334d3ebc3c581a0fffa1363eb"
    "170ddd51b7f0da49d316552629d4689e2b16be587d47a1fc8ff8b8d17ad031ce45cb3a8f95160428afd7fbcabb4b407e"
)
_KEYS = {"STRIPE": (0, 24), "LAST": (121, 8), "LOW": (11, 8), "HIGH": (117, 8)}
# The program's Python may lack xxhash, so the host's answer for the known chunk is written down here.
TEST_DIGEST = bytes.fromhex("6be988112a39f756973091e806cdf8b5")


def known_chunk() -> NDArray[np.uint64]:
    return np.arange(1, CHUNK_SIZE // 8 + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def _source(lanes: int) -> bytes:
    lines = [f"#define LANES {lanes}"]
    for name, (start, count) in _KEYS.items():
        words = ", ".join(f"{word}UL" for word in struct.unpack_from(f"<{count}Q", _SECRET, start))
        lines.append(f"__constant ulong {name}_KEYS[] = {{{words}}};")
    return "\n".join(lines).encode() + b"\n" + Path(__file__).with_suffix(".cl").read_bytes()


class HashLaunch(NamedTuple):
    """One hashing launch. Once `event` is over, `results` is filled and `staging` holds each changed chunk."""

    event: Event
    staging: int
    capacity: int
    ticket: int
    results: NDArray[np.uint64]

    @property
    def ran(self) -> bool:
        return bool((self.results[:, 2] >> np.uint64(1) == np.uint64(self.ticket >> 1)).all())

    @property
    def digests(self) -> bytes:
        return self.results[:, :2].astype(">u8").tobytes()

    @property
    def changed(self) -> list[int]:
        changed: list[int] = np.flatnonzero(self.results[:, 2] & np.uint64(1)).tolist()
        return changed


class Hasher:
    """Hashes chunks on one device in one context. The driver's errors come out as DriverError."""

    def __init__(self, driver: Driver, context: int, device: int, is_cpu: bool, budget: int) -> None:
        self._driver, self._context, self._budget = driver, context, budget
        self._lanes = 1 if is_cpu else 64
        self._spare: dict[int, list[int]] = {}
        self._allocated = self._jobs = 0
        self._ticket = int.from_bytes(os.urandom(6), "little") << 1
        program = driver.make("CreateProgramWithSource", context, 1, byref(c_char_p(_source(self._lanes))), None)
        try:
            driver.check("BuildProgram", program, 1, handles([device]), b"-w", None, None)
            self._kernel = driver.make("CreateKernel", program, b"cltrace_hash")
        finally:
            driver.ReleaseProgram(program)

    def _filled(self, data: NDArray[np.uint64]) -> int:
        return self._driver.make("CreateBuffer", self._context, Mem.COPY_HOST_PTR, data.nbytes, data.ctypes.data)

    def new_table(self, size: int) -> int:
        """Makes the buffer in which the kernel remembers a range's hashes."""
        return self._filled(np.zeros(2 * size // CHUNK_SIZE, np.uint64))

    def start_test(self, queue: int) -> HashLaunch:
        chunk, table = self._filled(known_chunk()), self.new_table(CHUNK_SIZE)
        try:
            return self.start(queue, chunk, 0, CHUNK_SIZE, table, ())
        finally:
            self._driver.ReleaseMemObject(chunk)
            self._driver.ReleaseMemObject(table)

    def has_room(self, size: int) -> bool:
        capacity = 1 << (size - 1).bit_length()
        if self._spare.get(capacity):
            return True
        if self._allocated + capacity > self._budget:
            self._drop_spare()
        return self._allocated + capacity <= self._budget or not self._jobs

    def start(self, queue: int, buffer: int, offset: int, size: int, table: int, waits: Event) -> HashLaunch:
        """Enqueues the hashing of a range on an in-order queue.

        The scalars are 8 bytes wide, like handles, which faulty drivers take at once.
        """
        driver, chunks, capacity = self._driver, size // CHUNK_SIZE, 1 << (size - 1).bit_length()
        if self._spare.get(capacity):
            staging = self._spare[capacity].pop()
        else:
            staging = driver.make("CreateBuffer", self._context, 0, capacity + 24 * capacity // CHUNK_SIZE, None)
            self._allocated += capacity
        self._ticket += 2
        values = c_void_p(buffer), c_void_p(table), c_void_p(staging), c_uint64(offset // 8), c_uint64(self._ticket)
        for slot, value in enumerate(values):
            driver.check("SetKernelArg", self._kernel, slot, 8, byref(value))
        grid = sizes([chunks * self._lanes]), sizes([self._lanes])
        driver.enqueue("EnqueueNDRangeKernel", waits, queue, self._kernel, 1, None, *grid)
        results = np.zeros((chunks, 3), np.uint64)
        event = driver.enqueue("EnqueueReadBuffer", (), queue, staging, False, size, 24 * chunks, results.ctypes.data)
        self._jobs += 1
        return HashLaunch(event, staging, capacity, self._ticket, results)

    def finish(self, launch: HashLaunch) -> None:
        self._jobs -= 1
        self._spare.setdefault(launch.capacity, []).append(launch.staging)

    def _drop_spare(self) -> None:
        for capacity, buffers in self._spare.items():
            while buffers:
                self._driver.ReleaseMemObject(buffers.pop())
                self._allocated -= capacity

    def close(self) -> None:
        self._drop_spare()
        self._driver.ReleaseKernel(self._kernel)
