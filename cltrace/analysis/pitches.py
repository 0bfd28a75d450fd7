"""The numbers that a launch multiplies by when it indexes an array: its distances between rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cltrace.model.call import Argument, Call
from cltrace.source.tree import Node, Syntax, Variable

_MULTIPLYING = "mul24", "mad24"


def pitches(call: Call, argument: Argument) -> set[int | None]:
    """The factors in its subscripts, and in the variables that those use. None stands for any that are not known."""
    assert call.kernel
    source = call.kernel.source
    if source.problem or argument.slot >= len(source.parameters):
        return set()
    factors = _Factors(call)
    accesses = source.accesses.of[source.parameters[argument.slot]]
    return {value for each in accesses for value in factors.within(each.call or each.node)}


class _Factors:
    def __init__(self, call: Call) -> None:
        assert call.kernel
        source = call.kernel.source
        self._unit, self._grid = source.unit, call.args["global_work_size"] or ()
        declarations = (node for each in source.reached.values() for node in each.nodes if node.kind is Syntax.VARIABLE)
        self._definitions = {
            node.variable: node.children[0]
            for node in declarations
            if node.children and node.variable not in source.accesses.assigned
        }
        self._arguments: dict[Variable | None, int] = {
            parameter: int(each.value)
            for parameter, each in zip(source.parameters, call.arguments, strict=False)
            if isinstance(each.value, np.integer)
        }

    def within(self, root: Node) -> Iterator[int | None]:
        pending, seen = [root], set()
        while pending:
            for node in pending.pop().walk():
                if (node.kind, node.name) == (Syntax.BINARY, "*") or node.name in _MULTIPLYING:
                    yield from map(self._value, node.children[:2])
                if node.variable in self._definitions and node.variable not in seen:
                    seen.add(node.variable)
                    pending.append(self._definitions[node.variable])

    def _value(self, node: Node) -> int | None:
        for _ in range(len(self._definitions)):
            if node.bare.variable not in self._definitions:
                break
            node = self._definitions[node.bare.variable]
        node = node.bare
        if node.kind is Syntax.CALL and node.name == "get_global_size" and node.children:
            axis = self._literal(node.children[0].bare)
            return self._grid[axis] if axis is not None and axis < len(self._grid) else None
        return self._arguments.get(node.variable) if node.variable else self._literal(node)

    def _literal(self, node: Node) -> int | None:
        digits = self._unit.spelled(node).rstrip("uUlL")
        return int(digits) if digits.isdecimal() and len(digits) < 20 else None
