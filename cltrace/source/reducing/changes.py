"""Changes to a kernel's text, and the pieces of text that they are made of."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cltrace.source.accesses import Access
from cltrace.source.facts import KernelFacts
from cltrace.source.tree import Form, Node, Syntax, Type

_LOOSE = Syntax.BINARY, Syntax.ASSIGNMENT, Syntax.CONDITIONAL
_PREFIXED = Syntax.UNARY, Syntax.CAST, Syntax.ADDRESS, Syntax.DEREFERENCE, Syntax.INCREMENT, Syntax.OTHER
_POSTFIXES = Syntax.SUBSCRIPT, Syntax.MEMBER, Syntax.SWIZZLE
_SUFFIXES = {"int": "", "uint": "u", "long": "L", "ulong": "UL", "float": "f", "double": ""}


class Replacement(NamedTuple):
    start: int
    end: int
    text: str = ""

    def overlaps(self, other: Replacement) -> bool:
        return self.start == other.start or (self.start < other.end and other.start < self.end)


Change = Sequence[Replacement]  # that are made together


def replacing(node: Node, text: str = "") -> Replacement:
    return Replacement(node.start, node.end, text)


def deleting(statement: Node) -> Replacement:
    """An empty statement stays where the syntax needs one."""
    parent = statement.parent
    is_clause = parent and parent.kind is Syntax.FOR and statement is not parent.children[-1]
    if is_clause and statement.kind is not Syntax.DECLARATION:
        return replacing(statement)
    return replacing(statement, "" if parent and parent.kind is Syntax.BLOCK else ";")


def compatible(changes: Iterable[Change]) -> list[Replacement]:
    """The replacements of each change that overlaps none before it."""
    kept: list[Replacement] = []
    for change in changes:
        if not any(new.overlaps(old) for new in change for old in kept):
            kept += change
    return kept


def applied(text: str, replacements: Iterable[Replacement], start: int = 0, end: int | None = None) -> str:
    """The text from `start` to `end`. A replacement inside an earlier one is left out."""
    parts, done = [], start
    for each in sorted(replacements, key=lambda each: (each.start, each.start < each.end, -each.end)):
        if each.start >= done:
            joins = each.text[:1].isalnum() and text[each.start - 1 : each.start].isalnum()
            parts += [text[done : each.start], " " if joins else "", each.text]
            done = each.end
    return "".join([*parts, text[done:end]])


def needs_brackets(value: Node, place: Node) -> bool:
    """Whether the value's text needs them where `place` stands."""
    value = unconverted(value)
    outer, user = place, place.parent
    while user and user.kind is Syntax.CONVERSION:
        outer, user = user, user.parent
    if user is None or user.is_statement or user.kind is Syntax.PARENTHESES:
        return False
    is_base = user.kind in _POSTFIXES and outer is user.children[0]
    is_delimited = user.kind in (Syntax.CALL, Syntax.LIST, Syntax.VARIABLE, Syntax.SUBSCRIPT, Syntax.ASSIGNMENT)
    if is_base or not is_delimited:
        is_signed = value.kind is Syntax.UNARY and value.name in "+-"
        return value.kind in _LOOSE or is_signed or (is_base and value.kind in _PREFIXED)
    return value.kind is Syntax.BINARY and value.name == ","


def unconverted(node: Node) -> Node:
    while node.kind is Syntax.CONVERSION:
        node = node.children[0]
    return node


def in_place_of(kernel: KernelFacts, value: Node, place: Node, text: str | None = None) -> Replacement:
    """Puts the value, or `text` that was made from it, where `place` stands."""
    text = kernel.unit.text[value.start : value.end] if text is None else text
    return replacing(place, f"({text})" if needs_brackets(value, place) else text)


def literal(type: Type, lanes: Sequence[Any]) -> str | None:
    """None for NaN and infinity. `lanes` are numpy scalars."""
    if type.form is Form.VECTOR:
        parts = [literal(type.scalar, [each]) for each in lanes]
        return f"({type.name})({', '.join(filter(None, parts))})" if all(parts) else None
    value = lanes[0]
    if not np.isfinite(value):
        return None
    text = (
        f"{int(value) if type.form is Form.BOOL else value!s}{_SUFFIXES.get(type.name, 'f' if type.is_float else '')}"
    )
    is_least = type.form is Form.SIGNED and value == np.iinfo(value.dtype).min
    if type.name not in _SUFFIXES or is_least:
        return f"(({type.name}){text})"
    return f"({text})" if text.startswith("-") else text


def nodes_of(kernel: KernelFacts) -> Iterator[Node]:
    return (node for function in kernel.reached.values() for node in function.nodes)


def has_effects(kernel: KernelFacts, node: Node) -> bool:
    """Whether it stores, waits, prints, or calls a function that may."""
    storing: list[Access] = [each for each in kernel.accesses.all if each.writes and each.call]
    return any(
        each.kind in (Syntax.ASSIGNMENT, Syntax.INCREMENT)
        or (each.kind is Syntax.CALL and (each.name in kernel.reached or each.type.form is Form.VOID))
        or (each.kind is Syntax.CALL and any(access.call is each for access in storing))
        for each in node.walk()
    )
