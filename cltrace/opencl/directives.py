"""Finds the directives of an OpenCL C source that name files, however they are spelled.

This errs on the side of finding too much: a directive inside a comment or under a false #if counts.
So no disagreement with a compiler over where a comment or string ends can hide one.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

_SPLICE = re.compile(r"\\[ \t\f\v]*(?:\r\n|\n\r|\n|\r)")
_NEWLINE = re.compile(r"\r\n|\n|\r")
_COMMENT = r"/\*(?:(?!\*/)[\s\S]){0,200}\*/"
_GAP = rf"(?:[ \t\f\v]|{_COMMENT}){{0,200}}"
# Compilers take some characters outside ASCII for spaces, even when written as \u00a0.
_LINE_START = r"(?:^|[\r\n]|\*/)(?:[^!-~\r\n]|\\[uUN](?:\{[\w -]*\}|\w+\b))*"
_HASH = re.compile(rf"{_LINE_START}(#|%:)")
_KEYWORD = re.compile(rf"{_GAP}(?:(\w+)|(/\*|[^!-\[\]-~\r\n]))?", re.ASCII)
_LITERAL = r'"[^"\r\n]*"|<[^<>\r\n]*>'
_OPERAND = re.compile(rf"{_GAP}({_LITERAL}|\w+(?:[ \t]*\([\w./ \t-]*\))?)", re.ASCII)
_DEFINITION = re.compile(rf"{_GAP}(\w+)[ \t]+({_LITERAL}|[\w./-]+)", re.ASCII)
_PROBE = re.compile(rf"\b__has_include(_next)?{_GAP}\({_GAP}({_LITERAL}){_GAP}\)", re.ASCII)
_PRAGMA = re.compile(rf"\b(?:GCC|clang){_GAP}(?:dependency|module)\b", re.ASCII)
_INCLUDES = ("include", "include_next", "import")
ASSEMBLY = ("asm", "__asm", "__asm__")
_MAX_MACRO_STEPS = 64


class Directive(NamedTuple):
    """`kind` is include, include_next, import, has_include, has_include_next, define, pragma, forbidden,
    or assembly for a #define or #undef of one of the keywords for it."""

    kind: str
    start: int
    stop: int
    operand: str = ""  # `"a.h"`, `<a.h>`, a macro, or a definition's value
    macro: str = ""  # the macro that it defines


def decoded(source: bytes) -> str:
    """Reversible but for NULs and two trigraphs, which are spelled out so that all compilers agree."""
    return source.decode("utf-8", "surrogateescape").replace("\0", " ").replace("??=", "#").replace("??/", "\\")


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def find_directives(text: str) -> list[Directive]:
    """In order of `start`. They may overlap."""
    pieces, seams, shifts, length = _SPLICE.split(text), [], [0], 0
    for piece, splice in zip(pieces, _SPLICE.findall(text)):
        length += len(piece)
        seams.append(length)
        shifts.append(shifts[-1] + len(splice))

    def original(at: int) -> int:
        return at + shifts[bisect_right(seams, at)]

    found = sorted(_find("".join(pieces)), key=lambda each: each.start)
    return [each._replace(start=original(each.start), stop=original(each.stop - 1) + 1) for each in found]


def _find(text: str) -> Iterator[Directive]:
    for sign in _HASH.finditer(text):
        start, head = sign.start(1), _KEYWORD.match(text, sign.end())
        assert head
        if head[1] in _INCLUDES:
            operand = _OPERAND.match(text, head.end())
            yield Directive(head[1], start, (operand or head).end(), operand[1] if operand else "")
        elif head[1] in ("define", "undef"):
            name, definition = _KEYWORD.match(text, head.end()), _DEFINITION.match(text, head.end())
            if name and name[1] in ASSEMBLY:
                yield Directive("assembly", start, name.end(), macro=name[1])
            elif name and name[2] and not name[2].isalpha():
                yield Directive("forbidden", start, sign.end())
            elif definition and head[1] == "define":
                yield Directive("define", start, definition.end(), definition[2], definition[1])
        elif head[2] or head[1] in ("embed", "__include_macros"):
            yield Directive("forbidden", start, sign.end())
    for probe in _PROBE.finditer(text):
        yield Directive(f"has_include{probe[1] or ''}", *probe.span(), probe[2])
    for pragma in _PRAGMA.finditer(text):
        yield Directive("pragma", *pragma.span())


def rewritten(text: str, edits: Iterable[tuple[Directive, str]]) -> str:
    """Puts new text in place of directives, and keeps every line where it was."""
    parts, done = [], 0
    for directive, replacement in sorted(edits, key=lambda edit: edit[0].start):
        if directive.start >= done:
            first, space, rest = replacement.partition(" ")
            splices = [f"\\{newline}" for newline in _NEWLINE.findall(text, directive.start, directive.stop)]
            parts += [text[done : directive.start], first, *splices, space, rest]
            done = directive.stop
    return "".join([*parts, text[done:]])


def is_literal(operand: str) -> bool:
    return operand.startswith(('"', "<"))


def header_names(operand: str, macros: Mapping[str, Sequence[str]]) -> list[str]:
    """Each `"name"` or `<name>` that an operand may stand for. `F(X)` is taken to put X in quotes."""
    pending = [operand if is_literal(operand) else operand.rpartition("(")[2].strip(" \t)")]
    names = []
    for _ in range(_MAX_MACRO_STEPS):
        if pending:
            word = pending.pop(0)
            pending += macros.get(word, ())
            if word and word not in macros:
                names.append(word if is_literal(word) else f'"{word}"')
    return list(dict.fromkeys(names))
