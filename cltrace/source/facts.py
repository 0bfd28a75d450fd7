"""What a kernel's source says about it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import xxhash

from cltrace.source.accesses import Accesses, path_of, space_of
from cltrace.source.atomics import Atomics
from cltrace.source.builtins import atomic_operation
from cltrace.source.ownership import Ownership
from cltrace.source.tokens import tokens
from cltrace.source.tree import Form, Function, Node, Space, Syntax, Unit, Variable


class Usage(NamedTuple):
    """`reads` and `writes` say what may happen; `loads` and `stores` are the subscripts that the text shows."""

    reads: bool = True
    writes: bool = True
    loads: frozenset[str] = frozenset()
    stores: frozenset[str] = frozenset()
    updates: bool = False  # every store is one such as `+=`, which reads first


class KernelFacts:
    """Where there is a `problem`, nothing is known: no built-ins, no atomics, and every argument may be written."""

    def __init__(
        self, name: str, unit: Unit, program: int = 0, linked: Sequence[Unit] = (), problem: str | None = None
    ) -> None:
        self.name, self.unit = name, unit
        self.program = program  # the id of the program whose source defines it
        self._linked = linked  # the other sources of a program that was linked
        self._declared = unit.functions.get(name)
        self.reached: dict[str, Function] = {}  # the kernel first, then all that it calls
        pending = [self._declared] if self._declared and self._declared.is_kernel else []
        problem = problem or unit.problem or (None if pending else f"it defines no kernel {name}")
        while pending and not problem:
            function = pending.pop()
            problem = function.problem
            if function.rows and function.name not in self.reached:
                self.reached[function.name] = function
                pending += filter(None, (unit.functions.get(each.name) for each in _calls(function)))
        self.problem = problem or (None if self.reached else f"it does not define the kernel {name}")
        if self.problem:
            self.reached = {}

    @property
    def function(self) -> Function:
        return self.reached.get(self.name) or Function(self.name)

    @property
    def parameters(self) -> list[Variable]:
        """Known even where there is a problem, as long as that is inside a function."""
        return self._declared.parameters if self._declared and not self.unit.problem else []

    @cached_property
    def accesses(self) -> Accesses:
        return Accesses(self.function, self.reached)

    @cached_property
    def atomics(self) -> Atomics:
        return Atomics(self.reached, self.accesses)

    @cached_property
    def ownership(self) -> Ownership:
        return Ownership(self.unit, self.function, self.reached, self.accesses)

    @cached_property
    def calls(self) -> list[Node]:
        return [call for function in self.reached.values() for call in _calls(function)]

    @cached_property
    def _calls_elsewhere(self) -> bool:
        return any(each.name in self.unit.functions and each.name not in self.reached for each in self.calls)

    @cached_property
    def builtins(self) -> frozenset[str]:
        """The built-in functions that it calls, itself or through other functions."""
        called, units = {each.name for each in self.calls}, [self.unit, *self._linked]
        if self._calls_elsewhere:
            called.update(
                call.name for unit in self._linked for each in unit.functions.values() for call in _calls(each)
            )
        return frozenset(called.difference(*(unit.functions for unit in units)))

    @cached_property
    def _tokens(self) -> list[str]:
        """Of the functions that it reaches, and of the types and constants that those name."""
        unit = self.unit
        if self.problem:
            return [unit.digest, *tokens(unit.text)]
        found = [tokens(unit.text[each.heads[-1].start : each.heads[-1].end]) for each in self.reached.values()]
        named, waiting = {token for each in found for token in each}, list(unit.declarations)
        while needed := [each for each in waiting if each.names & named]:
            waiting = [each for each in waiting if not each.names & named]
            found += [tokens(unit.text[each.start : each.end]) for each in needed]
            named.update(*found[-len(needed) :])
        found += [tokens(line) for _, line in unit.lines() if line.lstrip().startswith("#") and "unroll" not in line]
        found += [tokens(each.text) for each in self._linked if self._calls_elsewhere]
        return [token for each in found for token in each]

    @cached_property
    def code(self) -> str:
        """A digest that an edit changes only if it changes this kernel's tokens, or those of something that it uses."""
        return xxhash.xxh3_128_hexdigest(ascii(self._tokens).encode())

    def mentions(self, *names: str) -> bool:
        return not set(names).isdisjoint(self._tokens)

    @property
    def linear_filter(self) -> bool:
        return self.mentions("CLK_FILTER_LINEAR")

    @property
    def uses_floats(self) -> bool:
        return any(node.type.is_float for function in self.reached.values() for node in function.nodes)

    @property
    def uses_atomics(self) -> bool:
        return any(map(atomic_operation, self.builtins))

    def order_may_show(self, slot: int) -> bool:
        """Whether atomics can decide where values land in this argument. In a histogram's bins they can't."""
        if self._calls_elsewhere or not 0 <= slot < len(self.parameters):
            return self.uses_atomics
        stores = [each for each in self.accesses.of[self.parameters[slot]] if each.writes]
        if all(each in self.atomics.accumulating for each in stores):
            return False
        if self.atomics.steering:  # a counter that hands out tickets ends the same in any order
            return not all(each.atomic in ("add", "sub", "inc", "dec") for each in stores)
        return any(each.atomic and each not in self.atomics.accumulating for each in stores)

    @property
    def may_race(self) -> bool:
        """False only if each work-item plainly keeps to its own element of all that is stored to."""
        return self.may_race_in(1)

    def may_race_in(self, dimensions: int) -> bool:
        """For a launch in so many dimensions, of which the kernel may ignore some."""
        stored = {origin for each in self.accesses.all if each.writes and each.is_shared for origin in each.origins}
        if self.problem or self._calls_elsewhere:
            return True
        return not all(each and self.ownership.is_own(each, dimensions) for each in stored)

    @cached_property
    def has_local_memory(self) -> bool:
        declared = (node.variable for node in self.function.nodes if node.kind is Syntax.VARIABLE)
        return any(each and space_of(each) is Space.LOCAL for each in (*self.parameters, *declared))

    def usage(self, slot: int) -> Usage:
        """Of the memory that a pointer or an image argument stands for."""
        if self.problem or not 0 <= slot < len(self.parameters):
            return Usage()
        parameter = self.parameters[slot]
        accesses = self.accesses.of[parameter]
        plain = [] if parameter in self.accesses.assigned else [each for each in accesses if not each.call]
        shown = [(each, subscript) for each in plain if (subscript := self._subscript(each.node, parameter))]
        return Usage(
            any(each.reads for each in accesses),
            any(each.writes for each in accesses),
            frozenset(subscript for each, subscript in shown if each.reads),
            frozenset(subscript for each, subscript in shown if each.writes),
            all(each.reads and not each.call for each in accesses if each.writes),
        )

    def _subscript(self, node: Node, array: Variable) -> str | None:
        root = path_of(node)[0]
        if root.kind is not Syntax.SUBSCRIPT or root.children[0].bare.variable is not array:
            return None
        return "[" + "".join(self.unit.spelled(root.children[1]).split()) + "]"

    def only_moves(self, slot: int) -> bool:
        """Whether each use of that argument copies an element from one array to another."""
        accesses = self.accesses.of[self.parameters[slot]] if 0 <= slot < len(self.parameters) else []
        users = [each.node.user for each in accesses]
        return bool(users) and all(user and _is_move(user) for user in users)


class _HasSource(Protocol):
    @property
    def source(self) -> KernelFacts: ...


KernelLike = KernelFacts | _HasSource  # such as a trace's kernel


def facts_of(kernel: KernelLike) -> KernelFacts:
    return kernel if isinstance(kernel, KernelFacts) else kernel.source


def _is_move(node: Node) -> bool:
    sides = [each.bare for each in node.children]
    return node.name == "=" and all(
        each.kind is Syntax.SUBSCRIPT and each.type.form is not Form.POINTER for each in sides
    )


def _calls(function: Function) -> list[Node]:
    return [node for node in function.nodes if node.kind is Syntax.CALL]
