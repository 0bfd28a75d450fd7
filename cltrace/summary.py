"""The facts about a trace that `cltrace info` prints, and the app's overview shows."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cltrace.analysis.unread_sources import unread_sources
from cltrace.checks.kept import kept_diagnosis
from cltrace.checks.report import heading
from cltrace.model.call import Call
from cltrace.model.device import Device
from cltrace.model.objects import MEMORY_KINDS
from cltrace.model.trace import Gap, Trace
from cltrace.opencl.constants import status_name
from cltrace.text import byte_size, columns, counted, duration, printable

_VERIFIED_UP_TO = 1 << 30
_LISTED = 10
_MOST_ERRORS = 1000
_TRANSFERS = ("read", "write", "copy", "fill", "map")


class KernelUse(NamedTuple):
    name: str
    launches: int
    device_time: int  # nanoseconds; 0 if not known


class Summary:
    """Checks the checksums of a file of up to 1 GiB. In a larger one, damage shows when its data is read."""

    def __init__(self, trace: Trace, progress: Callable[[int, int], None] | None = None) -> None:
        self.trace = trace
        self.size: int = trace.records.file.size
        self.verified = self.size <= _VERIFIED_UP_TO
        if self.verified:
            trace.verify(progress)
        self.gaps = trace.gaps
        self.diagnosis = kept_diagnosis(trace)
        self.launches = int(trace.calls.mask("launch").sum())
        self.failed = int(trace.calls.failed.sum())

    @cached_property
    def errors(self) -> list[Call]:
        """The first thousand calls that failed."""
        return [self.trace.calls[at] for at in np.flatnonzero(self.trace.calls.failed)[:_MOST_ERRORS].tolist()]

    @cached_property
    def kernels(self) -> list[KernelUse]:
        """By name, the one that took longest first."""
        calls, chosen = self.trace.calls, self.trace.calls.mask("launch")
        ids, members, counts = np.unique(calls.kernel[chosen], return_inverse=True, return_counts=True)
        times = np.bincount(members, calls.durations[chosen], len(ids))
        launches: Counter[str] = Counter()
        spent: Counter[str] = Counter()
        for identity, count, time in zip(ids.tolist(), counts.tolist(), times.tolist(), strict=True):
            name = self.trace.objects.kernel(identity).name
            launches[name] += count
            spent[name] += int(time)
        uses = (KernelUse(name, count, spent[name]) for name, count in launches.items())
        return sorted(uses, key=lambda use: (-use.device_time, -use.launches))

    @cached_property
    def notes(self) -> list[str]:
        """What a maintainer should know before reading on."""
        trace, notes = self.trace, []
        gpus = [each for each in trace.other_devices if each.kind == "gpu"]
        if (
            gpus
            and trace.devices
            and "replay" not in trace.header
            and all(each.kind != "gpu" for each in trace.devices)
        ):
            used = "simulator" if trace.devices[0].kind == "simulator" else "CPU"
            hint = f" PYOPENCL_CTX={gpus[0].position} chooses it." if gpus[0].position else ""
            notes.append(f"The program ran on a {used}, though the machine has a GPU: {gpus[0]}.{hint}")
        if lacking := int((trace.snapshots.count == 0).sum()):
            notes.append(
                f"{lacking:,} of {counted(len(trace.snapshots), 'snapshot')} hold no data, and can't be compared."
            )
        notes += [f"{each[0].upper()}{each[1:]}." for each in unread_sources(trace)]
        if trace.forced_waits:
            times = counted(trace.forced_waits, "time")
            notes.append(f"The recorder waited {times} for its own snapshots, which can hide a fault of timing.")
        if not self.verified:
            notes.append("Buffer contents were not verified, since the file is large. replay and diff verify them.")
        return notes

    @property
    def ending(self) -> str:
        ended = self.trace.ended
        if ended.timeout:
            return f"stopped after {ended.timeout:g} s with no progress"
        if ended.signal == "SIGTERM" and self.trace.header.get("worker"):
            return "stopped by SIGTERM, which is how a multiprocessing pool ends its workers"
        if ended.signal:
            return f"killed by {ended.signal}"
        if ended.exit is None:
            return "not recorded"
        exception = (ended.traceback or "").strip().rpartition("\n")[2]
        return f"exit status {ended.exit}, after {exception}" if exception else f"exit status {ended.exit}"

    def to_json(self) -> dict[str, Any]:
        trace, ended, header = self.trace, self.trace.ended, self.trace.header
        program = header.get("program", {})
        return {
            "format": trace.format,
            "size": self.size,
            "program": {**program, "environment": dict(program.get("environment", ()))},
            "recorder": header.get("recorder"),
            "calls": len(trace.calls),
            "launches": self.launches,
            "snapshots": len(trace.snapshots),
            "buffers": len(trace.objects.ids(*MEMORY_KINDS)),
            "kernels": [each._asdict() for each in self.kernels],
            "devices": [each.to_json() for each in trace.devices],
            "other_devices": [each.to_json() for each in trace.other_devices],
            "complete": trace.complete,
            "damage": trace.damage,
            "verified": self.verified,
            "ended": {**ended._asdict(), "in_flight": [each.place() for each in ended.in_flight]},
            "forced_waits": trace.forced_waits,
            "gaps": [each.to_json() for each in self.gaps],
            "failed": self.failed,
            "errors": [{**each.place(), "status": _error(each)} for each in self.errors],
            "regions": [each._asdict() for each in trace.regions],
            "notes": self.notes,
            "diagnosis": self.diagnosis and self.diagnosis.to_json(),
            **{key: header.get(key) for key in ("replay", "trimmed", "redacted")},
        }

    def rows(self) -> list[tuple[str, list[str]]]:
        """Each heading that has something to say, with its lines."""
        trace, ended = self.trace, self.trace.ended
        kernels = [
            (name, counted(count, "launch", "launches"), duration(time) if time else "")
            for name, count, time in self.kernels[:_LISTED]
        ]
        rows = {
            "Trace": [f"{trace.path.name}, {byte_size(self.size)}, format {trace.format}", *self._origin()],
            "Program": list(self._program()),
            "Device": [line for each in trace.devices for line in device_lines(each)],
            "Not used": [f"{each.kind}: {each}" for each in trace.other_devices],
            "Calls": list(self._counts()),
            "Kernels": _capped(columns(kernels), len(self.kernels)),
            "Regions": _capped([f"{name}: calls {first}:{stop}" for name, first, stop in trace.regions]),
            "Errors": _capped([f"{_error(each)} from {_place(each)}" for each in self.errors[:_LISTED]], self.failed),
            "Ended": [self.ending],
            "In flight": [_place(each) for each in ended.in_flight],
            "Incomplete": _capped(trace.damage),
            "Gaps": _capped(list(_gaps(self.gaps))),
            "Diagnosis": list(self._diagnosis()),
            "Note": self.notes,
        }
        return [(title, [printable(line) for line in lines]) for title, lines in rows.items() if lines]

    def text(self) -> str:
        return "\n".join(
            f"{'' if place else title:12}{line}" for title, lines in self.rows() for place, line in enumerate(lines)
        )

    def _diagnosis(self) -> Iterator[str]:
        if kept := self.diagnosis:
            yield f"{kept.headline}; diagnosed on {kept.device}"
            if kept.edits:
                yield f"with the edits, {kept.change_counts}"
            yield from _capped([heading(each) for each in (*kept.findings, *kept.went)])
            yield "cltrace check shows all of it"

    def _origin(self) -> Iterator[str]:
        header = self.trace.header
        if "replay" in header:
            yield "a replay"
            yield from (f"edited: {each}" for each in header["replay"].get("edits", ()))
            yield from (f"adapted: {each}" for each in header["replay"].get("adaptations", ()))
        if "trimmed" in header:
            yield "trimmed to calls {}:{}".format(*header["trimmed"])
        if header.get("redacted"):
            yield f"redacted: {', '.join(header['redacted'])}"

    def _program(self) -> Iterator[str]:
        program = self.trace.header.get("program", {})
        versions = [
            f"{name} {program[name.lower()]}" for name in ("Python", "pyopencl", "numpy") if name.lower() in program
        ]
        lines = [
            shlex.join(program.get("command", ())),
            ", ".join(filter(None, (*versions, program.get("system")))),
            " ".join(f"{name}={shlex.quote(value)}" for name, value in program.get("environment", ())),
        ]
        if 0 < program.get("started", 0) < 1e10:
            lines.append(f"started {datetime.fromtimestamp(program['started'], timezone.utc):%Y-%m-%d %H:%M:%S} UTC")
        return filter(None, lines)

    def _counts(self) -> Iterator[str]:
        trace, calls = self.trace, self.trace.calls
        transfers = counted(int(calls.mask(*_TRANSFERS).sum()), "transfer")
        took = f" in {duration(int(calls.end.max()) - int(calls.start.min()))}" if len(calls) else ""
        yield f"{len(calls):,}{took}: {counted(self.launches, 'launch', 'launches')}, {transfers}"
        kinds = Counter(trace.objects.kinds.values())
        nouns = {"buffer": "buffer", "image": "image", "svm": "SVM allocation", "program": "program", "queue": "queue"}
        made = [counted(kinds[kind], noun) for kind, noun in nouns.items() if kinds[kind]]
        yield ", ".join([*made, counted(max(len(trace.threads), 1), "thread")])
        in_all = byte_size(float(trace.snapshots.size[trace.snapshots.count > 0].sum(dtype=np.float64)))
        distinct = byte_size(int(trace.chunks.sizes.sum()))
        yield f"{counted(len(trace.snapshots), 'snapshot')} of {in_all}, {distinct} of it distinct"


def _capped(lines: list[str], total: int = 0) -> list[str]:
    more = (total or len(lines)) - _LISTED
    return [*lines[:_LISTED], f"and {more:,} more"] if more > 0 else lines


def _error(call: Call) -> str:
    return status_name(call.status or call.execution_status or 0)


def _place(call: Call) -> str:
    return (
        f"call {call.index}, {call.name}"
        + (f" {call.kernel.name}" if call.kernel else "")
        + (f", at {call.site}" if call.site else "")
    )


def device_lines(device: Device) -> Iterator[str]:
    has = device.properties
    yield f"{device.name} ({', '.join(filter(None, (device.kind, has.get('vendor', '').strip())))})"
    yield f"driver {device.driver}, {has.get('version', 'OpenCL').strip()}"
    yield f"platform {device.platform}" + (f", PYOPENCL_CTX={device.position}" if device.position else "")
    sizes = {"global_mem_size": "{} of memory", "max_mem_alloc_size": "buffers up to {}", "local_mem_size": "{} local"}
    limits = [words.format(byte_size(has[key])) for key, words in sizes.items() if key in has]
    limits += [f"groups up to {has['max_work_group_size']:,}"] if "max_work_group_size" in has else []
    yield ", ".join([*limits, "fp64" if "cl_khr_fp64" in device.extensions else "no fp64"])


def _gaps(gaps: list[Gap]) -> Iterator[str]:
    """A line for each gap. One that repeats is listed once."""
    counts = Counter((gap.kind, gap.message) for gap in gaps)
    for gap in gaps:
        if count := counts.pop((gap.kind, gap.message), 0):
            where = f" at {_place(gap.call)}" if gap.call else ""
            more = f", and {count - 1:,} more" if count > 1 else ""
            yield f"{gap.kind}{where}{more}: {gap.message}"
