"""Folds the middle rounds of each loop in a list of steps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from cltrace.source.facts import KernelFacts
from cltrace.source.tree import LOOPS, Node, Place, Syntax
from cltrace_replay.stepping.log import Step

_FIRST_ROUNDS, _FEWEST_FOLDED = 2, 2


class Fold(NamedTuple):
    """Rounds of a loop, counted from 1, that are left out."""

    place: Place
    rounds: range
    total: int
    steps: Sequence[Step]


def folded(steps: Sequence[Step], kernel: KernelFacts) -> list[Step | Fold]:
    """Of each loop, the first two rounds and the last stay."""

    @cache
    def called_in(node: Node) -> frozenset[str]:
        names = {each.name for each in node.walk() if each.kind is Syntax.CALL and each.name in kernel.reached}
        return frozenset(names.union(*(called_in(kernel.reached[name].body) for name in names)))

    def is_inside(step: Step, loop: Node) -> bool:
        entry = step.entries[-1]
        starts_it = loop.kind is Syntax.FOR and any(loop.children[0].holds(each.node) for each in step.entries)
        return not starts_it and (loop.holds(entry.node) or entry.function in called_in(loop))

    def fold(steps: Sequence[Step], outer: frozenset[Node]) -> Iterator[Step | Fold]:
        at = 0
        while at < len(steps):
            loop = next((each for each in _loops_around(steps[at]) if each not in outer), None)
            if loop is None:
                yield steps[at]
                at += 1
                continue
            end = next((each for each in range(at + 1, len(steps)) if not is_inside(steps[each], loop)), len(steps))
            rounds, inner = _rounds(steps[at:end], loop), outer | {loop}
            middle = rounds[_FIRST_ROUNDS:-1] if len(rounds) > _FIRST_ROUNDS + _FEWEST_FOLDED else []
            for each in rounds[:_FIRST_ROUNDS] if middle else rounds:
                yield from fold(each, inner)
            if middle:
                left_out = [step for each in middle for step in each]
                yield Fold(kernel.unit.place(loop.start), range(_FIRST_ROUNDS + 1, len(rounds)), len(rounds), left_out)
                yield from fold(rounds[-1], inner)
            at = end

    return list(fold(steps, frozenset()))


def _loops_around(step: Step) -> list[Node]:
    """Within its function, the outermost first."""
    return [each for each in step.entries[-1].node.ancestors() if each.kind in LOOPS][::-1]


def _rounds(steps: Sequence[Step], loop: Node) -> list[list[Step]]:
    """A round starts with the test of the condition, or in a `do` loop ends with it. The last test joins the last."""
    condition = loop.children[0 if loop.kind is Syntax.WHILE else 1]
    rounds: list[list[Step]] = [[]]
    tested = False
    for step in steps:
        tests = any(each.node is condition for each in step.entries)
        if tested and (loop.kind is Syntax.DO or (tests and step is not steps[-1])):
            rounds.append([])
            tested = False
        rounds[-1].append(step)
        tested |= tests
    return rounds
