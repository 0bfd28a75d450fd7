"""Runs a launch on Oclgrind with its checks on, and reads what it reports."""

from __future__ import annotations

import math
import re
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cltrace.checks.finding import KernelLine
from cltrace.checks.source import body
from cltrace.model.call import Argument, Call
from cltrace_replay.diagnose.outputs import Outputs
from cltrace_replay.lab import Lab, Trial

if TYPE_CHECKING:
    from cltrace_replay.diagnose.bench import Bench

_ENVIRONMENT = {
    "OCLGRIND_DATA_RACES": "1",
    "OCLGRIND_MAX_ERRORS": "1000",
    # The program was written for another device's limits.
    "OCLGRIND_MAX_WGSIZE": "8192",
    "OCLGRIND_LOCAL_MEM_SIZE": str(16 << 20),
    "OCLGRIND_CONSTANT_MEM_SIZE": str(128 << 20),
}
_MAX_MEMORY = 16 << 20  # the race detector keeps some 80 bytes for each
_MAX_LOG = 4 << 20
_MANY_ITEMS = 2048
_TOO_SLOW = "it is too slow for the budget"
_TELLING_SECONDS = 0.2  # less than this may be all overhead
_HEADING = re.compile(
    r"^(?:Invalid (?P<access>read|write) of size (?P<size>\d+) at (?P<space>\w+) memory address 0x(?P<at>[0-9a-f]+)"
    r"|(?P<race>Read-write|Write-write) data race at (?P<race_space>\w+) memory address 0x(?P<race_at>[0-9a-f]+)"
    r"|(?P<other>[^\s].*))$",
    re.MULTILINE,
)
_PLACE = re.compile(r"At line (\d+)(?: \(column (\d+)\))? of (.*):")
_ITEM = re.compile(r"Global\((\d+),(\d+),(\d+)\)")
_OFFSET_BITS = 48  # the rest of an address numbers the buffer


class Report(NamedTuple):
    """`what` is read, write, Read-write, Write-write, or Oclgrind's own heading."""

    what: str
    space: str
    offset: int
    size: int
    items: tuple[tuple[int, ...], ...]
    places: tuple[tuple[int, int], ...]  # lines and columns of the program's own source

    @property
    def is_race(self) -> bool:
        return self.what.endswith("-write")


class Simulation(NamedTuple):
    reports: list[Report]
    outputs: Outputs | None  # None if it was cut short
    quick: bool  # only the first and last groups ran
    seconds: float

    @property
    def clean(self) -> str | None:
        """What it has ruled out, if it found nothing."""
        if self.outputs is None or any(each.space or "divergence" in each.what for each in self.reports):
            return None
        return "Oclgrind finds no race or bad access" + " in the first and last work-groups" * self.quick

    @property
    def races(self) -> list[Report]:
        return [each for each in self.reports if each.is_race]


def parse(log: str) -> list[Report]:
    headings, reports = list(_HEADING.finditer(log)), []
    for found, end in zip(headings, [*(each.start() for each in headings[1:]), len(log)], strict=False):
        text, half = log[found.end() : end], 1 << _OFFSET_BITS - 1
        address = int(found["at"] or found["race_at"] or "0", 16)
        reports.append(
            Report(
                found["access"] or found["race"] or found["other"],
                found["space"] or found["race_space"] or "",
                (address + half) % (2 * half) - half,
                int(found["size"] or 0),
                tuple(tuple(map(int, each)) for each in _ITEM.findall(text)),
                tuple(
                    (int(line), int(column or 0)) for line, column, file in _PLACE.findall(text) if file == "input.cl"
                ),
            )
        )
    return reports


def kernel_line(call: Call, report: Report) -> KernelLine | None:
    program = call.kernel.program if call.kernel else None
    lines = (program.source or "").split("\n") if program else []
    number = report.places[-1][0] if report.places else 0
    return KernelLine(program.id, number, lines[number - 1].strip()) if program and 0 < number <= len(lines) else None


def accessed(call: Call, report: Report) -> tuple[str | None, Argument | None]:
    """The array that a report is about, going by the source at its column: its name, and the argument if it is one."""
    kinds = ("local",) if report.space == "local" else () if report.space == "private" else ("memory", "svm")
    candidates = {each.name: each for each in call.arguments if each.kind in kinds}
    lines = (call.kernel.program.source or "").split("\n") if call.kernel else []
    text = (body(call.kernel) or "") if call.kernel else ""
    for number, column in report.places:
        name = _array_at(lines[number - 1], column - 1) if 0 < number <= len(lines) else None
        # A pointer of the kernel's own: `global int *row = table + y * width`.
        derived = name and re.search(rf"\*\s*(?:\w+\s+)*{name}\s*=([^;]*)", text)
        for word in [name, *re.findall(r"\w+", derived[1])] if derived else [name]:
            if word in candidates:
                return word, candidates[word]
        if name and report.space != "global" and re.search(rf"\w\s+{name}\s*\[[^;=]*\]\s*[;,=]", text):
            return name, None
    fitting = [each for each in candidates.values() if _could_be(each, report)]
    return (fitting[0].name, fitting[0]) if len(fitting) == 1 else (None, None)


def _could_be(argument: Argument, report: Report) -> bool:
    size = argument.memory.size if argument.memory else argument.raw[1]
    const = bool(argument.parameter and argument.parameter.const)
    inside = 0 <= report.offset <= size - max(report.size, 1)
    return inside and not const if report.is_race else not inside and not (const and report.what == "write")


def _array_at(line: str, column: int) -> str | None:
    """A load's column is that of its expression or member, and a store's that of the operator."""
    found = re.match(r"[*&(\s]*([A-Za-z_]\w*)", line[column:])
    if found and not line[:column].rstrip().endswith((".", "->")):
        return found[1]
    before, count = line[:column], 1
    while count:
        before, count = re.subn(r"\[[^][]*\]|(?:\.|->)\s*\w*", "", before)
    found = re.search(r"([A-Za-z_]\w*)[\s)]*$", before[-200:])
    return found[1] if found else None


def _groups(call: Call) -> float:
    return math.prod(call.args["global_work_size"] or ()) / max(math.prod(call.args["local_work_size"] or ()), 1)


class Simulator:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._labs: dict[bool, Lab] = {}
        self._done: dict[tuple[int, bool, bool], Simulation | str] = {}
        self._log = Path(bench.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="cltrace-"))) / "log"

    def is_large(self, call: Call) -> bool:
        return math.prod(call.args["global_work_size"] or ()) > _MANY_ITEMS and _groups(call) > 2

    def run(self, call: Call, *, quick: bool = False, separate: bool = False) -> Simulation | str:
        """Or why it can't. `quick` runs only the first and last work-groups."""
        key = call.index, quick, separate
        if key not in self._done:
            self._done[key] = self._run(call, quick, separate)
        return self._done[key]

    def _run(self, call: Call, quick: bool, separate: bool) -> Simulation | str:
        bench = self._bench
        if bench.simulator is None:
            return "it is not installed: pip install 'cltrace[cpu]'"
        if (
            sum({each.memory.root.id: each.memory.root.size for each in call.arguments if each.memory}.values())
            > _MAX_MEMORY
        ):
            return f"the arguments are over {_MAX_MEMORY >> 20} MiB"
        log = self._log.with_suffix(f".{quick:d}")
        if quick not in self._labs:
            environment = {**_ENVIRONMENT, "OCLGRIND_LOG": str(log), "OCLGRIND_QUICK": f"{quick:d}"}
            self._labs[quick] = bench.new_lab(bench.simulator, environment)
        patience = max(bench.left / (2 if call in bench.suspects else 6), 5)
        sample = self._done.get((call.index, True, separate))
        seconds = sample.seconds if isinstance(sample, Simulation) else 0
        if sample == _TOO_SLOW or (seconds > _TELLING_SECONDS and seconds * _groups(call) / 2 > 2 * patience):
            return _TOO_SLOW
        outcome = bench.run_in(self._labs[quick], Trial(call.index, separate=separate, unrestricted=True), patience)
        reports = []
        if log.exists() and log.stat().st_size:
            self._labs[quick].close()  # it stops reporting for good after its limit of errors
            with log.open(errors="replace") as file:
                reports = parse(file.read(_MAX_LOG))
            log.unlink()
        if fatal := next((each.what for each in reports if "FATAL" in each.what), None):
            return fatal
        if not outcome.ok and not reports:
            return _TOO_SLOW if outcome.timed_out else outcome.problem
        return Simulation(reports, outcome.outputs if outcome.ok else None, quick, outcome.seconds)
