"""A kernel's parameters, read from its source.

Drivers name them only for a program that was built from source with -cl-kernel-arg-info. One from pyopencl's
binary cache, or from before a recording began, was not.
"""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property
from itertools import islice, product

from cltrace.model.source_types import plain

Declared = tuple[str, str, str, str, bool]  # the fields of a Parameter

_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(?![\w(])(.*)$", re.MULTILINE)
_OPTION = re.compile(r"-D\s*(\w+)=(\S*)")
_POINTER_TYPE = re.compile(r"\btypedef\s([\w\s]{1,200}\*)\s*(\w+)\s*;")
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]{0,200}\)){0,200}\)\)")
_DEFINITION = re.compile(r"\bvoid\s+(\w+)\s*\(([^(){};]*)\)\s*\{")
_CONDITION = re.compile(r"#[ \t]*(?:if.*|endif)")
_ELSE = re.compile(r"#[ \t]*else")
_DECLARATOR = re.compile(r"([\w\s*]*[\s*])(\w+)\s*(\[\s*\w*\s*\])?")
_ADDRESSES = "global", "local", "constant", "private"
_ACCESSES = "read_only", "write_only", "read_write"
_QUALIFIERS = {*_ADDRESSES, *_ACCESSES, "const", "volatile", "restrict", "signed"}
_LONGEST = 300
_MACRO_DEPTH = 4
_MOST_CONDITIONS = 4
_MOST_NAMES = 64  # for a kernel that a macro names


def _readings(parameters: str) -> list[str]:
    """With each choice of the branches of its #ifs. The driver's count of arguments then picks among them."""
    pieces = _CONDITION.split(parameters)
    choices = [(*_ELSE.split(piece, 1), "")[:2] if place % 2 else (piece,) for place, piece in enumerate(pieces)]
    return ["".join(each) for each in product(*choices)] if len(pieces) // 2 <= _MOST_CONDITIONS else []


class Signatures:
    def __init__(self, source: str, options: str) -> None:
        self._text = plain(source)
        self._options = options

    @cached_property
    def _meanings(self) -> dict[str, set[str]]:
        meanings = defaultdict(set)
        for name, meaning in _DEFINE.findall(self._text):
            meanings[name].add(meaning.strip())
        meanings.update({name: {meaning} for name, meaning in _OPTION.findall(self._options)})
        return dict(meanings)

    @cached_property
    def _macros(self) -> dict[str, str]:
        """Those with one meaning, and the names of pointer types."""
        single = {name: min(each) for name, each in self._meanings.items() if len(each) == 1}
        single.update({name: meaning for meaning, name in _POINTER_TYPE.findall(self._text)})
        return {name: meaning for name, meaning in single.items() if len(meaning) < _LONGEST}

    @cached_property
    def _lists(self) -> dict[str, list[str]]:
        lists = defaultdict(list)
        for name, parameters in _DEFINITION.findall(_ATTRIBUTE.sub(" ", self._text)):
            for each in name, *islice(self._meanings.get(name, ()), _MOST_NAMES):
                lists[each].append(parameters)
        return lists

    def of(self, kernel: str, count: int) -> list[Declared]:
        """Empty unless the source leaves no doubt."""
        lists = (each.split(",") for written in self._lists.get(kernel, ()) for each in _readings(written))
        found = {tuple(map(self._declared, each)) for each in lists if len(each) == count}
        declared = [each for each in found.pop() if each] if len(found) == 1 else []
        return declared if len(declared) == count else []

    def _declared(self, text: str) -> Declared | None:
        text = " ".join(text.split())
        for _ in range(_MACRO_DEPTH):
            text = re.sub(r"\w+", lambda word: self._macros.get(word[0], word[0]), text[: _LONGEST + 1])
        found = _DECLARATOR.fullmatch(_ATTRIBUTE.sub(" ", text).strip()) if len(text) <= _LONGEST else None
        if not found:
            return None
        words = found[1].replace("*", " ").split()
        base = " ".join(word for word in words if word.strip("_") not in _QUALIFIERS)
        base = re.sub(r"^unsigned (?=char|short|int|long)", "u", "uint" if base == "unsigned" else base)
        pointer, image = "*" in found[1] or bool(found[3]), base.startswith("image")
        said = {word.strip("_") for word in found[1].partition("*")[0].split()}
        address = next((each for each in _ADDRESSES if each in said), "global" if image else "private")
        if not base or (pointer or image) == (address == "private"):  # a macro hides part of it
            return None
        access = next((each for each in _ACCESSES if each in said), "read_only" * image)
        return found[2], base + "*" * pointer, address, access, pointer and ("const" in said or address == "constant")
