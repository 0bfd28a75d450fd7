"""Commands that share memory with nothing ordering them."""

from __future__ import annotations

from collections.abc import Iterator

from cltrace.checks.evidence import changed_by, exact_size, named
from cltrace.checks.finding import Finding, Severity
from cltrace.checks.hazards import Hazard, Touch
from cltrace.checks.survey import Survey
from cltrace.model.history import Mask

_SLACK = 64  # bytes at either end that a kernel may have stored unchanged


def dependencies(survey: Survey) -> Iterator[Finding]:
    for hazard, times in survey.hazards:
        if severity := _severity(hazard):
            yield describe(hazard, severity, times=times)


def _changed(hazard: Hazard, touch: Touch) -> Mask | None:
    """Either command's snapshot may show the other's work, so both are held against the state before the first."""
    changed = changed_by(touch.call, touch.memory, since=hazard.first.call)
    origin = touch.memory.extent.origin
    return None if changed is None else changed[hazard.start - origin : hazard.stop - origin]


def _severity(hazard: Hazard) -> Severity | None:
    """The trace shows which bytes a launch changed, but not which it read."""
    first, second = hazard.first, hazard.second
    if not first.is_launch and not second.is_launch:
        return "error"
    if first.usage.writes and second.usage.writes:
        return _two_writers(hazard)
    writer, reader = (first, second) if first.usage.writes else (second, first)
    start, stop = hazard.start, hazard.stop
    if writer.is_launch:
        changed = _changed(hazard, writer)
        if changed is None:
            return "warning"
        if not changed.any():
            return "warning" if writer.usage.stores and reader.is_launch else None
        if not reader.is_launch:
            return "error"
        start, stop = start + int(changed.argmax()), stop - int(changed[::-1].argmax())
    slack = min(_SLACK, reader.box.size // 8)
    covered = start - slack <= reader.box.offset and reader.box.offset + reader.box.span <= stop + slack
    return "error" if covered and reader.usage.loads else "warning"


def _two_writers(hazard: Hazard) -> Severity | None:
    first, second = hazard.first, hazard.second
    if not first.is_launch or not second.is_launch:
        launch, transfer = (first, second) if first.is_launch else (second, first)
        covered = transfer.box.size >= launch.box.size and (launch.usage.loads or launch.usage.stores)
        return "error" if covered else "warning"
    ours, theirs = _changed(hazard, first), _changed(hazard, second)
    if ours is not None and theirs is not None and not ours.any() and not theirs.any():
        return None
    if first.call.kernel and second.call.kernel and first.call.kernel.name == second.call.kernel.name:
        keys = "global_work_offset", "kernel_args"
        if any(first.call.args[key] != second.call.args[key] for key in keys):
            return "note"  # most likely each has its own part
    return "warning"


def describe(hazard: Hazard, severity: Severity, evidence: str = "", times: int = 1) -> Finding:
    def verb(touch: Touch) -> str:
        sure = not touch.is_launch or touch.usage.stores or (touch.usage.loads and not touch.usage.writes)
        word = "write" if touch.usage.writes else "read"
        return f"{word}s" if sure else f"may {word}"

    first, second = hazard.first, hazard.second
    one_queue = first.call.queue is second.call.queue
    return Finding(
        second.call,
        "missing-dependency",
        severity,
        f"This command {verb(second)} {second.memory.name}, which {named(first.call)} {verb(first)} "
        f"{'in the same out-of-order' if one_queue else 'in another'} queue. They share "
        f"{exact_size(hazard.stop - hazard.start)}, and no event or wait orders them.{evidence}",
        f"Pass the event of call {first.call.index} in wait_for" + ("." if one_queue else ", and flush its queue."),
        second.arg,
        second.memory.id,
        (first.call.index,),
        count=times,
    )
