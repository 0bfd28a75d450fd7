"""Tells whether each work-item plainly keeps to its own element of an array."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import permutations

from cltrace.source.accesses import Accesses, path_of, space_of
from cltrace.source.tree import Function, Node, Space, Syntax, Unit, Variable

Term = tuple[str, ...]  # a product, sorted
_IDS = "get_global_id", "get_local_id", "get_group_id"
_SIZES = "get_global_size", "get_local_size", "get_num_groups", "get_global_offset"
_MOST_TERMS = 32
_MOST_STEPS = 32


def _layouts(ids: str, sizes: str) -> dict[frozenset[Term], int]:
    """The ways to number all work-items, in any order of the axes, and how many dimensions each covers."""
    return {
        frozenset(
            tuple(sorted([f"{ids}{axis}", *(f"{sizes}{inner}" for inner in order[:place])]))
            for place, axis in enumerate(order)
        ): count
        for count in (1, 2, 3)
        for order in permutations(range(count))
    }


_OWN = {
    Space.GLOBAL: _layouts("get_global_id", "get_global_size"),
    Space.LOCAL: _layouts("get_local_id", "get_local_size"),
}
_OWN[Space.GLOBAL][frozenset({("get_local_id0",), ("get_group_id0", "get_local_size0")})] = 1


class Ownership:
    def __init__(self, unit: Unit, kernel: Function, functions: Mapping[str, Function], accesses: Accesses) -> None:
        self._unit, self._kernel, self._accesses = unit, kernel, accesses
        self._values = {
            node.variable: node.children[0] for node in kernel.nodes if node.kind is Syntax.VARIABLE and node.children
        }
        asked = (node for each in functions.values() for node in each.nodes if node.kind is Syntax.CALL)
        axes = {unit.spelled(node.children[0]) for node in asked if node.name in _IDS}
        self._dimensions = max(({"0": 1, "1": 2}.get(axis, 3) for axis in axes), default=1)

    def is_own(self, origin: Variable, dimensions: int = 1) -> bool:
        """Whether all accesses have one index, which differs for each work-item of a launch in so many dimensions."""
        covered = _OWN.get(space_of(origin), {}).get(frozenset(self._index(origin)), 0)
        return covered >= max(dimensions, self._dimensions)

    def is_own_in(self, origin: Variable, sizes: Sequence[int], values: Mapping[str, int]) -> bool:
        """The same for one launch, whose global size and integer arguments may show that rows don't overlap."""
        axes = [axis for axis, size in enumerate(sizes) if size > 1]
        if self.is_own(origin, max(axes, default=0) + 1):
            return True
        known = {f"={name}": value for name, value in values.items()}
        known.update((f"get_global_size{axis}", size) for axis, size in enumerate(sizes))
        strides = dict.fromkeys((f"get_global_id{axis}" for axis in range(3)), 0)
        for term, times in self._index(origin).items():
            ids = [each for each in term if each in strides]
            factors = [int(each[1:]) if each[1:].isdigit() else known.get(each) for each in term if each not in ids]
            if len(ids) != 1 or None in factors or space_of(origin) is not Space.GLOBAL:
                return False
            strides[ids[0]] += times * math.prod(each or 0 for each in factors)
        reach = 0
        for stride, size in sorted((abs(strides[f"get_global_id{axis}"]), sizes[axis]) for axis in axes[:3]):
            if stride <= reach:
                return False
            reach += stride * (size - 1)
        return True

    def _index(self, origin: Variable) -> dict[Term, int]:
        """The terms that vary in the one index that all accesses have, and how often each occurs. Else empty."""
        indices = set()
        for access in self._accesses.of[origin]:
            element = next((each for each in path_of(access.node) if each.kind is Syntax.SUBSCRIPT), None)
            if access.call or element is None or element.children[0].bare.variable is not origin:
                return {}
            terms = self._terms(element.children[1], _MOST_STEPS)
            if terms is None or (access.pointer and not self._is_fixed(origin)):
                return {}
            indices.add(frozenset(Counter(terms).items()))
        index = indices.pop() if len(indices) == 1 else frozenset()
        return {term: times for term, times in index if any(each.startswith(_IDS) for each in term)}

    def _is_fixed(self, variable: Variable) -> bool:
        return variable not in self._accesses.assigned and variable not in self._accesses.addressed

    def _terms(self, node: Node, steps: int) -> list[Term] | None:
        """An index as a sum of products of ids, sizes, constants and arguments; None if it is anything else."""
        variable = node.variable
        if not steps or not node.type.is_integer or node.type.size < 4:
            return None
        if node.is_constant:
            return [("=" + self._unit.spelled(node),)]
        if node.kind in (Syntax.PARENTHESES, Syntax.CONVERSION, Syntax.CAST):
            return self._terms(node.children[0], steps - 1)
        if node.kind is Syntax.CALL and node.name in (*_IDS, *_SIZES) and node.children[0].is_constant:
            return [(node.name + self._unit.spelled(node.children[0]),)]
        if variable and self._is_fixed(variable):
            if variable in self._kernel.parameters:
                return [("=" + variable.name,)]
            return self._terms(self._values[variable], steps - 1) if variable in self._values else None
        if node.kind is Syntax.BINARY and node.name in "+*":
            left = self._terms(node.children[0], steps - 1)
            right = left and self._terms(node.children[1], steps - 1)
            if left and right and len(left) * len(right) <= _MOST_TERMS:
                return left + right if node.name == "+" else [tuple(sorted(a + b)) for a in left for b in right]
        return None
