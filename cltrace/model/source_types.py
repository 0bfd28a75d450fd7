"""OpenCL C types as numpy types, with the typedefs, macros and structs of a program's source.

This is no compiler. A name that the source defines in two ways, as under `#if`, has no type here.
"""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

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
    "cfloat_t": "c8",
    "cdouble_t": "c16",  # pyopencl-complex.h makes these with nested macros
}
_VECTOR = re.compile(r"(?:atomic_)?([a-z_]+?)(2|3|4|8|16)?")
_NOISE = re.compile(r"\b(?:const|volatile|restrict|signed|(?:__)?(?:global|local|constant|private))\b")
_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+([^\n]{1,200})$", re.MULTILINE)
_OPTION = re.compile(r"-D\s*(\w+)=(\S+)")
_TYPEDEF = re.compile(r"\btypedef\s+([\w\s]{1,200}?)\s(\w+)\s*;")
_ATTRIBUTE = r"((?:\s*__attribute__\s*\(\([^;{}]{0,100}?\)\))*)"
_STRUCT = re.compile(rf"\b(typedef\s+)?struct\b{_ATTRIBUTE}\s*(\w*)\s*\{{([^{{}}]*)\}}{_ATTRIBUTE}\s*(\w*){_ATTRIBUTE}")
_PACK = re.compile(r"#\s*pragma\s+pack\b")
_FIELD = re.compile(r"(.*?)(\w+)\s*((?:\[\s*\w+\s*\]\s*)*)", re.DOTALL)
_RESOLVING = threading.RLock()  # another thread must not take a type that is half resolved for unknown
_MAX_DEPTH = 12
_MAX_SIZE = 1 << 24


class CType(NamedTuple):
    """A vector is a subarray. One of three lanes is a struct of three fields with room for four."""

    dtype: np.dtype[Any]
    alignment: int


class _Struct(NamedTuple):
    body: str
    attributes: str


def without_comments(source: str) -> str:
    """Lines keep their numbers."""
    return _COMMENT.sub(lambda found: found[0] if found[0][0] == '"' else " " + "\n" * found[0].count("\n"), source)


@lru_cache(maxsize=64)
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


class SourceTypes:
    def __init__(self, source: str, options: str = "") -> None:
        text = plain(source)
        self._meanings: defaultdict[str, set[str | _Struct]] = defaultdict(set)
        self._known: dict[str, CType | None] = {}
        for name, meaning in _DEFINE.findall(text):
            self._meanings[name].add(meaning.strip())
        for meaning, name in _TYPEDEF.findall(text):
            self._meanings[name].add(meaning.strip())
        packing = _PACK.search(text)
        for found in _STRUCT.finditer(text):
            typedef, first, tag, body, second, name, third = found.groups("")
            if packing and packing.start() < found.start():
                body = ""  # its layout hangs on the pragmas' stack, and so counts as unknown
            for key in f"struct {tag}" * bool(tag), name * bool(typedef):
                self._meanings[key].add(_Struct(body, first + second + third))
        self._meanings.pop("", None)
        self._meanings.update({name: {meaning} for name, meaning in _OPTION.findall(options)})

    def resolve(self, name: str, depth: int = _MAX_DEPTH) -> CType | None:
        """The type that `name` stands for, or None if the source leaves it unclear."""
        name = " ".join(_NOISE.sub(" ", name).split())
        with _RESOLVING:
            if name not in self._known:
                self._known[name] = None  # a type that contains itself has no size
                self._known[name] = builtin_type(name) or self._defined(name, depth)
            return self._known[name]

    def _defined(self, name: str, depth: int) -> CType | None:
        meanings = self._meanings.get(name, ())
        if len(meanings) != 1 or not depth:
            return None
        (meaning,) = meanings
        return self.resolve(meaning, depth - 1) if isinstance(meaning, str) else self._struct(meaning, depth - 1)

    def _number(self, word: str) -> int | None:
        meanings = self._meanings.get(word, {word})
        digits = str(min(meanings, key=str)).strip("()uU") if len(meanings) == 1 else ""
        return int(digits) if re.fullmatch(r"[1-9][0-9]{0,7}", digits) else None

    def _fields(self, body: str, depth: int) -> dict[str, CType] | None:
        fields = {}
        for declaration in filter(str.strip, body.split(";")):
            base = None
            for declarator in declaration.split(","):
                found = _FIELD.fullmatch(declarator.strip()) if len(declarator) < 200 else None
                if not found or (base and found[1].strip()):
                    return None
                base = base or self.resolve(found[1], depth)
                shape = tuple(self._number(word) or 0 for word in re.findall(r"\w+", found[3]))
                if not base or not 0 < base.dtype.itemsize * np.prod(shape, dtype=float) <= _MAX_SIZE:
                    return None
                fields[found[2]] = CType(np.dtype((base.dtype, shape[:8])) if shape else base.dtype, base.alignment)
        return fields

    def _struct(self, struct: _Struct, depth: int) -> CType | None:
        fields = self._fields(struct.body, depth)
        if not fields:
            return None
        aligned = re.search(r"aligned_*\s*\(\s*(\w+)", struct.attributes)
        size, widest, offsets = 0, (aligned and self._number(aligned[1])) or 1, []
        for field in fields.values():
            alignment = 1 if "packed" in struct.attributes else field.alignment
            offsets.append(size + -size % alignment)
            size, widest = offsets[-1] + field.dtype.itemsize, max(widest, alignment)
        size += -size % widest
        if size > _MAX_SIZE:
            return None
        formats = [field.dtype for field in fields.values()]
        return CType(
            np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size}),
            widest,
        )
