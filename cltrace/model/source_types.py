"""OpenCL C types as numpy types."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cltrace.source.reading import read
from cltrace.source.tokens import TOKEN
from cltrace.source.tree import Form, Request, Type, Unit

_SCALARS = {
    "char": "i1",
    "short": "i2",
    "int": "i4",
    "long": "i8",
    "half": "f2",
    "float": "f4",
    "double": "f8",
    "uchar": "u1",
    "ushort": "u2",
    "uint": "u4",
    "ulong": "u8",
    "bool": "u1",
    "cfloat_t": "c8",  # pyopencl-complex.h makes these unions
    "cdouble_t": "c16",
}
_VECTOR = re.compile(r"(?:atomic_)?([a-z_]+?)(2|3|4|8|16)?")
_QUALIFIER = re.compile(r"\b(?:const|volatile|restrict|signed|(?:__)?(?:global|local|constant|private))\b")
_MAX_DEPTH = 12
_MAX_SIZE = 1 << 24
Types = TypeVar("Types", bound="SourceTypes")


class CType(NamedTuple):
    """A vector is a subarray. One of three lanes is a struct of three fields with room for four."""

    dtype: np.dtype[Any]
    alignment: int


def without_comments(source: str) -> str:
    """Lines keep their numbers."""
    comments = "line_comment", "block_comment"
    return TOKEN.sub(
        lambda found: " " + "\n" * found[0].count("\n") if found.lastgroup in comments else found[0], source
    )


def plain(source: str) -> str:
    """Without comments, and with continued lines joined."""
    return without_comments(source.replace("\r\n", "\n").replace("\\\n", ""))


def builtin_type(name: str) -> CType | None:
    words = name.split()
    if len(words) > 1 and words[-1] == "int" and words[-2] in ("short", "long"):
        words.pop()
    joined = "".join("u" if word == "unsigned" else word for word in words)
    found = _VECTOR.fullmatch("uint" if joined == "u" else joined)
    if not found or found[1] not in _SCALARS:
        return None
    scalar, lanes = np.dtype(_SCALARS[found[1]]), int(found[2] or 1)
    if lanes == 3:
        dtype = np.dtype({"names": ["x", "y", "z"], "formats": [scalar] * 3, "itemsize": 4 * scalar.itemsize})
    else:
        dtype = scalar if lanes == 1 else np.dtype((scalar, (lanes,)))
    return CType(dtype, dtype.itemsize // 2 if scalar.kind == "c" else dtype.itemsize)


def dtype_of(type: Type, depth: int = _MAX_DEPTH) -> np.dtype[Any] | None:
    """None for a type with no one reading, such as a union. Inside a struct, that is a field of bytes."""
    builtin = builtin_type(type.name.removeprefix("union ").removeprefix("struct "))
    if builtin and builtin.dtype.itemsize == type.size:
        return builtin.dtype
    if not depth or not 0 < type.size <= _MAX_SIZE:
        return None
    if type.form is Form.POINTER:
        return np.dtype(f"u{type.size}")
    if type.form is Form.ARRAY and type.element and (element := dtype_of(type.element, depth - 1)) is not None:
        return np.dtype((element.base, (type.count, *element.shape)))
    if type.form is not Form.STRUCT:
        return None
    fields = [each for each in type.fields if each.type.size]
    formats = [dtype_of(each.type, depth - 1) for each in fields]
    layout = {
        "names": [each.name or f"<unnamed {each.offset}>" for each in fields],
        "formats": [
            ("u1", (each.type.size,)) if known is None else known for each, known in zip(fields, formats, strict=True)
        ],
        "offsets": [each.offset for each in fields],
        "itemsize": type.size,
    }
    return np.dtype(layout) if fields else None  # type: ignore[call-overload]


class SourceTypes:
    """The types that a source names. It is read when the first of them is asked for."""

    def __init__(self, source: str, options: str = "") -> None:
        self._read: Callable[[], list[Unit]] = lambda: [read(Request((("", source),), options=options))]

    @classmethod
    def in_units(cls: type[Types], units: Callable[[], list[Unit]]) -> Types:
        made = cls("")
        made._read = units
        return made

    @cached_property
    def _units(self) -> list[Unit]:
        return self._read()

    def resolve(self, name: str) -> CType | None:
        """The type that `name` stands for, or None if the source has none of that name or can't be read."""
        name = " ".join(_QUALIFIER.sub(" ", name).split())
        if builtin := builtin_type(name):
            return builtin
        found = next((unit.types[name] for unit in self._units if name in unit.types and not unit.problem), None)
        dtype = dtype_of(found) if found else None
        return CType(dtype, found.alignment) if found and dtype is not None else None
