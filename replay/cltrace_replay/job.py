"""Replays a trace on a device, and compares the two."""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from cltrace.compare import Comparison, Tolerance, compare
from cltrace.model.call import Call
from cltrace.model.device import Device
from cltrace.model.trace import Trace
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import Role
from cltrace.store.output import check_writable, keep_apart, replacing
from cltrace_replay.child import Cancelled, Child
from cltrace_replay.devices import choose, devices_seen_by
from cltrace_replay.edits import Edits
from cltrace_replay.lab import Lab, Trial
from cltrace_replay.local_memory import with_local_bytes
from cltrace_replay.plan import Plan
from cltrace_replay.recording import Recording

Progress = Callable[[str, int, int], None]
_MAX_DEATHS = 8


def _guards(call: Call, byte: int) -> dict[int, int]:
    """None where arguments overlap, since each guarded one is a copy."""
    memories = {each.memory for each in call.arguments if each.memory}
    apart = len({each.root for each in memories}) == len(memories)
    return {each.id: byte for each in memories if apart}


class _Reruns:
    """Runs suspect launches alone, and keeps the results in the replay, so that a later `diff` agrees.

    On the recording's own device, repeats vary what is no input but would stay the same: they get a second process,
    for unset variables, and other bytes in local memory and around their buffers.
    """

    def __init__(self, labs: Sequence[Lab], recording: Recording, replayed: Trace, edits: Edits) -> None:
        self._labs, self._recording, self._replayed, self._edits = labs, recording, replayed, edits
        self.made = 0

    def rerun(self, call: Call, attempt: int, own: bool = False) -> Mapping[int, Bytes] | None:
        trial, lab = Trial(call.index, self._replayed if own else None, self._edits), self._labs[0]
        outcome = None
        if attempt and call.device and call.device.same_as(lab.device):
            byte, lab = 0xFF * (attempt % 2), self._labs[1]
            edits = with_local_bytes(call, byte, self._edits) or self._edits
            outcome = lab.run(trial._replace(guards=_guards(call, byte), edits=edits))
        if not outcome or not outcome.ok:
            outcome = lab.run(trial)
        if not outcome.ok:
            return None
        self.made += 1
        for slot, data in outcome.outputs.items():
            memory, role = call.args["kernel_args"][slot][1], Role.RERUN_OWN if own else Role.RERUN
            self._recording.pieces.add_data((call.index, role, slot, memory, 0, len(data)), 0, data.data)
        self._recording.writer.flush_if_full()
        return outcome.outputs


def replay(
    trace: Trace | str | os.PathLike[str],
    device: str | Device | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    tolerance: Tolerance = Tolerance(),
    past_first: bool = False,
    within: range | None = None,
    timeout: float = 120.0,
    edits: Edits = Edits(),
    allow_binaries: bool = False,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> Comparison:
    """Compiles and runs the trace's kernels in a child process. The result's `a` and `b` stay open.

    `timeout` is how many seconds without progress count as a hang; 0 waits for ever.
    """

    def report(stage: str, done: int, total: int) -> None:
        if cancel and cancel.is_set():
            raise Cancelled
        if progress:
            progress(stage, done, total)

    a = trace if isinstance(trace, Trace) else Trace(Path(trace))
    _check(a, output, within)
    folder = tempfile.mkdtemp(prefix="cltrace-")
    with ExitStack() as on_failure:
        on_failure.callback(shutil.rmtree, folder, ignore_errors=True)
        with ExitStack() as running:
            child = running.enter_context(Child.take(cancel))
            a.verify(lambda done, total: report("Verifying", done, total))
            target = choose(device, a, devices_seen_by(child))
            path = (
                running.enter_context(replacing(Path(output)))
                if output
                else Path(folder, f"{a.path.stem}-replay.cltrace")
            )
            plan = Plan(a.path.absolute(), str(target.position), within, edits, allow_binaries, timed=bool(output))
            last = int(a.calls.indices[-1]) if len(a.calls) else 0
            while True:
                recording = Recording(a, target, plan, path, stands_alone=bool(output))
                running.callback(recording.writer.abandon)
                death = recording.play(child, timeout, lambda index: report(f"Replaying on {target.name}", index, last))
                child.close()
                if not death or not past_first or len(plan.deaths) >= _MAX_DEATHS or death[0] in plan.deaths:
                    break
                plan = replace(plan, deaths={**plan.deaths, death[0]: death[1]})
                child = running.enter_context(Child(cancel=cancel))
            labs = [
                running.enter_context(Lab(a, target, timeout=timeout, allow_binaries=allow_binaries, cancel=cancel))
                for _ in range(2)
            ]
            b = recording.open()
            on_failure.callback(b.close)
            reruns = _Reruns(labs, recording, b, edits)
            comparison = compare(
                a, b, tolerance, past_first=past_first, within=within, rerunner=reruns, progress=report
            )
            recording.writer.close()
            if output or reruns.made:
                b.close()
        if output or reruns.made:
            b = Trace(Path(output or path), a)
            comparison = compare(a, b, tolerance, past_first=past_first, within=within, progress=report)
        weakref.finalize(b, shutil.rmtree, folder, ignore_errors=True)
        on_failure.pop_all()
    return comparison


def _check(trace: Trace, output: str | os.PathLike[str] | None, within: range | None) -> None:
    if output:
        check_writable(Path(output))
        keep_apart(Path(output), trace.path)
    if within and not len(range(*trace.calls.indices.searchsorted((within.start, within.stop)))):
        trace.call(within.start)
