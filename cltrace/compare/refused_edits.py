"""An edit that the driver refuses is a slip in the edit, and no finding about the recording."""

from __future__ import annotations

from cltrace.compare.changes import sources_of
from cltrace.compare.headline import call_words
from cltrace.compare.results import Divergence, replays
from cltrace.model.call import Call
from cltrace.model.objects import Build
from cltrace.opencl.constants import status_name
from cltrace.opencl.status import Status

_LONGEST = 300


def refusal_of_edit(divergence: Divergence) -> str | None:
    """What went wrong, if the call fails in a replay because of what was edited."""
    call, other = divergence.call, divergence.other
    if divergence.reason != "status" or call.status or not other.status or not replays(other.trace, call.trace):
        return None
    status = status_name(other.status)
    if call.category == "launch" and call.args["local_work_size"] != other.args["local_work_size"]:
        return f"the device refuses the edited group size at {call_words(call)} ({status}). Give another"
    ours, theirs = _build(call), _build(other)
    if not ours or not theirs or (sources_of(ours), ours.options) == (sources_of(theirs), theirs.options):
        return None
    if call.category == "build":
        errors = (line.strip() for line in divergence.log.splitlines() if "error" in line.lower())
        return f"the edited program does not build: {next(errors, status)[:_LONGEST]}. Mend the edit"
    if call.category == "launch" and other.status != Status.INVALID_KERNEL_ARGS:
        return None
    return (
        f"the edited program does not fit {call_words(call)} ({status}). "
        "Keep its kernels' names and parameters as they were recorded"
    )


def _build(call: Call) -> Build | None:
    """The one that the call makes, or that its kernel comes from."""
    objects = call.trace.objects
    if call.kernel:
        return call.kernel.build
    for identity in call.made:
        if objects.kinds[identity] == "build":
            return objects.typed(identity, Build)
        if objects.kinds[identity] == "kernel":
            return objects.kernel(identity).build
    return None
