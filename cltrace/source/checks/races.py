"""Finds data races with shadow memory: each cell of an array has a stamp of its last write, and one of a read.

Stamps are loaded and stored without atomics. That can hide a race that falls in one instant, but not make one up.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

from cltrace.source.accesses import Access, space_of
from cltrace.source.builtins import BARRIERS, EXCHANGES, FENCES
from cltrace.source.checks.base import LOCAL_ID_BITS, Check, Setting, bits
from cltrace.source.checks.memory import MemoryChecker, Report
from cltrace.source.rewriter import lane, sequence
from cltrace.source.tree import Node, Space, Syntax, Variable

# A stamp's fields, from its lowest bit up. The epoch counts the barriers that the work-item has passed.
_GROUP_BITS, _EPOCH_BITS, _HASH_BITS, _LINE_BITS = 22, 12, 8, 7
_EPOCH_AT = LOCAL_ID_BITS + _GROUP_BITS
_HASH_AT = _EPOCH_AT + _EPOCH_BITS
_LINE_AT = _HASH_AT + _HASH_BITS
_ATOMIC = 1 << _LINE_AT + _LINE_BITS
_AGREED = _ATOMIC << 1  # several work-items stored the same value
_ITEM, _LOCAL_ID = (1 << _EPOCH_AT) - 1, (1 << LOCAL_ID_BITS) - 1
_GROUP, _EPOCH = _ITEM - _LOCAL_ID, (1 << _HASH_AT) - (1 << _EPOCH_AT)
_HASH = (1 << _LINE_AT) - (1 << _HASH_AT)
_MOST_CELLS = 16  # of one access


class Stamp(NamedTuple):
    item: int
    node: Node | None  # an access in the same line


class RaceChecker(MemoryChecker):
    @cached_property
    def shadowed(self) -> dict[Variable, int]:
        """The arrays in which a race is possible, and the size of their cells."""
        kernel, found = self.kernel, {}
        if any("sub_group" in name for name in kernel.builtins):
            return {}
        has_own_order = bool(kernel.atomics.steering and kernel.builtins & FENCES)  # locks, or "the last group adds up"
        for origin, accesses in kernel.accesses.of.items():
            spans = [self.spans[each.node] for each in accesses if self._is_stamped(each)]
            if origin is None or space_of(origin) not in (Space.GLOBAL, Space.LOCAL) or has_own_order or not spans:
                continue
            is_safe = not any(each.writes for each in accesses) or all(each.atomic for each in accesses)
            if is_safe or any(each.atomic in EXCHANGES for each in accesses) or origin.static:
                continue
            if origin not in self.unshared:
                found[origin] = math.gcd(*(n for each in spans for n in (each.size, each.offset, each.type.alignment)))
        return found

    @cached_property
    def _lines(self) -> dict[int, Node]:
        """An access in each line that has a number in stamps, by where that line starts."""
        lines: dict[int, Node] = {}
        for access in self.kernel.accesses.all:
            if not access.origins.isdisjoint(self.shadowed) and len(lines) < (1 << _LINE_BITS) - 1:
                lines.setdefault(self.unit.text.rfind("\n", 0, access.node.start), access.node)
        return lines

    @cached_property
    def _hashes(self) -> dict[Node, str]:
        return {}

    def stamp(self, word: int) -> Stamp:
        return Stamp(word & _ITEM, [None, *self._lines.values()][word >> _LINE_AT & (1 << _LINE_BITS) - 1])

    def _is_stamped(self, access: Access) -> bool:
        return access.node in self.spans and self.spans[access.node].is_exact

    def _is_shadowed(self, access: Access) -> bool:
        return self._is_stamped(access) and not access.origins.isdisjoint(self.shadowed)

    def _own_stamp(self, space: Space) -> str:
        """Zero once the fields are used up, which ends the checks."""
        start = f"cltrace->item <= {_ITEM}UL ? cltrace->item | {1 << _EPOCH_AT}UL : 0"
        return self.state("ulong", f"stamp_{space.value}", start)

    def expression(self, node: Node) -> str:
        if node.kind is Syntax.CALL and node.name in BARRIERS and self.shadowed:
            return self._barrier(node)
        access = self.kernel.accesses.at.get(node.children[0].bare) if node.name == "=" else None
        if access and self._is_shadowed(access) and node.type.is_number and not self._depends_on_itself(node, access):
            value = self.temporary(node.type.name)
            lanes = {lane(value, node.type, 0): None, lane(value, node.type, node.type.lanes - 1): None}
            self._hashes[access.node] = " + ".join(bits(node.type, each) for each in lanes)
            return sequence(f"{value} = {self.render(node.children[1])}", f"{self.render(node.children[0])} = {value}")
        return super().expression(node)

    def _depends_on_itself(self, assignment: Node, target: Access) -> bool:
        """Two work-items that run `n[0] = n[0] + 1` at once store the same value, and still race."""
        reads = (self.kernel.accesses.at.get(each) for each in assignment.children[1].walk())
        return any(each and each.origins & target.origins and each.is_shared for each in reads)

    def _barrier(self, call: Node) -> str:
        flags, steps = self.temporary("uint"), []
        arguments = [self.render(each) for each in call.children]
        for space in dict.fromkeys(map(space_of, self.shadowed)):
            stamp, fence = self._own_stamp(space), f"CLK_{space.name}_MEM_FENCE"
            orders = f"({flags} & {fence} || {self.setting(Setting.ANY_FENCE)})"
            later = f"({stamp} & {_EPOCH}UL) == {_EPOCH}UL ? 0 : {stamp} + {1 << _EPOCH_AT}UL"
            steps.append(f"{stamp} = {stamp} && {orders} ? {later} : {stamp}")
        given = arguments[0] if call.children[0].is_constant else flags  # some drivers want a constant
        return sequence(f"{flags} = {arguments[0]}", *steps, self.call(call, [given, *arguments[1:]]))

    def value_mark(self, access: Access) -> str:
        """The line and the hash of the value, as they stand in a stamp. A hash is odd; 0 equals no other."""
        if not self._is_shadowed(access):
            return super().value_mark(access)
        starts = list(self._lines)
        start = self.unit.text.rfind("\n", 0, access.node.start)
        line = f"{(starts.index(start) + 1 if start in starts else 0) << _LINE_AT}UL"
        value = self._hashes.get(access.node)
        return (
            f"{line} | ((({value}) * 0x9E3779B97F4A7C15UL >> {64 - _HASH_BITS} | 1) << {_HASH_AT})" if value else line
        )

    def shadowing(self, access: Access, origin: Variable, report: Report) -> list[str]:
        statements = super().shadowing(access, origin, report)
        if origin not in self.shadowed or not self._is_stamped(access):
            return statements
        cell, space = self.shadowed[origin], space_of(origin)
        cells = self.state("size_t", f"cells_{origin.position}", self.setting(Setting.CELLS, origin))
        slot = f" + 2 * {cells} * {self.group_slot()}" if space is Space.LOCAL else ""
        start = f"cltrace->buffer + {self.setting(Setting.SHADOW, origin)}{slot}"
        shadow = self.state("volatile __global ulong *", f"shadow_{origin.position}", start)
        count = min(self.spans[access.node].size // cell, _MOST_CELLS)
        compare = _writing(access, space, report) if access.writes else _reading(space, report)
        return [
            *statements,
            f"if ({self._own_stamp(space)} && at / {cell} + {count} <= {cells}) for (uint n = 0; n < {count}; n++) {{ "
            f"volatile __global ulong *cell = {shadow} + 2 * (at / {cell} + n); "
            f"ulong own = {self._own_stamp(space)} | mark, wrote = cell[0], read = cell[1]; {compare} }}",
        ]


def _is_unordered(stamp: str, space: Space) -> str:
    """In local memory, a stamp of another group is from one that had this slot before."""
    in_group = f"((({stamp} ^ own) & {_GROUP | _EPOCH | _LOCAL_ID}UL) - 1 < {_LOCAL_ID})"
    return in_group if space is Space.LOCAL else f"({in_group} || ({stamp} && ({stamp} ^ own) & {_GROUP}UL))"


def _reading(space: Space, report: Report) -> str:
    return (
        f"if ({_is_unordered('wrote', space)} && !(wrote & {_AGREED}UL)) {report(Check.RACE, 'at', 'which', 'wrote')} "
        f"if (!{_is_unordered('read', space)}) cell[1] = own;"
    )


def _writing(access: Access, space: Space, report: Report) -> str:
    """The stamp is read back, since work-items that run in lockstep all find the cell as it was."""
    agrees = f"(wrote & {_ATOMIC}UL)" if access.atomic else f"(own & {_HASH}UL && !((wrote ^ own) & {_HASH}UL))"
    agreed = "" if access.atomic else f"cell[0] = wrote | {_AGREED}UL;"
    return (
        f"if (!{_is_unordered('wrote', space)}) {{ "
        f"if ({_is_unordered('read', space)}) {report(Check.RACE_WITH_READ, 'at', 'which', 'read')} "
        f"cell[0] = own | {_ATOMIC if access.atomic else 0}UL; wrote = cell[0]; }} "
        f"if ({_is_unordered('wrote', space)}) {{ if ({agrees}) {{ {agreed} }} "
        f"else {report(Check.RACE, 'at', 'which', 'wrote')} }}"
    )
