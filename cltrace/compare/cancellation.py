"""A difference of nearly equal numbers, such as a residual, keeps the rounding errors of the large ones."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from cltrace.analysis.states import WINDOW, unequal
from cltrace.compare.difference import Difference
from cltrace.compare.elements import fields_of, is_normalised, unsigned
from cltrace.compare.pairs import Pair
from cltrace.compare.scale import robust_rms
from cltrace.model.call import Call
from cltrace.model.elements import element_type
from cltrace.model.objects import Memory
from cltrace.model.state import State
from cltrace.opencl.roles import Role

_INPUT_ULPS = 16
_LOST_BITS = 6
_FEWEST = 8  # rounding reaches many elements


def has_large_input(difference: Difference, call: Call, inputs: Iterable[tuple[Memory, State]], error: float) -> bool:
    """Whether an input is so large that its own rounding, or that share of it, is as much as these floats differ by."""
    field, *others = fields_of(difference.dtype)
    if others or not field.is_float or field.dtype.itemsize < 4 or not difference.is_finite:
        return False
    for memory, state in inputs:
        if is_normalised(memory) and difference.largest <= error:
            return True
        dtype = element_type(call.trace, memory, call)[0]
        leftovers = any(piece.snapshot and piece.snapshot.role == Role.INITIAL for piece in state.pieces)
        if leftovers or [each.dtype for each in fields_of(dtype)] != [field.dtype]:
            continue
        start = difference.first * difference.dtype.itemsize
        data = state.read(start, start + WINDOW) if start < state.size else state.read(0, WINDOW)
        sizes = np.abs(np.frombuffer(data, field.dtype, len(data) // field.dtype.itemsize))
        typical = robust_rms(sizes[np.isfinite(sizes)].astype(np.float64))
        if difference.largest <= max(_INPUT_ULPS * np.finfo(field.dtype).eps.item(), error) * typical:
            return True
    return False


def lost_its_digits(difference: Difference, pair: Pair) -> bool:
    """Whether the values that differ end in zero bits on one side, as those of a subtraction that cancelled do."""
    unit, field = difference.dtype.itemsize, fields_of(difference.dtype)[0]
    start = difference.first * unit
    stop = min((difference.last + 1) * unit, start + WINDOW // unit * unit)
    sides = pair.a.read(start, stop), pair.b.read(start, stop)
    places = unequal(*sides, unit)
    for side in sides:
        values = field.of(side, unit)[places]
        bits = unsigned(values[values != 0])
        if len(bits) >= _FEWEST and np.mean(bits % (1 << _LOST_BITS) == 0) > 0.9:
            return True
    return False
