"""The numbers that an element of some type holds."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cltrace.analysis.states import WINDOW, Span
from cltrace.model.objects import Memory
from cltrace.opencl.constants import CHANNEL_TYPES
from cltrace.opencl.geometry import Bytes

_MOST_FIELDS = 1024
_NORMALISED = {number for number, name in CHANNEL_TYPES.items() if "NORM_INT" in name and "101010" not in name}


class Field(NamedTuple):
    """`lanes` numbers side by side in each element, which share a scale."""

    offset: int
    dtype: np.dtype[Any]
    lanes: int

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    def of(self, data: Bytes, size: int) -> NDArray[Any]:
        return data.reshape(-1, size)[:, self.offset : self.offset + self.lanes * self.dtype.itemsize].view(self.dtype)


@lru_cache(maxsize=256)
def fields_of(dtype: np.dtype[Any]) -> tuple[Field, ...]:
    """Padding is in none. Neighbouring fields are one vector if the element has no other type."""
    fields = list(_leaves(dtype, 0))
    if not fields or len(fields) > _MOST_FIELDS:
        return (Field(0, np.dtype(np.uint8), dtype.itemsize),)
    head, lanes = fields[0], 0
    for each in fields:
        if each.dtype != head.dtype or each.offset != head.offset + lanes * head.dtype.itemsize:
            return tuple(fields)
        lanes += each.lanes
    return (head._replace(lanes=lanes),)


def _leaves(dtype: np.dtype[Any], offset: int) -> Iterator[Field]:
    base, count = dtype.base, math.prod(dtype.shape)
    if not dtype.itemsize:
        return
    if base.fields and count <= _MOST_FIELDS:
        inner = [_moved(leaf, member[1]) for member in base.fields.values() for leaf in fields_of(member[0])]
        for place in range(count):
            yield from (_moved(leaf, offset + place * base.itemsize) for leaf in inner)
    elif base.kind == "c" and base.itemsize <= 16:
        yield Field(offset, np.dtype(f"{base.byteorder}f{base.itemsize // 2}"), 2 * count)
    elif base.kind in "iuf" and base.itemsize <= 8:
        yield Field(offset, base, count)
    else:
        yield Field(offset, np.dtype(np.uint8), dtype.itemsize)


def _moved(leaf: Field, by: int) -> Field:
    return leaf._replace(offset=leaf.offset + by)


def float_fields(dtype: np.dtype[Any]) -> list[Field]:
    return [each for each in fields_of(dtype) if each.is_float]


def is_normalised(memory: Memory) -> bool:
    """Whether it is an image whose integers stand for floats of at most 1."""
    return memory.kind == "image" and memory.description.image_format[1] in _NORMALISED


def spans_of(size: int, unit: int) -> list[Span]:
    """Windows over all whole elements."""
    step, size = max(WINDOW // unit, 1) * unit, size - size % unit
    return [(start, min(start + step, size)) for start in range(0, size, step)]


def as_bytes(array: NDArray[Any]) -> Bytes:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def unsigned(numbers: NDArray[Any]) -> NDArray[Any]:
    """The same bits as unsigned integers."""
    return numbers.view(f"{numbers.dtype.byteorder}u{numbers.itemsize}")


def integer_gaps(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """`|a - b|`, without overflow."""
    return unsigned(np.maximum(a, b) - np.minimum(a, b))
