"""A trace's calls, one a line, for `cltrace dump`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cltrace.model.call import Call
from cltrace.model.describe import args_json, describe, describe_argument
from cltrace.model.trace import Trace
from cltrace.opencl.constants import status_name
from cltrace.text import duration, printable, strict_json

_REMEMBERED = 4096
_SILENT_WHEN_EMPTY = ("event_wait_list", "global_work_offset", "host_array", "device_list")


def select(
    trace: Trace,
    within: range | None = None,
    functions: Sequence[str] = (),
    kernels: Sequence[str] = (),
    buffer: str | None = None,
    failed: bool = False,
) -> NDArray[np.bool_]:
    """Which calls pass every filter. `functions` are patterns for names or categories, and `kernels` for names."""
    calls = trace.calls
    chosen = calls.failed | ~calls.returned if failed else np.ones(len(calls), np.bool_)
    if within:
        chosen &= (calls.indices >= within.start) & (calls.indices < within.stop)
    if functions:
        names = (name for each in calls.functions for name in (each.name, each.category))
        chosen &= calls.mask(*(name for name in names if _matches(name, functions)))
    if kernels:
        chosen &= np.isin(calls.kernel, [each.id for each in trace.kernels if _matches(each.name, kernels)])
    if buffer is not None:
        found = trace.buffer(int(buffer) if buffer.isdecimal() else buffer)
        touching = np.zeros(len(calls), np.bool_)
        for memory in [found] if buffer.isdecimal() else [each for each in trace.buffers if each.name == buffer]:
            life = np.array([each for each in (memory.created, memory.released) if each is not None], np.int64)
            positions = calls.positions(np.append(trace.history.uses(memory).calls, life))
            touching[positions[positions >= 0]] = True
        chosen &= touching
    return chosen


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name.lower(), each.lower()) for each in patterns)


def lines(trace: Trace, chosen: NDArray[np.bool_], as_json: bool = False, times: bool = False) -> Iterator[str]:
    """A line for each chosen call. Calls that repeat are put into words only once."""
    calls, width = trace.calls, len(str(trace.calls.indices.max(initial=0)))
    known: dict[tuple[int, int], tuple[str, str]] = {}
    for call in calls.where(chosen):
        key = calls.signatures.item(call.position), calls.stack.item(call.position)
        if key not in known:
            if len(known) >= _REMEMBERED:
                known.clear()
            known[key] = (
                _shared_json(call) if as_json else (call_text(call), printable(f"  {call.site}") if call.site else "")
            )
        head, tail = known[key]
        if as_json:
            yield f'{{"index": {call.index}, {head}, {strict_json(_own_json(call))[1:]}'
        else:
            yield f"{call.index:>{width}} {_times(call) if times else ''}{head}{_result(call)}{tail}"


def _shared_json(call: Call) -> tuple[str, str]:
    place = {key: value for key, value in call.place().items() if key != "index"}
    return strict_json({**place, "args": args_json(call)})[1:-1], ""


def _own_json(call: Call) -> dict[str, Any]:
    execution = call.execution_status
    return {
        "status": call.status_name,
        "execution_status": None if execution is None else status_name(execution) if execution else "CL_COMPLETE",
        "made": call.made,
        "thread": call.thread,
        "host_time": call.host_time,
        "device_time": call.device_time,
        "notes": call.notes,
    }


def call_text(call: Call) -> str:
    """`clEnqueueReadBuffer(command_queue=queue#3, buffer=out#7, ...)`."""
    parts = [
        f"{each.name}={each.text}"
        for each in describe(call)
        if call.args[each.name] or each.name not in _SILENT_WHEN_EMPTY
    ]
    text = f"{call.name}({', '.join(parts)})"
    if call.category == "launch":
        text += f" [{', '.join(f'{each.name}={describe_argument(call, each).text}' for each in call.arguments)}]"
    return printable(text)


def _times(call: Call) -> str:
    ran = call.device_time
    return f"{call.host_time[0] / 1e9:11.6f} s {duration(ran[1] - ran[0]) if ran else '':>9} "


def _result(call: Call) -> str:
    objects, text = call.trace.objects, ""
    if made := [f"{objects.kinds[each]}#{each}" for each in call.made]:
        text += f" = {', '.join(made)}"
    if not call.ok:
        text += f" -> {call.status_name or 'never returned'}"
    elif call.execution_status:
        text += f" -> {status_name(call.execution_status)} while running"
    for name, value in call.notes.items():
        text += f" ({name})" if value is True else f" ({name}: {value})"
    return printable(text)
