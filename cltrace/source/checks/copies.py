"""Checks a group's asynchronous copies: their bounds, and that a wait comes before their use."""

from __future__ import annotations

from functools import cached_property

from cltrace.source.accesses import Access
from cltrace.source.builtins import COPIES
from cltrace.source.checks.base import Check, Site
from cltrace.source.checks.memory import MemoryChecker, Report
from cltrace.source.rewriter import pointer_to, sequence
from cltrace.source.tree import Node, Space, Syntax, Variable


class CopyChecker(MemoryChecker):
    """Any wait counts for every copy that is under way."""

    @cached_property
    def _copies(self) -> dict[Node, int]:
        """The site of each."""
        calls = [each for each in self.kernel.calls if each.name in COPIES]
        return {each: self.site(Site(Check.UNAWAITED_COPY, each, origins=self._targets(each))) for each in calls}

    def _targets(self, copy: Node) -> tuple[Variable, ...]:
        return tuple(self.known_origins(self.kernel.accesses.at[copy.children[0]]))

    def _fields(self, copy: Node) -> tuple[str, str]:
        """Where it goes, and how many bytes are still to come."""
        return self.state("size_t", f"copy_to_{copy.start}"), self.state("size_t", f"copy_size_{copy.start}")

    def expression(self, node: Node) -> str:
        if node.kind is Syntax.CALL and node.name == "wait_group_events" and self._copies:
            return sequence(*(f"{self._fields(each)[1]} = 0" for each in self._copies), super().expression(node))
        return self._copy(node) if node in self._copies else super().expression(node)

    def _copy(self, call: Node) -> str:
        arguments = [self.render(each) for each in call.children]
        sides = [self.kernel.accesses.at[each] for each in call.children[:2]]
        element, steps = call.children[0].type.element, []
        if element is None or not element.written:
            return self.call(call, arguments)
        for place in range(len(arguments) - 1):
            pointed = call.children[place].type.element
            name = self.temporary(pointer_to(pointed, pointed.space) if pointed else "size_t")
            steps.append(f"{name} = {arguments[place]}")
            arguments[place] = name
        count = arguments[2]
        for side, pointer in zip(sides, arguments, strict=False):
            stride = arguments[3] if len(arguments) == 5 and side.space is Space.GLOBAL else "1"
            size = f"(({count} - 1) * {stride} + 1) * {element.size}"
            if len(origins := self.known_origins(side)) == 1:
                steps.append(f"{count} = {count} && {self._fits(side, origins[0], pointer, size)} ? {count} : 0")
        start, length = self._fields(call)
        steps += [f"{start} = (size_t){arguments[0]}", f"{length} = {count} * {element.size}"]
        return sequence(*steps, self.call(call, arguments))

    def _fits(self, access: Access, origin: Variable, pointer: str, size: str) -> str:
        failure = self.report("site", "(ptrdiff_t)(at < limit ? limit : at)", "0", "limit")
        body = f"if (at < limit && size <= limit - at) return 1; {failure} return 0;"
        name = self.function_of("int", "size_t at, size_t size, size_t limit", body)
        site = self.site(Site(Check.BOUNDS, access.node, origins=(origin,)))
        return f"{name}(cltrace, {site}, (size_t){pointer} - (size_t){self.base(origin)}, {size}, {self.size(origin)})"

    def shadowing(self, access: Access, origin: Variable, report: Report) -> list[str]:
        statements = super().shadowing(access, origin, report)
        for copy, site in self._copies.items():
            if origin in self._targets(copy) and (copy.name == "async_work_group_copy" or access.space is Space.LOCAL):
                start, length = self._fields(copy)
                statements.append(f"if ((size_t)p - {start} < {length}) {self.report(str(site), '1')}")
        return statements

    def leaving(self) -> str:
        unawaited = (f"if ({self._fields(copy)[1]}) {self.report(str(site))}" for copy, site in self._copies.items())
        return " ".join([*unawaited, super().leaving()]).strip()
