"""Runs a launch on Oclgrind with its checks on, and reads what it reports."""

from __future__ import annotations

import math
import re
import tempfile
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cltrace.analysis.usage import Usage, body, usage
from cltrace.checks.finding import KernelLine
from cltrace.model.call import Argument, Call
from cltrace_replay.diagnose.outputs import Outputs
from cltrace_replay.edits import Edits
from cltrace_replay.lab import Lab, Trial, TrialResult

if TYPE_CHECKING:
    from cltrace_replay.diagnose.investigation import Investigation

_MAX_ERRORS = 1000
_ENVIRONMENT = {
    "OCLGRIND_DATA_RACES": "1",
    "OCLGRIND_MAX_ERRORS": str(_MAX_ERRORS),
    # The program was written for another device's limits.
    "OCLGRIND_MAX_WGSIZE": "8192",
    "OCLGRIND_LOCAL_MEM_SIZE": str(16 << 20),
    "OCLGRIND_CONSTANT_MEM_SIZE": str(128 << 20),
}
_FENCED = Edits(preamble="#define barrier(flags) barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)")
_MAX_MEMORY = 16 << 20  # the race detector keeps some 80 bytes for each
_MAX_LOG = 4 << 20
_MANY_ITEMS = 2048
_TOO_SLOW = "Oclgrind is too slow for the budget"
_TELLING_SECONDS = 0.2  # less than this may be all overhead
_HEADING = re.compile(
    r"^(?:Invalid (?P<access>read|write) of size (?P<size>\d+) at (?P<space>\w+) memory address 0x(?P<at>[0-9a-f]+)"
    r"|(?P<race>Read-write|Write-write) data race at (?P<race_space>\w+) memory address 0x(?P<race_at>[0-9a-f]+)"
    r"|(?P<other>[^\s].*))$",
    re.MULTILINE,
)
_PLACE = re.compile(r"At line (\d+)(?: \(column (\d+)\))? of (.*):")
_ITEM = re.compile(r"Global\((\d+),(\d+),(\d+)\)")
_ATOMIC = re.compile(r"@_Z\d+atom(?:ic)?_([a-z_]+)")
_BARRIER = re.compile(r"\bbarrier\s*\(([^()]{0,200})")
_OFFSET_BITS = 48  # the rest of an address numbers the buffer


class Report(NamedTuple):
    """`what` is read, write, Read-write, Write-write, or Oclgrind's own heading."""

    what: str
    space: str
    offset: int
    size: int
    items: tuple[tuple[int, ...], ...]
    places: tuple[tuple[int, int], ...]  # lines and columns of the program's own source
    atomic: str = ""  # such as cmpxchg, if one of the accesses is atomic

    @property
    def is_race(self) -> bool:
        return self.what.endswith("-write")

    @property
    def is_retry(self) -> bool:
        """A plain read that an exchange then confirms: OpenCL 1.2's only way to add floats atomically."""
        return self.what == "Read-write" and self.atomic.endswith("xchg")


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
                next(iter(_ATOMIC.findall(text)), ""),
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
    fitting = [each for each in candidates.values() if _could_be(call, each, report)]
    return (fitting[0].name, fitting[0]) if len(fitting) == 1 else (None, None)


def _could_be(call: Call, argument: Argument, report: Report) -> bool:
    size = argument.memory.size if argument.memory else argument.raw[1]
    used = usage(call, argument) if argument.memory else Usage()
    inside = 0 <= report.offset <= size - max(report.size, 1)
    if report.is_race:
        return inside and used.writes
    return not inside and (used.writes if report.what == "write" else used.reads)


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


def _may_be_unfenced(call: Call, race: Report) -> bool:
    kernel = call.kernel
    texts = [kernel.program.source or "", *(kernel.build.includes.values() if kernel.build else ())] if kernel else []
    flags = (each for text in texts for each in _BARRIER.findall(text))
    return len(race.items) == 2 and any(race.space.upper() not in each for each in flags)


def _footprint(call: Call) -> int:
    return sum(each.size for each in {each.memory.root for each in call.arguments if each.memory})


class Simulator:
    def __init__(self, investigation: Investigation) -> None:
        self._investigation = investigation
        self._labs: dict[bool, Lab] = {}
        self._done: dict[tuple[int, bool, bool, bool], Simulation | str] = {}
        self._log = Path(investigation.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="cltrace-"))) / "log"

    def is_large(self, call: Call) -> bool:
        return math.prod(call.args["global_work_size"] or ()) > _MANY_ITEMS and _groups(call) > 2

    def first_group(self, call: Call) -> list[Report]:
        """For arguments that are too large: the launch runs on their beginnings, and counts until it leaves those."""
        if self._investigation.simulator is None or _footprint(call) <= _MAX_MEMORY:
            return []
        memories = {each.memory for each in call.arguments if each.memory}
        cut = _MAX_MEMORY // 4 // len(memories) // 256 * 256
        if len({each.root for each in memories}) < len(memories) or any(each.kind == "image" for each in memories):
            return []
        reports = self._simulate(Trial(call.index, unrestricted=True, cut=cut), True, self._patience(call))[1]
        return list(takewhile(lambda each: each.is_race or each.space in ("", "local", "private"), reports))

    def run(self, call: Call, *, quick: bool = False, separate: bool = False, fenced: bool = False) -> Simulation | str:
        """Or why it can't. `quick` runs only the first and last work-groups. `fenced` barriers cover all memory."""
        key = call.index, quick, separate, fenced
        if key not in self._done:
            self._done[key] = self._run(call, quick, separate, fenced)
        return self._done[key]

    def only_unfenced(self, call: Call, found: Simulation, separate: bool) -> dict[Report, bool]:
        """The races that cross a barrier whose flags leave out that memory, and whether that is sure."""
        doubtful = [each for each in found.races if _may_be_unfenced(call, each)]
        if not doubtful:
            return {}
        fenced = self.run(call, quick=found.quick, separate=separate, fenced=True)
        left = set() if isinstance(fenced, str) else {frozenset(each.places) for each in fenced.races}
        sure = not isinstance(fenced, str) and fenced.outputs is not None and len(fenced.reports) < _MAX_ERRORS
        return {each: sure for each in doubtful if frozenset(each.places) not in left}

    def _run(self, call: Call, quick: bool, separate: bool, fenced: bool) -> Simulation | str:
        investigation = self._investigation
        if investigation.simulator is None:
            return "Oclgrind is not installed (pip install 'cltrace[cpu]')"
        if _footprint(call) > _MAX_MEMORY:
            return f"Oclgrind takes arguments of up to {_MAX_MEMORY >> 20} MiB"
        unfenced = self._done.get((call.index, quick, separate, False))
        patience = max(self._patience(call), 3 * unfenced.seconds if isinstance(unfenced, Simulation) else 0)
        sample = self._done.get((call.index, True, separate, False))
        seconds = sample.seconds if isinstance(sample, Simulation) else 0
        slow = seconds > _TELLING_SECONDS and seconds * _groups(call) / 2 > 2 * patience
        if not unfenced and (sample == _TOO_SLOW or slow):
            return _TOO_SLOW
        trial = Trial(call.index, edits=_FENCED if fenced else Edits(), separate=separate, unrestricted=True)
        outcome, reports = self._simulate(trial, quick, patience)
        if fatal := next((each.what for each in reports if "FATAL" in each.what), None):
            return f"Oclgrind gave up ({fatal})"
        if not outcome.ok and not reports:
            return _TOO_SLOW if outcome.timed_out else f"Oclgrind can't run it ({outcome.problem})"
        return Simulation(reports, outcome.outputs if outcome.ok else None, quick, outcome.seconds)

    def _patience(self, call: Call) -> float:
        return max(self._investigation.left / (2 if call in self._investigation.suspects else 6), 5)

    def _simulate(self, trial: Trial, quick: bool, patience: float) -> tuple[TrialResult, list[Report]]:
        investigation, log = self._investigation, self._log.with_suffix(f".{quick:d}")
        assert investigation.simulator
        if quick not in self._labs:
            environment = {**_ENVIRONMENT, "OCLGRIND_LOG": str(log), "OCLGRIND_QUICK": f"{quick:d}"}
            environment.update({"OCLGRIND_NUM_THREADS": "1"} if quick else {})  # so that reports come in order
            self._labs[quick] = investigation.new_lab(investigation.simulator, environment)
        outcome, reports = investigation.run_in(self._labs[quick], trial, patience), []
        if log.exists() and log.stat().st_size:
            self._labs[quick].close()  # it stops reporting for good after its limit of errors
            with log.open(errors="replace") as file:
                reports = [each for each in parse(file.read(_MAX_LOG)) if not each.is_retry]
            log.unlink()
        return outcome, reports
