"""Finds barriers that only part of a group reaches.

Some compilers take a group's first work-item's way for all, so that nothing shows at the barrier itself. Therefore the
conditions that lead to it are compared, before the branch is taken.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from cltrace.source.builtins import COPIES
from cltrace.source.checks.base import LOCAL_ID_BITS, Check, Checker, Setting, Site
from cltrace.source.rewriter import sequence
from cltrace.source.tree import LOOPS, Form, Node, Syntax
from cltrace.source.uniformity import Uniformity

_COUNT_AT = 40  # in a vote, above the work-item's number
_EXITS = Syntax.RETURN, Syntax.BREAK, Syntax.CONTINUE


def _is_collective(name: str) -> bool:
    return name in ("barrier", "wait_group_events", *COPIES) or name.startswith("work_group_")


def _is_sure(barrier: Node, scope: Node) -> bool:
    """Whether no condition inside `scope` stands before it."""
    between = (each for each in barrier.ancestors() if scope.holds(each) and each is not scope)
    return not any(each.kind in (Syntax.IF, Syntax.SWITCH, Syntax.CONDITIONAL) for each in between)


class BarrierChecker(Checker):
    votes = 0  # how many conditions are compared

    @cached_property
    def _waits(self) -> dict[str, list[Node]]:
        """By function: its calls that all work-items of a group must make."""
        waits: dict[str, list[Node]] = {}
        while True:
            found = {
                name: calls
                for name, function in self.kernel.reached.items()
                if (calls := [each for each in function.nodes if _waits_in(each, waits)])
            }
            if found == waits:
                return waits
            waits = found

    @cached_property
    def _uniformity(self) -> Uniformity:
        return Uniformity(self.kernel)

    def _is_plainly_uniform(self, branch: Node, condition: Node) -> bool:
        """A `return` splits the group also where only a condition around this one does."""
        returns = any(map(_last_statement, branch.children[1:])) and branch.kind is Syntax.IF
        around = (each.condition for each in branch.ancestors() if returns and each.condition)
        return all(map(self._uniformity.is_uniform, (condition, *around)))

    def statement(self, node: Node) -> str:
        condition = node.condition
        if condition is None or self.function.name not in self._waits or self._is_plainly_uniform(node, condition):
            return super().statement(node)
        decided = sorted(self._decided_by(node), key=lambda each: each[0] is not Check.BARRIER)
        if not decided:
            return super().statement(node)
        site = self.site(Site(*decided[0], other=condition))
        slot = f"{self.setting(Setting.VOTES)} + {self.group_slot()} * {self.setting(Setting.VOTE_WORDS)}"
        area = self.state("volatile __global ulong *", "votes", f"cltrace->buffer + {slot}")
        split = self.full_report("site", "value", f"other & {(1 << _COUNT_AT) - 1}UL")
        body = (
            f"ulong own = cltrace->item | (ulong)count << {_COUNT_AT}; votes[value] = own; "
            f"ulong other = votes[!value]; if (!((other ^ own) >> {LOCAL_ID_BITS})) {split} return value;"
        )
        name = self.function_of("int", "volatile __global ulong *votes, uint count, int value", body)
        count = self.state("uint", f"count_{site}")
        voted = f"{name}(cltrace, {site}, {area} + {2 * self.votes}, ++{count}, !!({self.render(condition)}))"
        self._look_for_returns(node, condition, decided, area)
        self.votes += 1
        return self.spliced(node, {condition: voted})

    def _look_for_returns(self, branch: Node, condition: Node, decided: list[tuple[Check, Node]], area: str) -> None:
        """Under another condition, those that stay may never vote. So a barrier asks whether any has returned."""
        if self.function is not self.kernel.function or not any(each.kind is Syntax.IF for each in branch.ancestors()):
            return
        loops = [each for each in branch.ancestors() if each.kind in LOOPS]
        later = [each for _, each in decided if each.start >= (loops[-1] if loops else branch).end]
        left = self.full_report("site", "value", f"vote & {(1 << _COUNT_AT) - 1}UL")
        body = f"if (vote && !(((vote ^ cltrace->item) & {(1 << _COUNT_AT) - 1}UL) >> {LOCAL_ID_BITS})) {left}"
        for value, outcome in zip((1, 0), branch.children[1:], strict=False):
            leaving = _last_statement(outcome)
            if leaving and leaving.kind is Syntax.RETURN and later and later[0].type.form is Form.VOID:
                name = self.function_of("void", "int value, ulong vote", body)
                site = self.site(Site(Check.BARRIER, later[0], other=condition))
                asked = f"{name}(cltrace, {site}, {1 - value}, {area}[{2 * self.votes + value}])"
                self._after.setdefault(later[0], []).append(asked)

    @cached_property
    def _after(self) -> dict[Node, list[str]]:
        return {}

    def expression(self, node: Node) -> str:
        text = super().expression(node)
        return sequence(text, *self._after[node]) if node in self._after else text

    def _decided_by(self, branch: Node) -> Iterator[tuple[Check, Node]]:
        """The barriers that one outcome of an `if` or of a loop's condition leads to, and the other does not."""
        waits = self._waits[self.function.name]
        for barrier in waits:
            if branch.holds(barrier) and not (branch.condition and branch.condition.holds(barrier)):
                yield Check.BARRIER if _is_sure(barrier, branch) else Check.LIKELY_BARRIER, barrier
        for leaving in filter(None, map(_last_statement, branch.children[1:] if branch.kind is Syntax.IF else ())):
            targets = (*LOOPS, Syntax.SWITCH) if leaving.kind is Syntax.BREAK else LOOPS
            loop = next((each for each in leaving.ancestors() if each.kind in targets), None)
            left = self.function.body if leaving.kind is Syntax.RETURN else loop
            for barrier in waits:
                if left is None or not left.holds(barrier) or branch.holds(barrier):
                    continue
                common = next(each for each in barrier.ancestors() if each.holds(branch))
                if barrier.start > branch.start and common.kind is not Syntax.IF:
                    yield Check.BARRIER if _is_sure(barrier, common) else Check.LIKELY_BARRIER, barrier
                elif loop and loop.holds(barrier) and leaving.kind is not Syntax.CONTINUE:
                    yield Check.LIKELY_BARRIER, barrier  # in the next round, if there is one


def _waits_in(node: Node, waits: dict[str, list[Node]]) -> bool:
    return node.kind is Syntax.CALL and (node.name in waits or _is_collective(node.name))


def _last_statement(node: Node) -> Node | None:
    """If it is one that leaves."""
    while node.kind is Syntax.BLOCK and node.children:
        node = node.children[-1]
    return node if node.kind in _EXITS else None
