"""Reads the log that Oclgrind writes."""

from __future__ import annotations

import re
from enum import Enum
from typing import NamedTuple


class Fault(Enum):
    """Each value matches the headings of that kind of report."""

    INVALID_READ = r"Invalid read of size (?P<size>\d+) at (?P<space>\w+) memory address 0x(?P<at>[0-9a-f]+)"
    INVALID_WRITE = r"Invalid write of size (?P<size>\d+) at (?P<space>\w+) memory address 0x(?P<at>[0-9a-f]+)"
    READ_WRITE_RACE = r"Read-write data race at (?P<space>\w+) memory address 0x(?P<at>[0-9a-f]+)"
    WRITE_WRITE_RACE = r"Write-write data race at (?P<space>\w+) memory address 0x(?P<at>[0-9a-f]+)"
    DIVERGENT_GROUP = r"Work-group divergence detected"
    PAST_ARRAY = r"Index \((?P<index>-?\d+)\) exceeds static array size \((?P<size>\d+)\)"
    MISALIGNED = r"Invalid memory (?:load|store) - .* not aligned|Unaligned address on"
    UNAWAITED_COPY = r"Work-item finished without waiting for events"
    INVALID_EVENT = r"Invalid wait event"
    WRITE_TO_READ_ONLY = r"Invalid write to read-only buffer"
    READ_OF_WRITE_ONLY = r"Invalid read from write-only buffer"
    FATAL = r"OCLGRIND FATAL ERROR"
    LIMIT_REACHED = r"Oclgrind: \d+ errors generated"
    OTHER = r""


RACES = Fault.READ_WRITE_RACE, Fault.WRITE_WRITE_RACE
STRAYS = Fault.INVALID_READ, Fault.INVALID_WRITE
AGAINST_FLAGS = Fault.WRITE_TO_READ_ONLY, Fault.READ_OF_WRITE_ONLY
_HEADINGS = {fault: re.compile(fault.value) for fault in Fault}
_REPORT = re.compile(r"^(\S.*)((?:\n(?:[ \t].*)?)*)$", re.MULTILINE)
_PLACE = re.compile(r"At line (\d+)(?: \(column (\d+)\))? of (.*):")
_ITEM = re.compile(r"Global\((\d+),(\d+),(\d+)\)")
_ATOMIC = re.compile(r"@_Z\d+atom(?:ic)?_([a-z_]+)")
_OFFSET_BITS = 48  # the rest of an address numbers the buffer
_MAIN_FILE = "input.cl"


class Position(NamedTuple):
    file: str | None  # as the compiler was given it; None for the program's own source
    line: int
    column: int


class Report(NamedTuple):
    fault: Fault
    heading: str
    space: str  # of an address, if the heading has one
    offset: int  # within that buffer; or an index
    size: int  # of the access; or the array's length
    items: tuple[tuple[int, ...], ...]
    places: tuple[Position, ...]
    atomic: str = ""  # such as cmpxchg, if one of the accesses is atomic

    @property
    def is_race(self) -> bool:
        return self.fault in RACES

    @property
    def is_retry(self) -> bool:
        """A plain read that an exchange then confirms: OpenCL 1.2's only way to add floats atomically."""
        return self.fault is Fault.READ_WRITE_RACE and self.atomic.endswith("xchg")


def parse(log: str) -> list[Report]:
    """The first report of each kind at each place."""
    reports: dict[object, Report] = {}
    for heading, text in _REPORT.findall(log):
        fault, found = next((fault, found) for fault, each in _HEADINGS.items() if (found := each.match(heading)))
        told, places, half = found.groupdict(), tuple(_PLACE.findall(text)), 1 << _OFFSET_BITS - 1
        if (key := (fault, told.get("space"), places)) not in reports:
            reports[key] = Report(
                fault,
                heading,
                told.get("space", ""),
                (int(told["at"], 16) + half) % (2 * half) - half if "at" in told else int(told.get("index", 0)),
                int(told.get("size", 0)),
                tuple(tuple(map(int, each)) for each in _ITEM.findall(text)),
                tuple(
                    Position(None if file == _MAIN_FILE else file, int(line), int(column or 0))
                    for line, column, file in places
                ),
                next(iter(_ATOMIC.findall(text)), ""),
            )
    return list(reports.values())
