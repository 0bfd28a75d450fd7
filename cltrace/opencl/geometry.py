"""Where bytes lie: in a memory object, and in the part of it that a call touches."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cltrace.opencl.constants import CHANNEL_ORDERS, CHANNEL_TYPES, ImageType

Bytes = NDArray[np.uint8]


class Box(NamedTuple):
    """Rows of `width` bytes. A plain range is one row."""

    offset: int
    width: int
    rows: int = 1
    slices: int = 1
    row_pitch: int = 0
    slice_pitch: int = 0

    @classmethod
    def pitched(cls, origin: Sequence[int], region: Sequence[int], row_pitch: int, slice_pitch: int) -> Box:
        """The box of a rectangular transfer, where a pitch of 0 means tightly packed."""
        row_pitch = row_pitch or region[0]
        slice_pitch = slice_pitch or row_pitch * region[1]
        offset = origin[0] + origin[1] * row_pitch + origin[2] * slice_pitch
        return cls(offset, region[0], region[1], region[2], row_pitch, slice_pitch)

    @property
    def size(self) -> int:
        """Bytes inside the box."""
        return self.width * self.rows * self.slices

    @property
    def span(self) -> int:
        """Bytes from its first to its last, with those between the rows."""
        if not self.size:
            return 0
        return (self.slices - 1) * self.slice_pitch + (self.rows - 1) * self.row_pitch + self.width

    def within(self, spanned: Bytes) -> Bytes:
        """A view of the box, given memory that starts at its first byte."""
        shape = (self.slices, self.rows, self.width)
        return np.ndarray(shape, np.uint8, spanned, strides=(self.slice_pitch, self.row_pitch, 1))


class Extent(NamedTuple):
    """A memory object's place in the allocation that holds its bytes."""

    root: int
    origin: int
    size: int
    pixel: int = 0  # bytes; 0 for anything but an image
    row_pitch: int = 0
    slice_pitch: int = 0

    def pixels(self, origin: Sequence[int], region: Sequence[int]) -> Box:
        start, width = origin[0] * self.pixel, region[0] * self.pixel
        return Box.pitched((start, *origin[1:]), (width, *region[1:]), self.row_pitch, self.slice_pitch)


_CHANNEL_DTYPES = dict(zip(CHANNEL_TYPES, "i1 i2 u1 u2 u2 u2 u4 i1 i2 i4 u1 u2 u4 f2 f4 u4 u4".split()))  # noqa: SIM905
_PACKED = ("CL_UNORM_SHORT_565", "CL_UNORM_SHORT_555", "CL_UNORM_INT_101010", "CL_UNORM_INT_101010_2")
_CHANNEL_COUNTS = dict(zip(CHANNEL_ORDERS, (1, 1, 2, 2, 3, 4, 4, 4, 1, 1, 2, 3, 4, 1, 1, 3, 4, 4, 4, 4)))


def pixel_type(image_format: Sequence[int]) -> tuple[np.dtype[Any], int]:
    """The type of a channel and the number of channels. Packed channels count as one."""
    order, channel = image_format
    channels = 1 if CHANNEL_TYPES.get(channel) in _PACKED else _CHANNEL_COUNTS.get(order, 1)
    return np.dtype(_CHANNEL_DTYPES.get(channel, "u1")), channels


def image_region(facts: Mapping[str, Any]) -> tuple[int, int, int]:
    """The whole image as a region: an array's layers take the first axis that its images lack."""
    width, height, depth, layers = (facts[f"image_{key}"] for key in ("width", "height", "depth", "array_size"))
    return {
        ImageType.IMAGE2D: (width, height, 1),
        ImageType.IMAGE3D: (width, height, depth),
        ImageType.IMAGE2D_ARRAY: (width, height, layers),
        ImageType.IMAGE1D_ARRAY: (width, layers, 1),
    }.get(facts["image_type"], (width, 1, 1))


def host_pixels(facts: Mapping[str, Any], region: Sequence[int], row_pitch: int, slice_pitch: int) -> Box:
    """How a region of an image lies in host memory."""
    dtype, channels = pixel_type(facts["image_format"])
    if facts["image_type"] == ImageType.IMAGE1D_ARRAY:
        row_pitch, slice_pitch = slice_pitch or row_pitch, 0
    return Box.pitched((0, 0, 0), (region[0] * dtype.itemsize * channels, *region[1:]), row_pitch, slice_pitch)


def extent_of(identity: int, kind: str, facts: Mapping[str, Any], parent: Extent | None) -> Extent:
    """Sub-buffers, and images or buffers made over other memory, lie in their parent's allocation."""
    root, origin = (parent.root, parent.origin + facts.get("origin", 0)) if parent else (identity, 0)
    if kind != "image":
        # NVIDIA's driver makes a sub-buffer that reaches past its parent. Only the part inside is followed.
        end = parent.origin + parent.size if parent else facts["size"]
        return Extent(root, min(origin, end), max(min(facts["size"], end - origin), 0))
    region = image_region(facts)
    box = host_pixels(facts, region, facts["image_row_pitch"] if parent else 0, 0)
    return Extent(root, origin, box.span, box.width // max(region[0], 1), box.row_pitch, box.slice_pitch)
