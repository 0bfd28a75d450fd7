"""Tells which values are plainly the same for all work-items of a group."""

from __future__ import annotations

import re
from collections.abc import Iterator

from cltrace.source.accesses import path_of
from cltrace.source.facts import KernelFacts
from cltrace.source.tree import LOOPS, Function, Node, Space, Syntax, Variable

_VARYING = re.compile(r"get_(global|local)_(linear_)?id|atom|.*sub_group|work_group_scan|.*pipe")
_JUMPS = Syntax.BREAK, Syntax.CONTINUE


class Uniformity:
    """Memory that is read at one address counts as the same for all. If it is not, that is a race."""

    def __init__(self, kernel: KernelFacts) -> None:
        self._kernel, accesses = kernel, kernel.accesses
        written = (each for each in accesses.all if each.writes and each.pointer and not each.is_shared)
        self._varying: set[Variable | Function | None] = {None, *accesses.escaped}
        self._varying.update(origin for each in written for origin in each.origins)
        flows = [flow for function in kernel.reached.values() for flow in self._flows(function)]
        count = 0
        while count < len(self._varying):
            count = len(self._varying)
            for holder, values in flows:
                if holder not in self._varying and (values is None or not all(map(self.is_uniform, values))):
                    self._varying.add(holder)

    def is_uniform(self, expression: Node) -> bool:
        return not any(map(self._varies, expression.walk()))

    def _varies(self, node: Node) -> bool:
        if node.kind is Syntax.CALL and node.name in self._kernel.unit.functions:
            return self._kernel.reached.get(node.name) in self._varying
        if node.kind is Syntax.CALL:
            return bool(_VARYING.match(node.name))
        access = self._kernel.accesses.at.get(node)
        if access and access.space in (Space.PRIVATE, Space.GENERIC) and not access.origins.isdisjoint(self._varying):
            return True
        return node.variable is not None and node.variable in self._varying

    def _flows(self, function: Function) -> Iterator[tuple[Variable | Function, list[Node] | None]]:
        """Each variable or result, and what one of its values depends on. None stands for anything."""
        has_labels = any(node.kind is Syntax.LABEL for node in function.nodes)
        jumps = [node for node in function.nodes if node.kind in _JUMPS]
        for node in function.nodes:
            if node.kind is Syntax.VARIABLE and node.variable:
                yield node.variable, node.children
            elif node.kind is Syntax.RETURN:
                yield function, None if has_labels else [*node.children, *_deciding(node, jumps)]
            elif node.kind is Syntax.CALL and node.name in self._kernel.reached:
                given = zip(self._kernel.reached[node.name].parameters, node.children, strict=False)
                yield from ((parameter, [argument]) for parameter, argument in given)
            elif node.kind in (Syntax.ASSIGNMENT, Syntax.INCREMENT):
                variable = path_of(node.children[0])[0].variable
                if variable and variable.type.space is Space.PRIVATE:
                    yield variable, None if has_labels else [*node.children, *_deciding(node, jumps)]


def _conditions(node: Node) -> Iterator[Node]:
    for above in node.ancestors():
        if above.condition:
            yield above.condition
        elif above.kind in (Syntax.SWITCH, Syntax.CONDITIONAL) or above.name in ("&&", "||"):
            yield above.children[0]


def _deciding(node: Node, jumps: list[Node]) -> list[Node]:
    """The conditions that decide whether, and how often, it runs."""
    around = [each for each in node.ancestors() if each.kind in (*LOOPS, Syntax.SWITCH)]
    inside = (jump for jump in jumps if around and around[-1].holds(jump))
    return list(dict.fromkeys(condition for each in (node, *inside) for condition in _conditions(each)))
