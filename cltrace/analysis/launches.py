"""Groups a run's launches, so that a rule looks at a loop once."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from cltrace.analysis.cache import once_per_trace
from cltrace.model.call import Call
from cltrace.model.trace import Trace


class LaunchGroup(NamedTuple):
    """Launches from one line, on one device, that differ only in the values of scalars of like size."""

    first: Call
    last: int  # an index
    times: int


@once_per_trace
def launch_groups(trace: Trace) -> list[LaunchGroup]:
    """The trace's launches in groups, in order of first appearance."""
    calls = trace.calls
    positions = np.flatnonzero(calls.mask("launch"))
    marks = np.column_stack([calls.signatures[positions], calls.stack[positions], calls.status[positions]])
    _, firsts, members, counts = np.unique(marks, True, True, True, axis=0)
    lasts = np.zeros(len(firsts), np.int64)
    lasts[members.ravel()] = calls.indices[positions]
    groups: dict[Hashable, LaunchGroup] = {}
    for group in np.argsort(firsts).tolist():
        call, last, times = calls[positions.item(firsts[group])], lasts.item(group), counts.item(group)
        key = (
            *marks[firsts[group], 1:].tolist(),
            call.device and call.device.id,
            *(call.args[name] for name in ("kernel", "global_work_size", "local_work_size")),
            *map(_roughly, call.args["kernel_args"]),
        )
        known = groups.get(key, LaunchGroup(call, last, 0))
        groups[key] = LaunchGroup(known.first, max(known.last, last), known.times + times)
    return list(groups.values())


def _roughly(value: Any) -> Hashable:
    """A scalar's size, sign and magnitude."""
    return (len(value), value[-1:], any(value)) if type(value) is bytes else value
