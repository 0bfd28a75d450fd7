"""Buffers as pictures. A large one is thinned to fit, and the part in view is drawn again as the user zooms in."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cltrace.analysis.states import any_lane, unequal
from cltrace.opencl.geometry import Bytes
from cltrace_gui.models.colours import INFINITY, NAN
from cltrace_gui.models.formats import Format
from cltrace_gui.models.interrupt import checkpoint
from cltrace_gui.models.subject import Known, Side, Subject

Pixels = NDArray[np.uint32]  # red in the first byte; 0 where the trace has no data
Range = tuple[float, float]

COLOUR_MAPS = {
    "Grey": "grey",
    "Viridis": "viridis",
    "Inferno": "inferno",
    "Cividis": "cividis",
    "Blue–red": "CET-D1",
    "Cyclic": "CET-C6",
}
ROUNDING, LEAST, MOST = (60, 110, 190), (230, 85, 20), (255, 240, 150)
_MOST_PIXELS, _MOST_BYTES = 9_000_000, 48 << 20
_LONGEST_SIDE = 16_384
_BAND = 1 << 20
_SAMPLE = 1 << 16
_SMALLEST_LEVEL = 256
_OUTLYING = 1000
_PARTS = {"magnitude": np.abs, "phase": np.angle, "real": np.real, "imaginary": np.imag}


@dataclass(frozen=True)
class Look:
    """How a buffer is drawn. A setting that is None follows from the data."""

    channels: str | None = None
    colours: str = "grey"
    low: float | None = None
    high: float | None = None
    slice: int | None = None


class Tile(NamedTuple):
    rows: range
    columns: range


class Drawing(NamedTuple):
    """For each side and then their difference: the picture, and halvings of it where thinning must lose nothing."""

    tile: Tile
    layers: list[list[Pixels]]
    range: Range
    special: dict[str, bool]  # whether NaN and infinity appear


def channel_choices(layout: Format) -> list[tuple[str, str]]:
    """The ways to turn an element into a colour, the default first."""
    parts = layout.components
    alike = len({part.dtype for part in parts}) == 1
    if parts[0].dtype.kind == "c" and len(parts) == 1:
        return [(name.capitalize(), name) for name in _PARTS]
    if alike and len(parts) in (3, 4) and parts[0].dtype.kind != "c":
        names = layout.order[: len(parts)] if not layout.element.names else [part.name for part in parts]
        singles = [(name, str(place)) for place, name in enumerate(names)]
        return [("RGB", "rgb"), ("RGBA", "rgba"), *singles] if len(parts) == 4 else [("RGB", "rgb"), *singles]
    singles = [
        (part.name.capitalize() if len(parts) == 1 else part.name, str(place)) for place, part in enumerate(parts)
    ]
    as_complex = alike and len(parts) == 2 and parts[0].dtype.kind == "f"
    return [("Magnitude", "magnitude"), ("Phase", "phase"), *singles] if as_complex else singles


def channels_of(layout: Format, look: Look) -> str:
    keys = [key for _, key in channel_choices(layout)]
    return look.channels if look.channels and look.channels in keys else keys[0]


class Plane:
    """A format as slices of rows. One without rows is wrapped, and its last row may be short."""

    def __init__(self, layout: Format) -> None:
        self.count, self.wrapped = layout.count, len(layout.shape) == 1
        if self.wrapped:
            width = layout.count if layout.count <= 32 else 1 << math.ceil(math.log2(layout.count) / 2)
            layout = replace(layout, shape=(-(-layout.count // width), width), pitch=0)
        self.format = layout
        self.height, self.width = layout.shape[-2:]
        self.slices = math.prod(layout.shape[:-2])

    def slice_of(self, look: Look) -> int:
        """The slice to show. It is the middle one at first, since a volume's faces are often empty."""
        return self.slices // 2 if look.slice is None else min(look.slice, self.slices - 1)

    def element(self, slice_number: int, y: int, x: int) -> int | None:
        element = (slice_number * self.height + y) * self.width + x
        return element if 0 <= x < self.width and 0 <= y < self.height and element < self.count else None

    def place(self, element: int) -> tuple[int, int, int]:
        line, x = divmod(element, self.width)
        return *divmod(line, self.height), x

    def tile(self, top: int = 0, left: int = 0, bottom: int | None = None, right: int | None = None) -> Tile:
        """A rectangle of the plane, thinned just enough to stay within the limits on pixels and bytes."""
        rows, columns = range(self.height)[max(top, 0) : bottom], range(self.width)[max(left, 0) : right]
        excess = len(rows) * len(columns) / min(_MOST_PIXELS, _MOST_BYTES // self.format.size or 1)
        excess *= 2 if excess > 1 else 1  # what is thinned anyway need not be much finer than a screen
        step = max(math.ceil(math.sqrt(excess)), -(-max(len(rows), len(columns)) // _LONGEST_SIDE), 1)
        return Tile(rows[::step], columns[::step])


def _packed(*channels: Any) -> Pixels:
    stacked = np.stack(np.broadcast_arrays(*channels, *[255] * (4 - len(channels))), axis=-1)
    return np.asarray(stacked.astype(np.uint8).view(np.uint32)[..., 0])


@cache
def colour_table(name: str) -> Pixels:
    if name == "grey":
        return _packed(*[np.arange(256)] * 3)
    from pyqtgraph import colormap

    return _packed(*colormap.get(name).getLookupTable(nPts=256, alpha=False).T)


@cache
def _difference_table() -> Pixels:
    """The colours of a difference: 0 is the background, 1 is rounding, and the rest rise with the error."""
    ramp = np.linspace(LEAST, MOST, 254)
    return _packed(*np.vstack([(0, 0, 0), ROUNDING, ramp]).T)


def _values(layout: Format, channels: str, elements: Bytes) -> list[NDArray[Any]]:
    """One array for a colour map, or one for each of red, green, blue and perhaps alpha."""
    parts = [part.of(elements) for part in layout.components[: int(channels) + 1 if channels.isdecimal() else 4]]
    if channels in _PARTS:
        return [_PARTS[channels](parts[0] if len(parts) == 1 else parts[0] + 1j * parts[1])]  # type: ignore[operator]
    if channels.isdecimal():
        return [np.abs(parts[-1]) if parts[-1].dtype.kind == "c" else parts[-1]]
    order = layout.order if len(parts) == 4 and set(layout.order) == set("RGBA") else "RGBA"
    return [parts[order.index(letter)] for letter in channels.upper()]


def _range_of(values: list[NDArray[Any]]) -> Range | None:
    """The range for a colour map: least to greatest, unless a few sentinels would flatten the rest."""
    finite = [each if each.dtype.kind != "f" or np.isfinite(each).all() else each[np.isfinite(each)] for each in values]
    finite = [each for each in finite if each.size]
    if not finite:
        return None
    low, high = min(float(each.min()) for each in finite), max(float(each.max()) for each in finite)
    sample = np.concatenate([each.flat[:: each.size // _SAMPLE | 1].astype(float) for each in finite])
    near, far = np.quantile(sample, (0.01, 0.99), method="nearest").tolist()
    return (near, far) if 0 < (far - near) * _OUTLYING < high - low else (low, high)


def _shared_range(sides: list[list[NDArray[Any]]], channels: str) -> Range:
    """One range for all sides, so that equal values look equal. A side that blew up does not set it."""
    if channels == "phase":
        return -math.pi, math.pi
    if channels.startswith("rgb") and sides[0][0].dtype == np.uint8:
        return 0, 255
    ranges = [found for values in sides if (found := _range_of(values[:3]))] or [(0, 1)]
    narrowest = min((high - low for low, high in ranges if high > low), default=math.inf)
    kept = [(low, high) for low, high in ranges if high - low <= narrowest * _OUTLYING] or ranges
    low, high = min(low for low, _ in kept), max(high for _, high in kept)
    return (low, high) if low < high else (min(low, 0), max(high, 0) if low else 1)


def _levels(values: NDArray[Any], low: float, high: float) -> Bytes:
    if values.dtype == np.uint8 and (low, high) == (0, 255):
        return values
    scaled = values.astype(np.float32 if values.itemsize < 4 or values.dtype == np.float32 else float)
    scaled -= low
    scaled *= 255 / (high - low or 1)
    scaled += 0.5
    return np.asarray(scaled.clip(0, 255, out=scaled).astype(np.uint8))


def _coloured(values: list[NDArray[Any]], limits: Range, colours: str, special: dict[str, bool]) -> Pixels:
    if len(values) == 1:
        pixels = colour_table(colours)[_levels(values[0], *limits)]
    else:
        lanes = np.full((*values[0].shape, 4), 255, np.uint8)
        for place, each in enumerate(values):
            opaque = 1 if each.dtype.kind in "fb" else np.iinfo(each.dtype).max
            lanes[..., place] = _levels(each, *(limits if place < 3 else (0, opaque)))
        pixels = lanes.view(np.uint32)[..., 0]
    for each in values:
        if each.dtype.kind == "f" and not np.isfinite(each).all():
            for name, test, colour in ("infinity", np.isinf, INFINITY), ("NaN", np.isnan, NAN):
                found = test(each)
                pixels[found] = _packed(*colour)
                special[name] |= bool(found.any())
    return pixels


def _block(plane: Plane, source: Any, rows: range, columns: range) -> Bytes:
    """Reads a rectangle one band at a time, so that thinning a huge buffer takes little memory."""
    block = np.empty((len(rows), len(columns), plane.format.size), np.uint8)
    band = max(_BAND // (rows.step * plane.format.stride), 1)
    for at in range(0, len(rows), band):
        checkpoint()
        block[at : at + band] = plane.format.block(source, rows[at : at + band], columns)
    return block


def _known(plane: Plane, side: Side, rows: range, columns: range) -> NDArray[np.bool_] | None:
    if side.state.complete and plane.count == plane.format.count:
        return None
    return ~any_lane((_block(plane, Known(side.state), rows, columns) == 0).reshape(-1, plane.format.size)).reshape(
        len(rows), -1
    )


def _error_levels(subject: Subject, plane: Plane, rows: range, columns: range, blocks: list[Bytes]) -> Bytes:
    layout, difference = plane.format, subject.difference
    levels = np.zeros(len(rows) * len(columns), np.uint8)
    if difference and difference.unequal and difference.mask is not None:
        a, b = (block.reshape(-1, layout.size) for block in blocks)
        places = np.flatnonzero(unequal(a.ravel(), b.ravel(), layout.size))
        levels[places] = difference.unequal > difference.count
        elements = (rows.start + places // len(columns) * rows.step) * plane.width
        elements += columns.start + places % len(columns) * columns.step
        places = places[difference.mask[np.minimum(elements, plane.count - 1)]]
        a, b, gaps = a.take(places, axis=0), b.take(places, axis=0), np.zeros(len(places))
        for part in layout.components:
            gaps = np.maximum(
                gaps, np.abs(np.subtract(part.of(a), part.of(b), dtype=np.result_type(part.dtype, float)))
            )
        shares = np.nan_to_num(np.sqrt(gaps / (difference.largest or 1)), nan=1).clip(0, 1)
        levels[places] = 2 + shares * 253
    return levels.reshape(len(rows), len(columns))


def _difference_layer(levels: Bytes, reference: Pixels) -> list[Pixels]:
    """Errors over a faint copy of the first side. Each halving keeps the largest of four, so none vanishes."""
    faint = _packed(*[14 + np.arange(256) // 5] * 3)[reference.view(np.uint8)[:, 1::4]]
    layer = []
    while True:
        layer.append(np.where(levels, _difference_table()[levels], faint))
        if max(levels.shape) <= _SMALLEST_LEVEL:
            return layer
        even = np.pad(levels, [(0, side % 2) for side in levels.shape])
        even = np.maximum(even[::2], even[1::2])
        levels, faint = np.maximum(even[:, ::2], even[:, 1::2]), faint[::2, ::2]


def draw(subject: Subject, look: Look, tile: Tile | None = None) -> Drawing:
    plane, channels = Plane(subject.format), channels_of(subject.format, look)
    tile = tile or plane.tile()
    skipped = plane.slice_of(look) * plane.height
    rows = range(tile.rows.start + skipped, tile.rows.stop + skipped, tile.rows.step)
    blocks = [_block(plane, side.state, rows, tile.columns) for side in subject.sides]
    knowns = [_known(plane, side, rows, tile.columns) for side in subject.sides]
    special = {"NaN": False, "infinity": False}
    with np.errstate(all="ignore"):
        sides = [_values(plane.format, channels, block) for block in blocks]
        low, high = look.low, look.high
        if low is None or high is None:
            held = [
                values if known is None else [each[known] for each in values]
                for values, known in zip(sides, knowns, strict=True)
            ]
            fitted = _shared_range(held, channels)
            low, high = fitted[0] if low is None else low, fitted[1] if high is None else high
        layers = [[_coloured(values, (low, high), look.colours, special)] for values in sides]
        if len(blocks) > 1:
            band = max(_BAND // len(tile.columns) // 4, 1)
            parts = [slice(at, at + band) for at in range(0, len(rows), band)]
            levels = [
                _error_levels(subject, plane, rows[part], tile.columns, [block[part] for block in blocks])
                for part in parts
            ]
            layers.append(_difference_layer(np.concatenate(levels), layers[0][0]))
    for layer, known in zip(layers, knowns, strict=False):
        if known is not None:
            layer[0][~known] = 0
    return Drawing(tile, layers, (low, high), special)
