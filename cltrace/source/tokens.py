"""Splits C into the preprocessor's tokens."""

from __future__ import annotations

import re

TOKEN = re.compile(
    r"""(?P<space>[ \t\f\v]+|\n)
    |(?P<block_comment>/\*[\s\S]*?(?:\*/|\Z))
    |(?P<line_comment>//[^\n]*)
    |(?P<number>\.?[0-9](?:[eEpP][-+]|[\w.])*)
    |(?P<name>[\w$]+)
    |(?P<string>"(?:[^"\\\n]|\\.)*")
    |(?P<character>'(?:[^'\\\n]|\\.)+')
    |(?P<operator><<=|>>=|->|\+\+|--|<<|>>|&&|\|\||\#\#|[-+*/%&|^<>=!]=|.)""",
    re.VERBOSE,
)
_BLANK = "space", "block_comment", "line_comment"


def tokens(text: str) -> list[str]:
    """Without spaces and comments."""
    return [found[0] for found in TOKEN.finditer(text) if found.lastgroup not in _BLANK]


def would_join(left: str, right: str) -> bool:
    """Whether two tokens need a space between them."""
    found = TOKEN.match(left + right)
    return not found or found.end() != len(left)


def closing(text: str, opening: int) -> int:
    """The place after the bracket that closes the one at `opening`."""
    depth = 0
    for found in TOKEN.finditer(text, opening):
        depth += (found[0] in ("(", "[", "{")) - (found[0] in (")", "]", "}"))
        if not depth:
            return found.end()
    return len(text)
