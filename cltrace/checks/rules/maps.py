"""Maps that give up results before the host has them, and launches on memory that is still mapped."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cltrace.checks.evidence import changed_by, elements_of, exact_size, named
from cltrace.checks.finding import Finding, Severity
from cltrace.checks.hazards import touches
from cltrace.checks.source import may_write
from cltrace.checks.survey import Survey
from cltrace.model.call import Call
from cltrace.model.objects import Memory
from cltrace.opencl.constants import MAP_WRITES, Mem
from cltrace.opencl.geometry import Box, Bytes
from cltrace.opencl.roles import Role

_NEARBY = 64
_BLOCK = 16  # bytes that an upload is unlikely to leave as they were by chance


def invalidated_reads(survey: Survey) -> Iterator[Finding]:
    for call in survey.trace.calls.of("map"):
        if not call.overwrites or not call.accesses:
            continue
        memory, box = survey.trace.objects.memory(call.accesses[0].memory), call.accesses[0].box
        producer = _producer(survey, call, memory, box)
        if verdict := _left_alone(survey, call, memory, box) if producer else _only_looked(survey, call, memory, box):
            held = f", with results of {named(producer)} that the host has not fetched" if producer else ""
            yield Finding(
                call,
                "invalidated-map-read",
                verdict[0],
                f"This WRITE_INVALIDATE_REGION map gives up {exact_size(box.size)} of {memory.name!r}{held}. "
                + verdict[1],
                "Map with CL_MAP_READ to fetch results, or CL_MAP_WRITE to change some of them.",
                memory=memory.id,
                related=(producer.index,) if producer else (),
            )


def _producer(survey: Survey, call: Call, memory: Memory, box: Box) -> Call | None:
    """The launch or copy that last changed the range, unless the host has read or written it since."""
    start = memory.extent.origin + box.offset
    for earlier in islice(survey.uses_before(memory, call), _NEARBY):
        if not any(
            each.memory.root is memory.root and start - each.box.span < each.box.offset < start + box.span
            for each in touches(earlier)
        ):
            continue
        if earlier.category != "launch" and (earlier.category != "copy" or earlier.snapshots(Role.SENT, Role.RECEIVED)):
            return None
        if may_write(earlier, memory.id):
            changed = changed_by(earlier, memory)
            if changed is None or changed[box.offset : box.offset + box.span].any():
                return earlier
    return None


def _host_bytes(call: Call | None, *roles: Role) -> Bytes | None:
    return next((each.read() for each in call.snapshots(*roles) if each.known), None) if call else None


def _left_alone(survey: Survey, call: Call, memory: Memory, box: Box) -> tuple[Severity, str] | None:
    """An upload overwrites what it maps."""
    unmap = survey.unmaps.get(call.index)
    received, sent = _host_bytes(call, Role.RECEIVED), _host_bytes(unmap, Role.SENT, Role.GIVEN)
    if unmap is None:
        return ("warning", "It was never unmapped, so it served no upload.") if survey.trace.complete else None
    state = survey.trace.history.state(memory, call.index, "before", box.offset, box.span)
    if received is None or sent is None or not len(received) == len(sent) == box.size or not state.complete:
        return None
    results = box.within(state.read()).ravel()
    if not np.array_equal(received, sent):
        as_found = ~elements_of(sent != results, _BLOCK) | ~elements_of(sent != received, _BLOCK)
        kept = as_found & elements_of(results != 0, _BLOCK)
        if len(kept) > 1 and 2 * np.count_nonzero(kept) >= len(kept):
            return "warning", f"The host left {_BLOCK * np.count_nonzero(kept):,} of those bytes as the map gave them."
        return None
    lost = np.count_nonzero(received != results)
    outcome = f"{lost:,} bytes did not reach the host" if lost else "this driver happened to keep them"
    following = next(survey.uses_after(memory, unmap), None)
    consumed = following and following.category in ("launch", "copy") and _reads(following, memory)
    if (consumed and (sent == sent[0]).all()) or not (lost or sent.any()):
        # The host may have cleared memory that was mapped as clear.
        return ("warning", f"The map ended as it began, and {outcome}.") if lost else None
    return "error", f"The host wrote nothing through it, and {outcome}."


def _reads(call: Call, memory: Memory) -> bool:
    return any(each.usage.reads and each.memory.root is memory.root for each in touches(call))


def _only_looked(survey: Survey, call: Call, memory: Memory, box: Box) -> tuple[Severity, str] | None:
    """For contents that the host once had. Uploading the same bytes again looks the same, so this proves nothing."""
    unmap = survey.unmaps.get(call.index)
    received, sent = (call.snapshots(Role.RECEIVED), unmap.snapshots(Role.SENT, Role.GIVEN) if unmap else None)
    if not received or not received[0].known or received[0].size != box.size:
        return None
    if sent is not None and not (sent and sent[0].same_bytes(received[0])):
        return None
    history = survey.trace.history
    state = history.state(memory, call.index, "before", box.offset, box.span)
    written = state.known() & ~history.never_written(memory, call.index, "before", box.offset, box.span)
    defined = box.within(written.view(np.uint8)).ravel() != 0
    if lost := np.count_nonzero((received[0].read() != box.within(state.read()).ravel()) & defined):
        return "warning", f"The map ended as it began, and {lost:,} bytes that were there did not reach the host."
    if defined.any() and survey.trace.complete and not any(survey.uses_after(memory, unmap or call)):
        return "warning", "The map ended as it began and the memory is never used again, so it served no upload."
    return None


def launches_while_mapped(survey: Survey) -> Iterator[Finding]:
    for call in survey.trace.calls.of("map"):
        for mapped in touches(call):
            memory, unmap = mapped.memory, survey.unmaps.get(call.index)
            if memory.flags & Mem.SVM_FINE_GRAIN_BUFFER:
                continue
            writable = call.args["map_flags"] & MAP_WRITES
            for later in islice(survey.uses_after(memory, call), _NEARBY):
                if unmap and later.index >= unmap.index:
                    break
                for each in touches(later) if later.category == "launch" else ():
                    inside = mapped.box.offset - each.box.span < each.box.offset < mapped.box.offset + mapped.box.span
                    if each.memory.root is memory.root and inside and (writable or each.usage.writes):
                        yield Finding(
                            later,
                            "unmapped-host-access",
                            "warning",
                            f"The host still has {exact_size(mapped.box.size)} of {memory.name!r} mapped, by "
                            f"{named(call)}. A device with its own memory sees no change made through that map.",
                            "Unmap before the launch (array.base.release()), and map again after it.",
                            each.arg,
                            memory.id,
                            (call.index,),
                        )
