"""One launch with all that it needs, which can be made smaller and written as a trace."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cltrace.errors import CltraceError, NotRecordedError
from cltrace.model.building import portable
from cltrace.model.call import Argument, Call
from cltrace.model.device import Device
from cltrace.model.trace import Trace
from cltrace.opencl.constants import Mem
from cltrace.opencl.geometry import Bytes
from cltrace.opencl.roles import Role
from cltrace.source import KernelFacts
from cltrace.source.reducing.formatting import formatted
from cltrace.source.tokens import tokens
from cltrace.store.writer import TraceWriter
from cltrace_replay.outputs import Outputs

_DEVICE, _CONTEXT, _QUEUE, _PROGRAM, _BUILD, _KERNEL, _FIRST_ARGUMENT = range(1, 8)


@dataclass(frozen=True, eq=False)
class Object:
    """A buffer, an image or a sampler. Two arguments may be the same one."""

    kind: str
    facts: Mapping[str, Any] = field(default_factory=dict)
    data: Bytes | None = None


def buffer(name: str, data: Bytes) -> Object:
    return Object("buffer", {"label": name, "size": len(data), "flags": int(Mem.READ_WRITE)}, data)


@dataclass(frozen=True, eq=False)
class Case:
    """`source` is preprocessed. An argument is an Object, or else as in a trace."""

    name: str
    source: str
    options: str
    arguments: tuple[Any, ...]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None = None
    offset: tuple[int, ...] | None = None

    @staticmethod
    def of(call: Call, kernel: KernelFacts, vendor: str) -> Case:
        """Sub-buffers and SVM become buffers of their own."""
        assert call.kernel
        builds = (
            [each for each in call.kernel.build.compiled if each.program.id == kernel.program]
            if call.kernel.build
            else []
        )
        options = portable(builds[0], "", vendor=vendor).options if builds else []
        made: dict[Any, Any] = {}
        for each in call.arguments:
            made[each.raw] = made[each.raw] if each.raw in made else _argument(call, each)
        return Case(
            kernel.name,
            formatted(kernel.unit.text),
            " ".join(each for each in options if not each.startswith(("-D", "-U", "-Werror"))),
            tuple(made[each.raw] for each in call.arguments),
            tuple(call.args["global_work_size"] or (1,)),
            call.args["local_work_size"],
            call.args["global_work_offset"],
        )

    @property
    def objects(self) -> list[Object]:
        return list(dict.fromkeys(each for each in self.arguments if isinstance(each, Object)))

    @property
    def lines(self) -> int:
        return self.source.count("\n")

    @property
    def work_items(self) -> int:
        return math.prod(self.global_size)

    @property
    def bytes(self) -> int:
        return sum(len(each.data) for each in self.objects if each.data is not None)

    @cached_property
    def size(self) -> tuple[int, ...]:
        """What counts most comes first. Every step of a search makes this less, so the search ends."""
        words = tokens(self.source)
        names = sum(each.isidentifier() for each in words)
        filled = sum(bool(each.data.any()) for each in self.objects if each.data is not None)
        shape = self.work_items, len(self.global_size), sum(self.offset or ())
        return self.lines, names, len(words), len(self.source), *shape, self.bytes, filled

    def write(self, path: Path, device: Device, outputs: Outputs | None = None) -> Trace:
        """As a trace whose only call is the launch, with these results. It is returned open."""
        writer = TraceWriter(path, {"id": os.urandom(16).hex(), "ended": {"exit": 0, "signal": None}})
        try:
            own = {"context": _CONTEXT}
            writer.add_object(_DEVICE, "device", device.facts)
            writer.add_object(_CONTEXT, "context", {"devices": [_DEVICE]})
            writer.add_object(_QUEUE, "queue", {**own, "device": _DEVICE, "properties": 0})
            writer.add_object(_PROGRAM, "program", {**own, "source": self.source.encode()})
            writer.add_object(_BUILD, "build", {"program": _PROGRAM, "options": self.options, "status": 0})
            kernel = {"program": _PROGRAM, "build": _BUILD, "kernel_name": self.name, "num_args": len(self.arguments)}
            writer.add_object(_KERNEL, "kernel", kernel)
            ids = {each: identity for identity, each in enumerate(self.objects, _FIRST_ARGUMENT)}
            for each, identity in ids.items():
                writer.add_object(identity, each.kind, {**each.facts, **own})
            self._add_launch(writer, ids, outputs or {})
            writer.close()
        finally:
            writer.abandon()
        return Trace(path)

    def _add_launch(self, writer: TraceWriter, ids: Mapping[Object, int], outputs: Outputs) -> None:
        values = [
            ("sampler" if each.data is None else "memory", ids[each]) if isinstance(each, Object) else each
            for each in self.arguments
        ]
        sizes = {"global_work_size": self.global_size, "local_work_size": self.local_size}
        args = {"command_queue": _QUEUE, "kernel": _KERNEL, "global_work_offset": self.offset, **sizes}
        writer.add_named_call(0, "clEnqueueNDRangeKernel", {**args, "event_wait_list": (), "kernel_args": values})
        writer.add_return(0, 0, 0)
        for each, identity in ids.items():
            if each.data is not None:
                slot = next(slot for slot, argument in enumerate(self.arguments) if argument is each)
                writer.add_rows("uses", np.zeros(1, np.int64), identity, 1)
                writer.add_snapshot(0, Role.RESUMED, 0, identity, 0, len(each.data), writer.store(each.data.data))
                if slot in outputs:
                    writer.add_snapshot(
                        0, Role.AFTER, slot, identity, 0, len(each.data), writer.store(outputs[slot].data)
                    )


def _argument(call: Call, argument: Argument) -> Any:
    memory, given = argument.memory, argument.given
    if given.kind == "sampler":
        return Object("sampler", call.trace.objects.sampler(given.object).description._asdict())
    if memory is None:
        return argument.raw
    state = call.trace.history.state(memory, call.index, "before")
    if not state.complete:
        raise NotRecordedError(f"The trace does not hold {memory.name} before call {call.index}. Record all snapshots.")
    if memory.kind != "image":
        return buffer(argument.name, state.read(given.offset))
    if memory.parent:
        raise CltraceError(
            f"{argument.name} is an image over a buffer, which shrink can't take apart. Use cltrace export."
        )
    shape = {key: value for key, value in memory.description._asdict().items() if key.startswith("image_")}
    flags = memory.flags & (Mem.READ_WRITE | Mem.READ_ONLY | Mem.WRITE_ONLY)
    facts = {**shape, "image_row_pitch": 0, "image_slice_pitch": 0, "flags": int(flags), "label": argument.name}
    return Object("image", facts, state.read())
