"""numpy types as plain data, for the annotations that say what a host array held."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

import numpy as np

_SIMPLE = re.compile(r"[<>|][biufcV][0-9]{1,7}")
_MAX_DEPTH = 8
_MAX_ITEM_SIZE = 1 << 24


@lru_cache(maxsize=256)
def encode_dtype(dtype: np.dtype[Any]) -> Any:
    """`"<f4"`, `(element, shape)`, or `(item size, ((name, type, offset), ...), "struct")`."""
    if dtype.subdtype:
        return encode_dtype(dtype.subdtype[0]), dtype.subdtype[1]
    if dtype.names and dtype.fields:
        fields = tuple((name, encode_dtype(dtype.fields[name][0]), dtype.fields[name][1]) for name in dtype.names)
        return dtype.itemsize, fields, "struct"
    return dtype.str if _SIMPLE.fullmatch(dtype.str) else f"|V{dtype.itemsize}"


def decode_dtype(encoded: Any) -> np.dtype[Any] | None:
    """None for anything that `encode_dtype` would not write: an annotation is never worth an error."""
    try:
        dtype = _decode(encoded, _MAX_DEPTH)
    except (TypeError, ValueError, LookupError, OverflowError):
        return None
    return dtype if 0 < dtype.itemsize <= _MAX_ITEM_SIZE else None


def _decode(encoded: Any, depth: int) -> np.dtype[Any]:
    if isinstance(encoded, str) and _SIMPLE.fullmatch(encoded):
        return np.dtype(encoded)
    if not depth or not isinstance(encoded, tuple):
        raise ValueError(encoded)
    if len(encoded) == 2:
        return np.dtype((_decode(encoded[0], depth - 1), encoded[1]))
    names, formats, offsets = zip(*encoded[1])
    types = [_decode(each, depth - 1) for each in formats]
    layout: Any = {"names": names, "formats": types, "offsets": offsets, "itemsize": encoded[0]}
    struct: np.dtype[Any] = np.dtype(layout)
    return struct
