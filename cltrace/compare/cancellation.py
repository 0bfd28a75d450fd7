"""A difference of nearly equal numbers, such as a residual, keeps the rounding errors of the large ones."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from cltrace.compare.elements import WINDOW, Difference, fields_of, unequal
from cltrace.compare.tolerance import robust_rms
from cltrace.model.call import Call
from cltrace.model.elements import element_type
from cltrace.model.history import State
from cltrace.model.objects import Memory
from cltrace.opencl.roles import Role

_INPUT_ULPS = 16
_LOST_BITS = 6
_FEWEST = 8  # rounding reaches many elements


def dwarfing_input(difference: Difference, call: Call, inputs: Iterable[tuple[Memory, State]]) -> Memory | None:
    """An input so large that its own rounding is as much as these floats differ by."""
    field, *others = fields_of(difference.dtype)
    if others or field.dtype.kind != "f" or field.dtype.itemsize < 4 or not np.isfinite(difference.error):
        return None
    for memory, state in inputs:
        dtype = element_type(call.trace, memory, call)[0]
        leftovers = any(piece.snapshot and piece.snapshot.role == Role.INITIAL for piece in state.pieces)
        if leftovers or [each.dtype for each in fields_of(dtype)] != [field.dtype]:
            continue
        start = difference.first * difference.dtype.itemsize
        data = state.read(start, start + WINDOW) if start < state.size else state.read(0, WINDOW)
        sizes = np.abs(np.frombuffer(data, field.dtype, len(data) // field.dtype.itemsize))
        typical = robust_rms(sizes[np.isfinite(sizes)].astype(np.float64))
        if difference.largest <= _INPUT_ULPS * np.finfo(field.dtype).eps.item() * typical:
            return memory
    return None


def lost_its_digits(difference: Difference, a: State, b: State) -> bool:
    """Whether the values that differ end in zero bits on one side, as those of a subtraction that cancelled do."""
    unit, field = difference.dtype.itemsize, fields_of(difference.dtype)[0]
    start = difference.first * unit
    stop = min((difference.last + 1) * unit, start + WINDOW // unit * unit)
    sides = a.read(start, stop), b.read(start, stop)
    places = unequal(*sides, unit)
    for side in sides:
        values = field.of(side, unit)[places]
        bits = values[values != 0].view(field.dtype.str.replace("f", "u"))
        if len(bits) >= _FEWEST and np.mean(bits % (1 << _LOST_BITS) == 0) > 0.9:
            return True
    return False
