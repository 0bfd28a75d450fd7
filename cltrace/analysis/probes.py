"""Calls with which a program finds out what the device can do."""

from __future__ import annotations

from enum import Enum, auto

import numpy as np

from cltrace.analysis.cache import once_per_trace
from cltrace.analysis.launches import launch_groups
from cltrace.analysis.touches import uses_after
from cltrace.model.call import Call
from cltrace.model.objects import Memory
from cltrace.model.trace import Trace


class Probe(Enum):
    """How the program did without what a call asked for."""

    UNUSED = auto()  # the call made a memory object, and no command used it
    RETRIED = auto()  # the call failed, and the program asked for less and got that
    GIVEN_UP = auto()  # the call failed to make an object, and the program ran its kernels without one


def probe(call: Call) -> Probe | None:
    """How the program did without what the call asked for. None if it needed the call to succeed."""
    if call.status is None:
        return None
    if call.category == "launch":
        return Probe.RETRIED if call.status and _launched_again(call) else None
    if not call.function.makes:
        return None
    if call.ok:
        return Probe.UNUSED if _is_unused(call) else None
    if _allocated_again(call):
        return Probe.RETRIED
    return Probe.GIVEN_UP if call.index < _last_launch(call.trace) else None


def _ended_well(trace: Trace) -> bool:
    ended = trace.header.get("ended", {})
    return not ended.get("exit") and not ended.get("signal")


@once_per_trace
def _last_launch(trace: Trace) -> int:
    """The index of the last launch that succeeded, or -1 if there was none or the program failed."""
    calls = trace.calls
    launched = calls.indices[calls.mask("launch") & calls.returned & ~calls.failed]
    return int(launched[-1]) if len(launched) and _ended_well(trace) else -1


def _launched_again(call: Call) -> bool:
    name = call.kernel and call.kernel.name
    return any(
        first.ok and last > call.index and first.kernel and first.kernel.name == name
        for first, last, _ in launch_groups(call.trace)
    )


def _allocated_again(call: Call) -> bool:
    """Whether the same line went on to get its memory. Another part of a buffer that is in use is no substitute."""
    if call.function.makes not in ("buffer", "svm"):
        return False
    if call.name == "clCreateSubBuffer" and any(uses_after(call.trace.objects.memory(call.args["buffer"]), call)):
        return False
    calls, after = call.trace.calls, slice(call.position, None)
    again = calls.mask(call.name)[after] & (calls.stack[after] == calls.stack[call.position])
    return bool((again & (calls.status[after] == 0)).any())


def _is_unused(call: Call) -> bool:
    """Whether the call made an image that nothing used, or other memory that was released unused before the end."""
    trace = call.trace
    made = trace.objects.get(call.made[0]) if len(call.made) == 1 else None
    if not isinstance(made, Memory):
        return False
    dropped = made.released is not None and made.released < _last_launch(trace)
    if not dropped and not (made.kind == "image" and _ended_well(trace)):
        return False
    if made.parent:
        return not np.any(trace.records.tables["uses"]["memory"] == made.id)
    return not len(trace.history.uses(made).calls)
