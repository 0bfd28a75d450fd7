"""Maps and unmaps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cltrace.capture.engine import HostSide, memory_at
from cltrace.capture.objects import UNKNOWN, Memory
from cltrace.opencl.arrays import encode_dtype
from cltrace.opencl.constants import MAP_WRITES
from cltrace.opencl.geometry import Box, host_pixels
from cltrace.opencl.roles import Role
from cltrace_recorder.agent.hooks import values
from cltrace_recorder.agent.invocation import Invocation
from cltrace_recorder.agent.names import describe_array
from cltrace_recorder.agent.registry import Finalizer
from cltrace_recorder.agent.session import Session


class OpenMap(NamedTuple):
    call: int
    queue: int
    memory: Memory
    box: Box
    writable: bool
    side: HostSide | None

    @property
    def written(self) -> tuple[int, ...] | None:
        return (self.memory.id, *self.box) if self.writable else None


def _map(
    session: Session,
    call: Invocation,
    name: str,
    queue: Any,
    args: Sequence[Any],
    wait_for: Any,
    blocks: bool,
    flags: int,
) -> OpenMap | None:
    touched = session.touched(name, (0, *args))
    command = session.enqueue(call, name, queue, args, wait_for, blocks)
    if not command or not touched:
        return None
    memory, access = touched[0]
    return OpenMap(command.index, command.queue, memory, access.box, bool(flags & MAP_WRITES), None)


def _receive(session: Session, opened: OpenMap, address: int, host: Box, blocks: bool, event: Any) -> OpenMap:
    side = HostSide(memory_at(address, host.span), host)
    where = opened.call, Role.RECEIVED, opened.memory.id, opened.box.offset, side
    if session.keeps_all and blocks:
        session.capture.host(*where)
    elif session.keeps_all:
        session.capture.host_later(*where, session.driver.event_from(event.int_ptr, True))
    return opened._replace(side=side)


def _array_type(shape: Any, dtype: Any, order: str) -> tuple[Any, int]:
    """The `host_array` that a map will give, and its size in bytes."""
    dimensions, element = values.sizes(shape if np.iterable(shape) else [shape]), np.dtype(dtype)
    described = encode_dtype(element), dimensions[::-1] if order == "F" else dimensions
    return described, math.prod(dimensions) * element.itemsize


def map_buffer(
    session: Session,
    call: Invocation,
    queue: Any,
    buf: Any,
    flags: int,
    offset: int,
    shape: Any,
    dtype: Any,
    order: str = "C",
    strides: Any = None,
    wait_for: Any = None,
    is_blocking: bool = True,
) -> None:
    (described, length), blocks = _array_type(shape, dtype, order), bool(is_blocking)
    args = session.objects.memory(buf).id, blocks, *values.sizes((flags, offset, length)), described
    opened = _map(session, call, "clEnqueueMapBuffer", queue, args, wait_for, blocks, flags)
    if opened:
        array, event = call.result
        opened = _receive(session, opened, array.ctypes.data, Box(0, length), blocks, event)
        vars(array.base)[session.objects.key] = Finalizer(session, _dropped, opened, queue)


def map_image(
    session: Session,
    call: Invocation,
    queue: Any,
    img: Any,
    flags: int,
    origin: Any,
    region: Any,
    shape: Any,
    dtype: Any,
    order: str = "C",
    strides: Any = None,
    wait_for: Any = None,
    is_blocking: bool = True,
) -> None:
    image, blocks, region = session.objects.memory(img), bool(is_blocking), values.region(region)
    args = image.id, blocks, values.size(flags), values.origin(origin), region, _array_type(shape, dtype, order)[0]
    opened = _map(session, call, "clEnqueueMapImage", queue, args, wait_for, blocks, flags)
    if opened:
        array, event, row_pitch, slice_pitch = call.result
        host = host_pixels(image.facts, region, row_pitch, slice_pitch)
        opened = _receive(session, opened, array.ctypes.data, host, blocks, event)
        vars(array.base)[session.objects.key] = Finalizer(session, _dropped, opened, queue)


def _hand_back(session: Session, opened: OpenMap, index: int) -> None:
    """Takes the snapshots of a map's host memory, which can't be read after the unmap."""
    session.capture.before_unmap(opened.call)
    if opened.writable and opened.side:
        session.capture.host(index, Role.SENT, opened.memory.id, opened.box.offset, opened.side)


def _dropped(session: Session, call: Invocation, opened: OpenMap, queue: Any) -> None:
    """Records the unmap that a destructor is about to make. The host's bytes stand for the device's."""
    memory, box = opened.memory, opened.box
    whole = opened.writable and opened.side and box.size == box.span
    index = session.begin(call, "clEnqueueUnmapMemObject", (opened.queue, memory.id, opened.call, opened.written, ()))
    session.record("notes", (index, {"implicit": True}))
    _hand_back(session, opened, index)
    if whole and opened.side:
        session.capture.host(index, Role.GIVEN, memory.id, box.offset, opened.side)
    elif opened.writable:
        memory.root.state = UNKNOWN
    session.capture.unflushed = True
    session.end(call, index, None if whole else ())


def unmap(session: Session, call: Invocation, self: Any, queue: Any = None, wait_for: Any = None) -> None:
    tag = vars(self).get(session.objects.key)
    if not tag:
        session.uncovered(call, "clEnqueueUnmapMemObject", "it ends a map that was made before the recording")
    if not tag or not tag.hook:
        return
    opened = tag.args[0]
    session.objects.memories.setdefault(opened.memory.id, opened.memory)  # the map kept it alive
    args = opened.memory.id, opened.call, opened.written
    if session.enqueue(
        call,
        "clEnqueueUnmapMemObject",
        queue or tag.args[1],
        args,
        wait_for,
        first=lambda index: _hand_back(session, opened, index),
    ):
        tag.hook = None


def svm_map(
    session: Session,
    call: Invocation,
    queue: Any,
    is_blocking: bool,
    flags: int,
    svm: Any,
    wait_for: Any = None,
    size: int | None = None,
) -> None:
    pointer, blocks = session.objects.pointer(svm, session.objects.queue(queue).resources.context), bool(is_blocking)
    length = values.size(svm.size if size is None else size)
    args = blocks, values.size(flags), pointer, length, describe_array(getattr(svm, "mem", None))
    opened = _map(session, call, "clEnqueueSVMMap", queue, args, wait_for, blocks, flags)
    if opened and opened.box.offset + length <= opened.memory.size:
        opened = _receive(session, opened, svm.svm_ptr, Box(0, length), blocks, call.result)
        session.open_maps.setdefault(svm.svm_ptr, []).append(opened)


def svm_unmap(session: Session, call: Invocation, queue: Any, svm: Any, wait_for: Any = None) -> None:
    pointer = session.objects.pointer(svm, session.objects.queue(queue).resources.context)
    maps = session.open_maps.pop(svm.svm_ptr, [])
    if maps[1:]:
        session.open_maps[svm.svm_ptr] = maps[:-1]
    if not maps or not pointer or maps[-1].memory.id != pointer[0]:
        session.enqueue(call, "clEnqueueSVMUnmap", queue, (pointer, None, None), wait_for)
        return
    args = pointer, maps[-1].call, maps[-1].written
    session.enqueue(
        call, "clEnqueueSVMUnmap", queue, args, wait_for, first=lambda at: _hand_back(session, maps[-1], at)
    )


HOOKS = {
    "enqueue_map_buffer": map_buffer,
    "enqueue_map_image": map_image,
    "MemoryMap.release": unmap,
    "_enqueue_svm_map": svm_map,
    "_enqueue_svm_unmap": svm_unmap,
}
