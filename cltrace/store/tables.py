"""The tables in a records frame: named columns of 64-bit integers, stored as differences."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from struct import Struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cltrace.store.frames import malformed

Column = NDArray[np.int64]
Table = dict[str, Column]

COLUMNS = {
    "calls": ("index", "function", "thread", "stack", "start", "queue", "kernel", "args"),
    "returns": ("index", "status", "end"),
    "completions": ("index", "status", "start", "end"),
    "uses": ("index", "memory", "writes"),
    "snapshots": ("index", "role", "slot", "memory", "offset", "size", "chunks"),
    "references": ("chunk",),
    "chunks": ("frame", "offset", "size"),
}
_IN_ORDER = "calls", "returns", "uses"
_GROWTH = 4


def row_packer(name: str) -> Callable[..., bytes]:
    """A function that packs a row, since an array takes bytes several times as quickly as numbers."""
    return Struct(f"{len(COLUMNS[name])}q").pack


def encode(name: str, rows: array[int]) -> dict[str, bytes]:
    matrix = np.frombuffer(rows, np.int64).reshape(-1, len(COLUMNS[name]))
    if name in _IN_ORDER:
        matrix = matrix[matrix[:, 0].argsort(kind="stable")]
    steps = np.diff(matrix, axis=0, prepend=0).astype("<i8", copy=False)
    return {column: steps[:, place].tobytes() for place, column in enumerate(COLUMNS[name])}


def length(name: str, part: Any) -> int:
    """The number of rows in one frame's part of a table, once its shape is checked."""
    if not isinstance(part, dict) or any(type(part.get(column)) is not bytes for column in COLUMNS[name]):
        raise malformed(f"a table of {name} that lacks a column")
    sizes = {len(part[column]) for column in COLUMNS[name]}
    if len(sizes) != 1 or min(sizes) % 8:
        raise malformed(f"a table of {name} with columns of different lengths")
    return sizes.pop() // 8


class Decoder:
    """Joins the frames' parts as they come, so that a table is never in memory twice."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._columns = {column: np.empty(0, np.int64) for column in COLUMNS[name]}
        self._rows = 0

    def add(self, part: Any) -> None:
        start, stop = self._rows, self._rows + length(self._name, part)
        for column, values in self._columns.items():
            # numpy asks for huge pages, and room that stays untouched costs nothing. So do columns of zeros.
            if stop > len(values):
                self._columns[column] = np.zeros(_GROWTH * stop, np.int64)
                if values[:start].any():
                    self._columns[column][:start] = values[:start]
            if (steps := np.frombuffer(part[column], "<i8")).any():
                steps.cumsum(out=self._columns[column][start:stop])
        self._rows = stop

    def table(self) -> Table:
        return {column: values[: self._rows] for column, values in self._columns.items()}


def within(values: Column, low: int, high: int) -> bool:
    """Whether all lie in `low <= value < high`."""
    return not len(values) or bool(values.min() >= low and values.max() < high)
