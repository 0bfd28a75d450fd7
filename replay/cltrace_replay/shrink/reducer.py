"""Tries smaller and smaller cases, and keeps each that still shows the fault."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np

from cltrace.opencl.geometry import Bytes
from cltrace.source import KernelFacts, Unrewritable
from cltrace.source.reducing import expressions, statements
from cltrace.source.reducing.changes import Change, Replacement, applied, compatible
from cltrace.source.reducing.dead_code import dead_code, unused_slots, without_parameters
from cltrace.source.reducing.formatting import formatted
from cltrace.source.tree import Node
from cltrace_replay.shrink import recorded
from cltrace_replay.shrink.case import Case, Object, buffer
from cltrace_replay.shrink.oracle import Kept, Oracle
from cltrace_replay.stepping.sides import LaunchError, WorkItem

_MOST_SWEEPS = 16  # of dead code, in one case

Pass = Callable[[KernelFacts], Iterable[Change]]


class Reducer:
    """`history` has each case that was kept. `on_step(what)` is called before each test, and after each success."""

    def __init__(self, oracle: Oracle, first: Kept, on_step: Callable[[str], None]) -> None:
        self.history = [first]
        self._oracle, self._on_step, self._stage = oracle, on_step, ""
        self._failed: set[object] = set()
        self._item: WorkItem | None = None  # one that goes wrong

    @property
    def best(self) -> Case:
        return self.history[-1].case

    def run(self) -> None:
        """Goes round the passes until none helps. Those that take out the most come first."""
        self._stage = "unused code"
        self._try(self._tidied(self.best))
        self._stage = "the first statement that differs"
        self._isolate()
        passes: dict[str, Callable[[], None]] = {
            "outputs": partial(self._apply, statements.outputs),
            "the range": self._range,
            "recorded variables": partial(self._apply_recorded, expressions.recorded_variables),
            "statements": partial(self._apply, statements.statements),
            "branches and loops": partial(self._apply, statements.control_flow),
            "variables": partial(self._apply, statements.forwarded),
            "functions": partial(self._apply, statements.inlined),
            "constants": partial(self._apply_recorded, expressions.constants),
            "expressions": partial(self._apply, expressions.operands),
            "the data": self._data,
            "recorded values": partial(self._apply_recorded, expressions.recorded_values),
            "directives": partial(self._apply, statements.directives),
            "statements, with dead code left in": partial(self._apply, statements.statements, tidy=False),
            "dead code": partial(self._apply, dead_code, tidy=False),
        }
        tried_on: dict[str, Case] = {}
        for self._stage in cycle(passes):
            if tried_on.get(self._stage) is self.best:
                return
            tried_on[self._stage] = self.best
            passes[self._stage]()

    def _try(self, case: Case) -> bool:
        """Whether the case is the best one now, or was already."""
        key = case.source, case.arguments, case.global_size, case.local_size, case.offset
        if case.size >= self.best.size or key in self._failed:
            return case.size == self.best.size and case.source == self.best.source
        self._on_step(self._stage)
        if kept := self._oracle.test(case):
            self.history.append(kept)
            self._on_step(self._stage)
        else:
            self._failed.add(key)
        return kept is not None

    def _tidied(self, case: Case) -> Case:
        """Without dead code, needless brackets or unused arguments."""
        case = replace(case, source=formatted(case.source))
        for _ in range(_MOST_SWEEPS):
            kernel = self._oracle.read(case)
            if kernel.problem:
                break
            arguments, change = case.arguments, compatible([*dead_code(kernel), *expressions.brackets(kernel)])
            if (slots := unused_slots(kernel, kernel.function)) and len(slots) < len(arguments):
                arguments = tuple(each for slot, each in enumerate(arguments) if slot not in slots)
                change += without_parameters(kernel, kernel.function, slots)
            tidier = replace(case, source=formatted(applied(kernel.unit.text, change)), arguments=arguments)
            if not change or self._oracle.read(tidier).problem:
                break
            case = tidier
        return case

    def _apply(self, changes_of: Pass, tidy: bool = True, kernel: KernelFacts | None = None) -> None:
        """After each success it tries twice as many changes at once, and after a failure one again."""
        base, kernel = self.best, kernel or self._oracle.read(self.best)
        waiting, made, count = list(changes_of(kernel)), list[Replacement](), 1
        while waiting:
            change = compatible([made, *waiting[:count]])
            case = replace(base, source=formatted(applied(kernel.unit.text, change)))
            if self._try(self._tidied(case) if tidy else case):
                made, waiting, count = change, waiting[count:], count * 2
                waiting = [each for each in waiting if len(compatible([made, each])) > len(made)]
            else:
                waiting, count = waiting[1:] if count == 1 else waiting, 1

    def _apply_recorded(self, changes_of: Callable[[KernelFacts, Mapping[Node, str]], Iterable[Change]]) -> None:
        self._on_step(self._stage)
        with suppress(LaunchError, Unrewritable):
            with self._oracle.launches(self.best) as launches:
                item, reference = recorded.failing_item(launches), launches[1]
                literals, kernel = recorded.literals(reference, item) if item else {}, reference.kernel
            self._apply(lambda kernel: changes_of(kernel, literals), kernel=kernel)

    def _isolate(self) -> None:
        self._on_step(self._stage)
        with suppress(LaunchError, Unrewritable):
            with self._oracle.launches(self.best) as launches:
                self._item = recorded.failing_item(launches)
                case = recorded.isolated(self.best, launches, self._item) if self._item else None
            if case:
                self._try(self._tidied(case))

    def _range(self) -> None:
        while any(map(self._try_smaller, _smaller_ranges(self.best, self._item))):
            pass

    def _try_smaller(self, case: Case) -> bool:
        return case.size < self.best.size and self._try(case)

    def _data(self) -> None:
        """Cuts each buffer to the shortest beginning that will do, to a power of two, and then tries zeros in it."""
        for place in range(len(self.best.objects)):
            held = self.best.objects[place]
            if held.kind != "buffer" or held.data is None:
                continue
            slot = next(slot for slot, each in enumerate(self.best.arguments) if each is held)
            element = self._oracle.read(self.best).parameters[slot].type.element
            unit, data = max(element.size if element else 1, 1), held.data
            low, high = 0, max(len(data) // unit - 1, 0).bit_length()  # the powers of two that are left to try
            power = min((self.best.work_items - 1).bit_length(), high - 1)  # an element for each is likeliest
            while low < high:
                fits = self._try_smaller(_with_data(self.best, place, data[: unit << power]))
                low, high = (low, power) if fits else (power + 1, high)
                power = (low + high) // 2
            kept = self.best.objects[place].data
            self._try_smaller(_with_data(self.best, place, np.zeros_like(kept)))


def _with_data(case: Case, place: int, data: Bytes) -> Case:
    old: Object = case.objects[place]
    new = buffer(old.facts["label"], data)
    return replace(case, arguments=tuple(new if each is old else each for each in case.arguments))


def _smaller_ranges(case: Case, item: WorkItem | None) -> Iterator[Case]:
    """One work-item, one group, and then fewer groups or smaller ones in each dimension."""
    sizes, group, origin = case.global_size, case.local_size, case.offset or (0,) * len(case.global_size)
    ones = (1,) * len(sizes)
    for size in ones, group or ones:
        one_group = replace(case, global_size=size, local_size=group and size)
        yield replace(one_group, offset=None)
        if item and not case.offset:
            yield replace(one_group, offset=tuple(at - at % side for at, side in zip(item, size, strict=False)))
    if sizes[1:] and sizes[-1] == 1 and not origin[-1]:
        yield replace(case, global_size=sizes[:-1], local_size=group and group[:-1], offset=case.offset and origin[:-1])
    for axis in reversed(range(len(sizes))):
        step = group[axis] if group and group[axis] < sizes[axis] else 1
        for side in dict.fromkeys((step, max(sizes[axis] // step // 2, 1) * step)):
            smaller = (*sizes[:axis], side, *sizes[axis + 1 :])
            yield replace(case, global_size=smaller, local_size=group and tuple(map(min, group, smaller)))
