"""The data beside a script: what it starts from, and the results that it expects."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from cltrace.compare.elements import Field, fields_of, unequal
from cltrace.compare.tolerance import Survey, Tolerance
from cltrace.errors import CltraceError
from cltrace.export import literals
from cltrace.export.files import plain_name, save_array
from cltrace.model.call import Call
from cltrace.model.elements import element_type
from cltrace.model.history import State
from cltrace.model.objects import Memory
from cltrace.opencl.constants import CHANNEL_TYPES
from cltrace.opencl.geometry import Bytes
from cltrace.text import byte_size

MAX_ARRAY = 16 << 30


def read(state: State) -> Bytes:
    if state.size > MAX_ARRAY:
        raise CltraceError(f"A script can't hold an array of {byte_size(state.size)}. Use cltrace trim instead.")
    return state.read()


class Data:
    """Each method returns the source of an expression."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: dict[bytes, str] = {}
        self._names: Counter[str] = Counter()

    def stored(self, data: Bytes, name: str, dtype: np.dtype[Any] | None = None) -> str:
        if not data.any():
            return f"zeros({len(data)})"
        digest = xxhash.xxh3_128_digest(data.data)
        if digest not in self._files:
            name = name.lower()  # for file systems that ignore case
            self._names[name] += 1
            self._files[digest] = name + f"-{self._names[name]}" * (self._names[name] > 1) + ".npy"
            path = self.folder / self._files[digest]
            save_array(
                path, lambda start, stop: data[start:stop], len(data), np.dtype("u1") if dtype is None else dtype
            )
        return f'load("{self._files[digest]}")'

    def contents(self, data: Bytes, memory: Memory, call: Call, what: str) -> str:
        name = f"{plain_name(memory.name)}_{what}_{call.index}"
        return self.stored(data, name, element_type(call.trace, memory, call)[0])

    def expectation(
        self,
        label: str,
        got: str,
        expected: State,
        memory: Memory,
        call: Call,
        where: Any = None,
        before: State | None = None,
    ) -> str:
        """`where` picks the bytes to compare. Elements that are as `before` don't count towards the tolerance."""
        dtype, data = element_type(call.trace, memory, call)[0], read(expected)
        if not expected.complete:
            where = expected.known() if where is None else where & expected.known()
        whole = data[: len(data) - len(data) % dtype.itemsize]
        changed = unequal(whole, before.read(0, len(whole)), dtype.itemsize) if before else None
        fields = fields_of(dtype)
        packed = len(fields) == 1 and fields[0].lanes * fields[0].dtype.itemsize == dtype.itemsize
        numbers = []
        for field in fields:
            values = field.of(whole, dtype.itemsize)
            limits = _limits(field, values[changed] if changed is not None and changed.any() else values, memory)
            place = {} if packed else {"offset": field.offset, "lanes": field.lanes}
            numbers.append(literals.invocation("Numbers", f'"{field.dtype.str}"', **limits, **place))
        return literals.invocation(
            "expect",
            literals.text(label),
            got,
            self.contents(data, memory, call, "expected"),
            *numbers,
            size=None if packed else dtype.itemsize,
            where=None if where is None or where.all() else self.stored(where.view(np.uint8), f"mask_{call.index}"),
        )


def _limits(field: Field, values: Any, memory: Memory) -> dict[str, str]:
    """The default tolerance of a comparison, worked out for these values."""
    if field.dtype.kind != "f":
        channel = CHANNEL_TYPES.get(memory.facts["image_format"][1], "") if memory.kind == "image" else ""
        return {"atol": "1"} if "NORM_INT" in channel and "101010" not in channel else {}
    values, survey = values.reshape(-1), Survey(field.dtype)
    with np.errstate(all="ignore"):
        # Against zeros every error is large, so the noise comes out as the most that could be allowed.
        survey.add(values, np.zeros_like(values), len(values), 1)
        scale = survey.scale()
    rtol, rms = Tolerance().shares(field.dtype)
    limits = {"rtol": rtol, "atol": rms * scale.typical, "noise": scale.noise * (scale.noise > rms * scale.typical)}
    return {name: f"{value:.4g}" for name, value in limits.items() if 0 < value < np.inf}
