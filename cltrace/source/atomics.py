"""Tells atomics that only add up from those that let the order of the work-items show."""

from __future__ import annotations

from collections.abc import Mapping

from cltrace.source.accesses import Access, Accesses
from cltrace.source.builtins import EXCHANGES
from cltrace.source.tree import LOOPS, Form, Function, Node, Syntax


class Atomics:
    def __init__(self, functions: Mapping[str, Function], accesses: Accesses) -> None:
        self._accesses = accesses
        self._calls = [(node, each) for each in functions.values() for node in each.nodes if node.kind is Syntax.CALL]
        self.all = [each for each in accesses.all if each.atomic and each.call and each.call.children[0] is each.node]
        self.accumulating = [each for each in self.all if self._accumulates(each)]
        # Their results, such as tickets, can steer anything that the kernel does next.
        self.steering = [
            each
            for each in self.all
            if each not in self.accumulating and each.call and self._is_used(each.call, each.function)
        ]

    def _accumulates(self, access: Access) -> bool:
        assert access.call
        if access.atomic in EXCHANGES:
            return self._is_retried(access, access.call)
        return access.atomic not in ("load", "store") and not self._is_used(access.call, access.function)

    def _is_used(self, value: Node, function: Function, depth: int = 16) -> bool:
        user = value.user
        if user is None or user.kind is Syntax.EVALUATION or (user.kind is Syntax.CAST and user.type.form is Form.VOID):
            return False
        if user.kind is Syntax.RETURN and depth:
            return self._is_result_used(function, depth - 1)
        return True

    def _is_result_used(self, function: Function, depth: int = 16) -> bool:
        return any(self._is_used(call, caller, depth) for call, caller in self._calls if call.name == function.name)

    def _is_retried(self, access: Access, call: Node) -> bool:
        """The usual way to add floats: a loop that swaps until it succeeds, and tells nothing of how it went."""
        loop = next((each for each in call.ancestors() if each.kind in LOOPS), None)
        if loop is None or (access.atomic == "cmpxchg" and call.children[1].is_constant):
            return False  # a lock, or a claim on an empty slot
        if all(each.is_constant for each in call.children[1:]):
            return any(each.kind is Syntax.CALL and each is not call and each.holds(call) for each in loop.walk())
        own = [each for each in self._accesses.all if each.function is access.function and not each.call]
        changed = {origin for each in own if each.writes and loop.holds(each.node) for origin in each.origins}
        if any(each.writes and each.is_shared and loop.holds(each.node) for each in own):
            return False
        told = (each.node for each in own if each.reads and each.node.start >= loop.end and each.origins & changed)
        return all(
            any(above.kind is Syntax.RETURN for above in node.ancestors()) and not self._is_result_used(access.function)
            for node in told
        )
