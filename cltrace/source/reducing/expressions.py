"""Changes that put an operand, or a value that was recorded, in place of an expression."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from cltrace.source.accesses import path_of
from cltrace.source.facts import KernelFacts
from cltrace.source.reducing.changes import (
    Change,
    Replacement,
    in_place_of,
    needs_brackets,
    nodes_of,
    replacing,
    unconverted,
)
from cltrace.source.tree import Form, Node, Syntax, Variable

_OPERATIONS = Syntax.UNARY, Syntax.BINARY, Syntax.CONDITIONAL, Syntax.CAST, Syntax.CALL
_NEUTRAL = {"+": "0", "-": "0", "*": "1", "/": "1"}
_PLACES = Syntax.REFERENCE, Syntax.SUBSCRIPT, Syntax.MEMBER, Syntax.SWIZZLE, Syntax.DEREFERENCE


def is_read(node: Node) -> bool:
    """Whether it loads a number from a variable or from memory."""
    return node.kind is Syntax.CONVERSION and node.type.is_number and _unbracketed(node.children[0]).kind in _PLACES


def _unbracketed(node: Node) -> Node:
    while node.kind is Syntax.PARENTHESES:
        node = node.children[0]
    return node


def values_of(kernel: KernelFacts) -> list[Node]:
    """The expressions that give a number, those that hold the most first."""
    found = (each for each in nodes_of(kernel) if is_read(each) or (each.kind in _OPERATIONS and each.type.is_number))
    return sorted(found, key=lambda each: each.start - each.end)


def operands(kernel: KernelFacts) -> Iterator[Change]:
    """In place of an expression, each of its nearest parts that has as many lanes."""

    def parts(node: Node, whole: Node) -> Iterator[Node]:
        for child in node.children:
            is_value = is_read(child) or child.kind in (*_OPERATIONS, Syntax.CONSTANT)
            is_smaller = child.end - child.start < whole.end - whole.start
            if is_value and is_smaller and child.type.is_number and child.type.lanes == whole.type.lanes:
                yield child
            else:
                yield from parts(child, whole)

    for node in values_of(kernel):
        is_query = node.kind is Syntax.CALL and node.name.startswith("get_")
        for part in () if is_query else parts(node, node):
            if not part.is_constant or node.is_constant:  # `recorded_values` tries constants
                yield [in_place_of(kernel, part, node)]
    for node in nodes_of(kernel):
        if node.kind is Syntax.ASSIGNMENT and node.name != "=":
            yield [Replacement(node.children[0].end, node.children[1].start, " = ")]


def brackets(kernel: KernelFacts) -> Iterator[Change]:
    """Takes out those that say nothing, and spells `(&s)->x` as `s.x`."""
    for node in nodes_of(kernel):
        is_vector_literal = node.user and node.user.kind is Syntax.CAST and node.user.type.form is Form.VECTOR
        if node.kind is Syntax.PARENTHESES and not is_vector_literal and not needs_brackets(node.children[0], node):
            yield [Replacement(node.start, node.start + 1, " "), Replacement(node.end - 1, node.end)]
        elif node.kind is Syntax.MEMBER and node.children[0].bare.kind is Syntax.ADDRESS:
            yield [replacing(node, f"{kernel.unit.spelled(node.children[0].bare.children[0])}.{node.name}")]


def recorded_variables(kernel: KernelFacts, literals: Mapping[Node, str]) -> Iterator[Change]:
    """For each variable or array, the recorded values in place of all its reads, so that it can go."""
    reads: dict[Variable | None, list[Node]] = {}
    for node in filter(is_read, nodes_of(kernel)):
        access = kernel.accesses.at.get(node.bare)
        variable = path_of(node.bare)[0].variable or (access and next(iter(access.origins), None))
        reads.setdefault(variable or None, []).append(node)
    for variable in sorted(filter(None, reads), key=lambda each: -each.position):
        yield [replacing(each, literals.get(each, f"({each.type.name})(0)")) for each in reads[variable]]


def constants(kernel: KernelFacts, literals: Mapping[Node, str]) -> Iterator[Change]:
    """Works out what is constant, and takes out `+ 0` and `* 1`. As a rule all of these can be made at once."""
    for node in values_of(kernel):
        if node.is_constant and node in literals and len(literals[node]) < node.end - node.start:
            yield [replacing(node, literals[node])]
        elif node.kind is Syntax.BINARY and node.name in _NEUTRAL:
            left, right = node.children
            for operand in [right] if node.name in "-/" else [right, left]:
                value = literals.get(operand.bare) or kernel.unit.spelled(operand)
                if operand.is_constant and value.rstrip("uULf").removesuffix(".0") == _NEUTRAL[node.name]:
                    yield [
                        Replacement(left.end, node.end) if operand is right else Replacement(node.start, right.start)
                    ]
                    break


def recorded_values(kernel: KernelFacts, literals: Mapping[Node, str]) -> Iterator[Change]:
    for node in values_of(kernel):
        if node in literals and unconverted(node).kind is not Syntax.CONSTANT:
            yield [replacing(node, literals[node])]
