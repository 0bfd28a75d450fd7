"""What the agent keeps about live contexts, devices, samplers, programs and kernels."""

from __future__ import annotations

from typing import Any, NamedTuple

from cltrace.capture.engine import Touched

UNKNOWN_VALUE = ("unknown",)


class Plain(NamedTuple):
    id: int
    handle: int


class Program:
    def __init__(self, identity: int, handle: int, context: Plain, source: bytes | None) -> None:
        self.id, self.handle, self.context, self.source = identity, handle, context, source
        self.build = 0  # the id of the latest
        self.kernel_facts: dict[str, dict[str, Any]] = {}  # by name, for that build


class Kernel:
    def __init__(self, identity: int, program: Program, name: str, count: int) -> None:
        self.id, self.program, self.name = identity, program, name
        self.values: list[Any] = [UNKNOWN_VALUE] * count
        self.unrecorded: list[int] = []  # slots that were set for a launch which is about to follow
        self.scalar_types: dict[tuple[int, Any], str | None] = {}
        self.objects: tuple[Any, ...] | None = None  # the values that are no scalars; None once one has changed
        self.touched: Touched = ()
        self.lent: Touched = ()  # the part that is USE_HOST_PTR memory
        self.all_live = False  # whether that is all the memory among its values
        self.touched_as_of = -1  # the count of releases; -1 once an argument has changed
        self.chosen: bool | None = None  # by --kernel
        self.handed_out = False  # native code may launch it
        self.adopted = False  # and so may have arguments that were set out of sight
