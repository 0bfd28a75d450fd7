"""Turns what a program passes to pyopencl into what the driver gets. Each raises where pyopencl would."""

from __future__ import annotations

from collections.abc import Iterable
from operator import index
from typing import Any

import numpy as np

from cltrace.opencl.geometry import Bytes


def size(value: Any) -> int:
    number = int(value) if isinstance(value, np.generic) else index(value)
    if not 0 <= number < 1 << 64:
        raise OverflowError(number)
    return int(number)


def sizes(values: Iterable[Any]) -> tuple[int, ...]:
    numbers = tuple(values)
    for each in numbers:
        if type(each) is not int or not 0 <= each < 1 << 64:
            return tuple(map(size, numbers))
    return numbers


def padded(values: Iterable[Any] | None, count: int, filler: int) -> tuple[int, ...]:
    given = sizes(() if values is None else values)
    if len(given) > count:
        raise ValueError(given)
    return given + (filler,) * (count - len(given))


def origin(values: Iterable[Any]) -> tuple[int, ...]:
    return padded(values, 3, 0)


def region(values: Iterable[Any]) -> tuple[int, ...]:
    return padded(values, 3, 1)


def host_bytes(buffer: Any) -> Bytes:
    """The bytes of anything contiguous, in place."""
    length = buffer.nbytes if isinstance(buffer, (np.ndarray, np.generic)) else memoryview(buffer).nbytes
    return np.ndarray(length, np.uint8, buffer)


def text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="replace")
