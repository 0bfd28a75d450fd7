"""Finds the lines and the array that a report of Oclgrind's is about, in the kernel's parsed source."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from functools import cached_property

from cltrace.checks.finding import KernelLine
from cltrace.model.building import Sources, portable
from cltrace.model.call import Argument, Call
from cltrace.model.device import Device
from cltrace.opencl.constants import Mem
from cltrace.source.accesses import Access, path_of, space_of
from cltrace.source.tree import Node, Space, Syntax, Variable
from cltrace_replay.diagnose.oclgrind_log import STRAYS, Fault, Position, Report

_WRITES = Fault.INVALID_WRITE, Fault.WRITE_WRITE_RACE, Fault.WRITE_TO_READ_ONLY
_READS = Fault.INVALID_READ, Fault.READ_OF_WRITE_ONLY
_FORBIDDEN_BY = {Fault.WRITE_TO_READ_ONLY: Mem.READ_ONLY, Fault.READ_OF_WRITE_ONLY: Mem.WRITE_ONLY}


class Places:
    """For one launch. `simulator` decides what the preprocessor keeps."""

    def __init__(self, call: Call, simulator: Device | None) -> None:
        assert call.kernel
        self._call, self._build, self.source = call, call.kernel.build, call.kernel.source_on(simulator)

    @cached_property
    def _paths(self) -> Mapping[str, str]:
        return portable(self._build).paths if self._build else {}

    @cached_property
    def _raw_lines(self) -> list[str]:
        texts = Sources(self._build).texts.values() if self._build else ()
        return [line for text in texts for line in text.split("\n")]

    def _file(self, position: Position) -> str | None:
        """The file's recorded path. A replay gives included files other names."""
        return position.file and self._paths.get(posixpath.basename(position.file), position.file)

    def lines(self, report: Report) -> list[KernelLine]:
        if report.fault is Fault.UNAWAITED_COPY:  # Oclgrind names the end of the kernel
            places = [self.source.unit.place(each.start) for each in self._copies()[-1:]]
            return [KernelLine(self.source.program, each.line, each.text, each.file) for each in places]
        return list(filter(None, map(self._line, dict.fromkeys(each._replace(column=0) for each in report.places))))

    def _line(self, position: Position) -> KernelLine | None:
        file, unit = self._file(position), self.source.unit
        shown = (unit.place(each.node.start) for each in self._accesses_at(position))
        texts = (each.text for each in (*shown, *unit.places) if (each.file, each.line) == (file, position.line))
        text = next(texts, None)
        if text is None and file is None and self._build:  # the source could not be read
            text = "".join((self._build.program.source or "").split("\n")[position.line - 1 : position.line]).strip()
        return KernelLine(self.source.program, position.line, text or "", file) if position.line else None

    def _copies(self) -> list[Node]:
        return [each for each in self.source.calls if each.name.startswith("async_work_group") and each.children]

    def _accesses_at(self, position: Position) -> list[Access]:
        place, wanted = self.source.unit.place, (self._file(position), position.line)
        return [
            each
            for each in self.source.accesses.all
            if wanted in (place(each.node.start)[:2], place((each.node.user or each.node).start)[:2])
        ]

    def array(self, report: Report) -> tuple[str | None, Argument | None, bool]:
        """Its name, the argument if it is one, and whether it is private. No name where several could be meant."""
        if report.fault is Fault.UNAWAITED_COPY:
            origins = {each for copy in self._copies()[-1:] for each in self.source.accesses.origins(copy.children[0])}
        elif report.fault in (Fault.DIVERGENT_GROUP, Fault.INVALID_EVENT, Fault.OTHER):
            origins = set()
        else:
            origins = self._origins(report, self.source.accesses.all)
            for position in report.places:
                origins = origins & self._origins(report, self._accesses_at(position)) or origins
            for position in report.places if len(origins) > 1 else ():
                nearest = self._nearest(
                    position, [e for e in self._accesses_at(position) if self._origins(report, [e])]
                )
                origins = origins & self._origins(report, nearest) or origins
        variable = origins.pop() if len(origins) == 1 else None
        argument = self._argument(variable)
        name = argument.name if argument else variable.name if variable else None
        return name, argument, variable is not None and space_of(variable) is Space.PRIVATE

    def _argument(self, variable: Variable | None) -> Argument | None:
        slot = variable.slot if variable in self.source.parameters and variable else None
        return self._call.arguments[slot] if slot is not None and slot < len(self._call.arguments) else None

    def _origins(self, report: Report, accesses: list[Access]) -> set[Variable | None]:
        fitting = (each for each in accesses if _is_like(each, report))
        return {origin for each in fitting for origin in each.origins if self._could_be(origin, report)}

    def _could_be(self, origin: Variable | None, report: Report) -> bool:
        argument = self._argument(origin)
        if flag := _FORBIDDEN_BY.get(report.fault):
            return bool(argument and argument.memory and (argument.memory.flags | argument.memory.root.flags) & flag)
        if argument is None or not (report.is_race or report.fault in STRAYS):
            return True
        size = argument.memory.size if argument.memory else argument.given.size
        return (0 <= report.offset <= size - max(report.size, 1)) == report.is_race

    def _nearest(self, position: Position, accesses: list[Access]) -> list[Access]:
        """The access whose array is named last before the column, which for a store is that of the operator."""

        def distance(access: Access) -> int:
            text = self.source.unit.place(access.node.start).text
            line = next((each for each in self._raw_lines if each.strip() == text), text)
            names = (each.variable.name for each in access.node.walk() if each.variable)
            starts = (each.start() for each in re.finditer(rf"[*&(]*\b{re.escape(next(names, ''))}\b", line))
            return min((position.column - 1 - at for at in starts if at < position.column), default=len(line))

        return [min(accesses, key=distance)] if accesses else []


def _is_like(access: Access, report: Report) -> bool:
    """Whether the access is of the report's direction and address space. To Oclgrind, constant memory is global."""
    if not (access.pointer or access.call or any(each.kind is Syntax.SUBSCRIPT for each in path_of(access.node))):
        return access.space is Space.LOCAL and report.space == "local"  # a plain variable
    space = Space.GLOBAL if access.space is Space.CONSTANT else access.space
    if report.space and report.space not in (space, access.space) and space is not Space.GENERIC:
        return False
    return access.writes if report.fault in _WRITES else access.reads or report.fault not in _READS
