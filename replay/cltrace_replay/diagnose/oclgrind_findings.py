"""Words Oclgrind's reports as findings."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from cltrace.analysis.usage import usage
from cltrace.checks.evidence import exact_size
from cltrace.checks.finding import Finding, Kind, Severity, work_item_text
from cltrace.checks.kernel_faults import BOUND_IT
from cltrace.model.call import Argument, Call
from cltrace_replay.diagnose.oclgrind_log import Fault, Report
from cltrace_replay.diagnose.oclgrind_places import Places


class _Seen(NamedTuple):
    call: Call
    report: Report
    name: str | None
    argument: Argument | None
    is_private: bool

    @property
    def array(self) -> str:
        if self.name:
            return repr(self.name)
        return f"an array in {self.report.space} memory" if self.report.space else "an array"

    @property
    def who(self) -> str:
        items = self.report.items
        return f"work-item {work_item_text(self.call, items[0])}" if items else "a work-group"


class _Words(NamedTuple):
    kind: Kind
    what: str  # follows "On Oclgrind,"
    fix: str
    severity: Severity = "error"


def finding_of(call: Call, places: Places, report: Report, unfenced: bool | None = None) -> Finding | None:
    """Words a report. For a race across a barrier that does not fence its memory, `unfenced` says if that is sure."""
    seen, lines = _Seen(call, report, *places.array(report)), places.lines(report)
    words = _WORDS[report.fault](seen) if unfenced is None else _unfenced(seen, unfenced)
    if words is None:
        return None
    memory = seen.argument.memory if seen.argument else None
    return Finding(
        call,
        words.kind,
        words.severity,
        f"On Oclgrind, {words.what}",
        words.fix,
        None if seen.is_private else seen.name,
        memory.id if memory else None,
        kernel_line=next(iter(lines), None),
        other_lines=tuple(lines[1:]),
        work_item=report.items[0] if report.items else None,
    )


def race_words(call: Call, places: Places, report: Report) -> str:
    """`work-items 3 and 4 read and write element 4 of tile`."""
    return _race_words(_Seen(call, report, *places.array(report)))


def _race_words(seen: _Seen) -> str:
    call, report, _, argument, _ = seen
    items = [work_item_text(call, each) for each in sorted(report.items)]
    who = " and ".join(items) if len(items) == 2 else "of different groups"
    unit = argument.dtype.itemsize if argument and argument.dtype is not None else 0
    place = f"element {report.offset // unit:,}" if unit else f"byte {report.offset:,}"
    verb = "both write" if report.fault is Fault.WRITE_WRITE_RACE else "read and write"
    return f"work-items {who} {verb} {place} of {seen.array}"


def _unfenced(seen: _Seen, sure: bool) -> _Words:
    space = seen.report.space
    barrier = "The barrier between them" if sure else "If there is a barrier between them, it"
    what = f"{_race_words(seen)}. {barrier} does not fence {space} memory, though on most devices it has that effect."
    return _Words(Kind.DATA_RACE, what, f"Add CLK_{space.upper()}_MEM_FENCE to the barrier's flags.", "warning")


def _race(seen: _Seen) -> _Words:
    report, what = seen.report, f"{_race_words(seen)} in no fixed order."
    fix = (
        "Put barrier(CLK_LOCAL_MEM_FENCE) between the two accesses."
        if report.space == "local"
        else "Use atomics, or give each work-item its own element. Within a group, "
        "barrier(CLK_GLOBAL_MEM_FENCE) will do; between groups, only a second launch."
    )
    if report.fault is Fault.READ_WRITE_RACE and report.atomic in ("min", "max"):
        harmless = f"That is harmless if the read only decides whether atomic_{report.atomic} is worth calling."
        return _Words(Kind.DATA_RACE, f"{what} {harmless}", fix, "warning")
    return _Words(Kind.DATA_RACE, what, fix)


def _divergent_group(seen: _Seen) -> _Words:
    fix = "Move it out of the branch or loop, or remove the early return before it."
    return _Words(Kind.DATA_RACE, "only some work-items of a group reach the barrier or group copy.", fix)


def _stray(seen: _Seen) -> _Words:
    report, argument = seen.report, seen.argument
    size = (argument.memory.size if argument.memory else argument.given.size) if argument else 0
    verb = "writes" if report.fault is Fault.INVALID_WRITE else "reads"
    if report.space == "private":  # Oclgrind lays out private addresses in another way
        return _Words(Kind.OUT_OF_BOUNDS, f"{seen.who} {verb} {report.size} bytes outside {seen.array}.", BOUND_IT)
    where = f"{seen.array}, which has {exact_size(size)}" if size else seen.array
    what = f"{seen.who} {verb} {report.size} bytes at offset {report.offset:,} of {where}."
    return _Words(Kind.OUT_OF_BOUNDS, what, BOUND_IT)


def _past_array(seen: _Seen) -> _Words:
    """A warning only: the index may stay inside a larger array or struct, which programs do on purpose."""
    what = f"{seen.who} takes element {seen.report.offset:,} of a row of {seen.report.size:,} in {seen.array}."
    return _Words(Kind.OUT_OF_BOUNDS, what, BOUND_IT, "warning")


def _misaligned(seen: _Seen) -> _Words:
    what = f"{seen.who} accesses {seen.array} through a pointer that is not aligned for its type."
    return _Words(Kind.MISALIGNED_ACCESS, what, "Use vloadn and vstoren, which need only their elements aligned.")


def _unawaited(seen: _Seen) -> _Words:
    fix = "Pass the copy's event to wait_group_events before using its data. A barrier does not wait for it."
    if seen.report.fault is Fault.INVALID_EVENT:
        return _Words(Kind.UNAWAITED_COPY, f"{seen.who} waits for an event that no copy gave it.", fix)
    return _Words(Kind.UNAWAITED_COPY, f"{seen.who} ends without having waited for an asynchronous copy.", fix)


def _against_flags(seen: _Seen) -> _Words | None:
    writes = seen.report.fault is Fault.WRITE_TO_READ_ONLY
    if not writes and not (seen.argument and usage(seen.call, seen.argument).reads):
        return None  # to store one lane of a vector, the compiler loads the others
    verb, flag = ("writes to", "READ_ONLY") if writes else ("reads", "WRITE_ONLY")
    what = f"{seen.who} {verb} {seen.array}, whose buffer was made {flag}."
    return _Words(Kind.ACCESS_FLAGS, what, "Make the buffer with READ_WRITE.")


def _other(seen: _Seen) -> _Words:
    what = f"{seen.who} causes this report: {seen.report.heading[:200]}."
    return _Words(Kind.CRASH, what, "Run the program under oclgrind to see the whole report.", "warning")


_WORDS: dict[Fault, Callable[[_Seen], _Words | None]] = {
    Fault.INVALID_READ: _stray,
    Fault.INVALID_WRITE: _stray,
    Fault.READ_WRITE_RACE: _race,
    Fault.WRITE_WRITE_RACE: _race,
    Fault.DIVERGENT_GROUP: _divergent_group,
    Fault.PAST_ARRAY: _past_array,
    Fault.MISALIGNED: _misaligned,
    Fault.UNAWAITED_COPY: _unawaited,
    Fault.INVALID_EVENT: _unawaited,
    Fault.WRITE_TO_READ_ONLY: _against_flags,
    Fault.READ_OF_WRITE_ONLY: _against_flags,
    Fault.OTHER: _other,
}
