"""Lays out preprocessed OpenCL C with one statement on a line."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto

from cltrace.source.tokens import TOKEN

_INDENT = "    "
_TYPES = "struct", "union", "enum"
_NO_SPACE_AFTER, _NO_SPACE_BEFORE = ("(", "["), (")", "]", ";", ",")
_SPACE_AFTER = ",", ";", "if", "for", "while", "switch", "="


class _Brace(Enum):
    BLOCK = auto()
    DO_BLOCK = auto()
    INLINE = auto()  # of an initialiser or a type


def _tokens(text: str) -> Iterator[tuple[str, bool]]:
    """Each token, and whether there is space before it. A directive is one token."""
    for line in text.split("\n"):
        if line.lstrip().startswith("#"):
            yield line.strip(), True
            continue
        spaced = True
        for found in TOKEN.finditer(line):
            if found.lastgroup != "space":
                yield found[0], spaced
            spaced = found.lastgroup == "space"


def formatted(text: str) -> str:
    lines: list[str] = []
    statement: list[str] = []  # the tokens since the last line ended
    braces: list[_Brace] = []
    line, brackets, closed = "", 0, None

    def end_line() -> None:
        nonlocal line
        lines.extend([line] if line else [])
        line = ""
        statement.clear()

    for token, spaced in _tokens(text):
        continues = token == "else" or (token == "while" and closed is _Brace.DO_BLOCK)
        if (closed and not continues) or token.startswith("#"):
            end_line()
        closed = braces.pop() if token == "}" and braces else None
        closed = None if closed is _Brace.INLINE else closed
        if closed:
            end_line()
        opened = _kind_of_brace(statement, brackets, braces) if token == "{" else None
        if not line:
            line = _INDENT * len(braces)
        elif statement[-1] not in _NO_SPACE_AFTER and token not in _NO_SPACE_BEFORE:
            needs_space = statement[-1] in _SPACE_AFTER or continues or token == "=" or opened in _BLOCKS
            line += " " if spaced or needs_space else ""
        line += token
        statement.append(token)
        brackets += (token == "(") - (token == ")")
        braces += [opened] if opened else []
        ends = token == ";" and not brackets and _Brace.INLINE not in braces
        if ends or opened in _BLOCKS or token.startswith("#"):
            end_line()
    end_line()
    return "".join(f"{each}\n" for each in lines)


_BLOCKS = _Brace.BLOCK, _Brace.DO_BLOCK


def _kind_of_brace(statement: list[str], brackets: int, braces: list[_Brace]) -> _Brace:
    outside, depth = [], 0  # the tokens that are in no brackets
    for token in statement:
        depth += (token == "(") - (token == ")")
        outside += [] if depth else [token]
    defines_type = any(each in _TYPES for each in outside) and (outside[-1] != ")" or "__attribute__" in outside[-2:])
    if brackets or _Brace.INLINE in braces or defines_type or "=" in outside or "return" in outside:
        return _Brace.INLINE
    return _Brace.DO_BLOCK if outside[-1:] == ["do"] else _Brace.BLOCK
