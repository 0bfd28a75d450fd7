"""How far each number of a result moves from one run to the next."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cltrace.compare.elements import fields_of, integer_gaps, unsigned
from cltrace.compare.parts import Part
from cltrace.model.state import Mask
from cltrace.opencl.geometry import Bytes

NEAR, FAR = 16, 256
_SMALL_MOVE = 4
_MOST_JUMPING = 0.25
_FEWEST_JUMPING = 16


def _fields(parts: Sequence[Part], *datas: Bytes) -> Iterator[tuple[Mask, list[NDArray[Any]]]]:
    """For each field, the elements that have it, and its numbers in each of these."""
    for part in parts:
        (whole, chosen), unit = part.within(len(datas[0])), part.dtype.itemsize
        for field in fields_of(part.dtype):
            yield chosen, [field.of(data[:whole], unit) for data in datas]


def _moves(ours: NDArray[Any], theirs: NDArray[Any]) -> NDArray[Any]:
    """A move to NaN or infinity shows nothing."""
    with np.errstate(all="ignore"):
        return np.asarray(np.nan_to_num(np.abs(ours - theirs), copy=False, posinf=0))


def widened(spread: Bytes, reference: Bytes, run: Bytes, parts: Sequence[Part], *, rounding: bool) -> Bytes:
    """Each number's largest move from the reference, now with this run.

    `rounding` says that the run only rounded otherwise. That tips an integer here and there; where it scrambles many,
    the kernel uses the bits of its floats, and their moves are left out.
    """
    spread = spread.copy()
    for chosen, (known, ours, theirs) in _fields(parts, spread, reference, run):
        if ours.dtype.kind == "f":
            np.maximum(known, _moves(ours, theirs), out=known, where=chosen[:, None])
            continue
        moves = integer_gaps(ours, theirs)
        if not rounding or not _scrambled(moves[chosen], ours[chosen]):
            np.maximum(unsigned(known), moves, out=unsigned(known), where=chosen[:, None])
    return spread


def widened_by_slope(spread: Bytes, reference: Bytes, near: Bytes, far: Bytes, parts: Sequence[Part]) -> Bytes:
    """With two runs whose inputs moved the same way, `NEAR` and `FAR` times as far as rounding would move them.

    A float counts only if it moved in proportion. One that jumped has met a test for equality, or another index.
    """
    spread = spread.copy()
    for chosen, (known, ours, one, other) in _fields(parts, spread, reference, near, far):
        if ours.dtype.kind == "f":
            slopes = _moves(ours, one) / NEAR, _moves(ours, other) / FAR
            lower = np.minimum(*slopes)
            np.maximum(known, lower, out=known, where=chosen[:, None] & (lower >= np.maximum(*slopes) / 2))
    return spread


def _scrambled(moves: NDArray[Any], values: NDArray[Any]) -> bool:
    jumps = np.count_nonzero(moves > _SMALL_MOVE)
    return bool(jumps > max(_MOST_JUMPING * np.count_nonzero(values), _FEWEST_JUMPING))
