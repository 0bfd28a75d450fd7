"""Which bytes of an allocation have no defined value, and what they would hold had memory begun otherwise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cltrace.model.call import Argument, Call
from cltrace.opencl.geometry import Box, Bytes

# Zero, -1 or NaN, and a huge number: a maximum or a minimum ignores two of them at most.
POISONS = 0x00, 0xFF, 0x7E
DEFINED, UNWRITTEN, DERIVED = 0, 1, 2


class Origin(NamedTuple):
    """The launch that first computed something from unwritten bytes."""

    call: Call
    argument: Argument
    evidence: str


@dataclass
class Shadow:
    marks: Bytes  # each byte is DEFINED, UNWRITTEN or DERIVED
    values: Bytes  # a row for each poison
    origin: Origin | None = None  # of the derived bytes

    @classmethod
    def of(cls, size: int, mark: int) -> Shadow:
        return cls(np.full(size, mark, np.uint8), np.array(POISONS, np.uint8)[:, None].repeat(size, axis=1))

    def marks_in(self, box: Box) -> Bytes:
        """A view of the marks of the bytes in the box."""
        return box.within(self.marks[box.offset :])

    def variant(self, recorded: Bytes, number: int) -> Bytes:
        return np.where(self.marks != DEFINED, self.values[number], recorded)

    def copy_from(self, source: Shadow, origin: Box, target: Box) -> None:
        for ours, theirs in zip((self.marks, *self.values), (source.marks, *source.values), strict=True):
            view = target.within(ours[target.offset :])
            view[...] = origin.within(theirs[origin.offset :]).reshape(view.shape)
        if (self.marks_in(target) == DERIVED).any():
            self.origin = source.origin
