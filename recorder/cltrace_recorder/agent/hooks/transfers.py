"""Reads, writes, copies and fills."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from cltrace.capture.engine import HostSide, memory_at
from cltrace.opencl.geometry import Box, host_pixels
from cltrace.opencl.roles import Role
from cltrace_recorder.agent.hooks import values
from cltrace_recorder.agent.hooks.events import wait_when_dropped
from cltrace_recorder.agent.hooks.setup import uncovered
from cltrace_recorder.agent.hooks.values import host_bytes, padded, size, sizes
from cltrace_recorder.agent.invocation import Invocation
from cltrace_recorder.agent.layouts import note_column_order
from cltrace_recorder.agent.names import describe_array
from cltrace_recorder.agent.session import Session

Hook = Callable[..., None]


def _with_host(
    session: Session,
    call: Invocation,
    name: str,
    queue: Any,
    args: Sequence[Any],
    wait_for: Any,
    blocks: bool,
    side: HostSide,
) -> None:
    """A transfer between the host's memory and a memory object."""
    touched, may_overlap = session.touched(name, (0, *args)), not blocks or bool(session.capture.awaited)
    command = session.enqueue(call, name, queue, args, wait_for, blocks)
    if not command:
        return
    event = wait_when_dropped(session, call.result, command)
    if len(touched) != 1 or not 0 < side.box.span <= len(side.data):
        return
    (memory, access), capture = touched[0], session.capture
    if access.box.offset + access.box.size > memory.size:
        return  # nothing checks the range of an SVM transfer
    where = memory.id, access.box.offset, side
    if may_overlap and session.keeps_all:
        session.record("notes", (command.index, {"host_range": (side.data.ctypes.data, side.box.span)}))
    if access.writes:
        capture.host(command.index, Role.SENT, *where)
    if session.keeps_all and not blocks:
        capture.host_later(command.index, Role.SENT_LATE if access.writes else Role.RECEIVED, *where, event)
    elif session.keeps_all and access.reads:
        capture.host(command.index, Role.RECEIVED, *where)


def _range(name: str, offset_name: str) -> Hook:
    def hook(
        session: Session,
        call: Invocation,
        queue: Any,
        mem: Any,
        hostbuf: Any,
        offset: int = 0,
        wait_for: Any = None,
        is_blocking: bool = True,
        **named: Any,
    ) -> None:
        data, blocks = host_bytes(hostbuf), bool(is_blocking)
        place = size(named.get(offset_name, offset)), len(data)
        args = session.objects.memory(mem).id, blocks, *place, describe_array(hostbuf)
        note_column_order(session, hostbuf)
        _with_host(session, call, name, queue, args, wait_for, blocks, HostSide.plain(data))

    return hook


def _rectangle(name: str) -> Hook:
    def hook(
        session: Session,
        call: Invocation,
        queue: Any,
        mem: Any,
        hostbuf: Any,
        buffer_origin: Any,
        host_origin: Any,
        region: Any,
        buffer_pitches: Any = None,
        host_pitches: Any = None,
        wait_for: Any = None,
        is_blocking: bool = True,
    ) -> None:
        blocks, host_origin, region = bool(is_blocking), values.origin(host_origin), values.region(region)
        pitches = *padded(buffer_pitches, 2, 0), *padded(host_pitches, 2, 0)
        place = values.origin(buffer_origin), host_origin, region, *pitches
        args = session.objects.memory(mem).id, blocks, *place, describe_array(hostbuf)
        box = Box.pitched(host_origin, region, *pitches[2:])
        _with_host(session, call, name, queue, args, wait_for, blocks, HostSide(host_bytes(hostbuf)[box.offset :], box))

    return hook


def _pixels(name: str) -> Hook:
    def hook(
        session: Session,
        call: Invocation,
        queue: Any,
        mem: Any,
        origin: Any,
        region: Any,
        hostbuf: Any,
        row_pitch: int = 0,
        slice_pitch: int = 0,
        wait_for: Any = None,
        is_blocking: bool = True,
    ) -> None:
        image, blocks = session.objects.memory(mem), bool(is_blocking)
        region, pitches = values.region(region), sizes((row_pitch, slice_pitch))
        args = image.id, blocks, values.origin(origin), region, *pitches, describe_array(hostbuf)
        side = HostSide(host_bytes(hostbuf), host_pixels(image.facts, region, *pitches))
        note_column_order(session, hostbuf)
        _with_host(session, call, name, queue, args, wait_for, blocks, side)

    return hook


def svm_memcpy(
    session: Session,
    call: Invocation,
    queue: Any,
    is_blocking: bool,
    dst: Any,
    src: Any,
    wait_for: Any = None,
    byte_count: int | None = None,
) -> None:
    context, blocks = session.objects.queue(queue).resources.context, bool(is_blocking)
    target, source = (session.objects.pointer(each, context) for each in (dst, src))
    length = min(dst.size, src.size) if byte_count is None else size(byte_count)
    host = src if target else dst
    args = blocks, target, source, length, None if target and source else describe_array(getattr(host, "mem", None))
    array = getattr(host, "mem", None)
    data = memory_at(host.svm_ptr, min(length, host.size)) if array is None else host_bytes(array)[:length]
    note_column_order(session, array)
    _with_host(session, call, "clEnqueueSVMMemcpy", queue, args, wait_for, blocks, HostSide.plain(data))


def copy_buffer(
    session: Session,
    call: Invocation,
    queue: Any,
    src: Any,
    dst: Any,
    byte_count: int = -1,
    src_offset: int = 0,
    dst_offset: int = 0,
    wait_for: Any = None,
) -> None:
    source, target = session.objects.memory(src), session.objects.memory(dst)
    length = min(source.size, target.size) if byte_count < 0 else byte_count
    args = source.id, target.id, *sizes((src_offset, dst_offset, length))
    session.enqueue(call, "clEnqueueCopyBuffer", queue, args, wait_for)


def _ids(session: Session, *wrappers: Any) -> list[int]:
    return [session.objects.memory(each).id for each in wrappers]


def copy_rectangle(
    session: Session,
    call: Invocation,
    queue: Any,
    src: Any,
    dst: Any,
    src_origin: Any,
    dst_origin: Any,
    region: Any,
    src_pitches: Any = None,
    dst_pitches: Any = None,
    wait_for: Any = None,
) -> None:
    place = values.origin(src_origin), values.origin(dst_origin), values.region(region)
    args = *_ids(session, src, dst), *place, *padded(src_pitches, 2, 0), *padded(dst_pitches, 2, 0)
    session.enqueue(call, "clEnqueueCopyBufferRect", queue, args, wait_for)


def _image_copy(name: str, **converters: Callable[[Any], Any]) -> Hook:
    """These differ only in their three middle parameters, which the converters name in order."""

    def hook(
        session: Session,
        call: Invocation,
        queue: Any,
        src: Any,
        dest: Any,
        first: Any = None,
        second: Any = None,
        third: Any = None,
        wait_for: Any = None,
        **named: Any,
    ) -> None:
        given = {**dict(zip(converters, (first, second, third))), **named}
        place = [convert(given[parameter]) for parameter, convert in converters.items()]
        session.enqueue(call, name, queue, (*_ids(session, src, dest), *place), wait_for)

    return hook


def fill_buffer(
    session: Session, call: Invocation, queue: Any, mem: Any, pattern: Any, offset: int, size: int, wait_for: Any = None
) -> None:
    args = *_ids(session, mem), host_bytes(pattern).tobytes(), *sizes((offset, size))
    session.enqueue(call, "clEnqueueFillBuffer", queue, args, wait_for)


def fill_image(
    session: Session, call: Invocation, queue: Any, mem: Any, color: Any, origin: Any, region: Any, wait_for: Any = None
) -> None:
    args = *_ids(session, mem), host_bytes(color).tobytes(), values.origin(origin), values.region(region)
    session.enqueue(call, "clEnqueueFillImage", queue, args, wait_for)


def svm_memfill(
    session: Session, call: Invocation, queue: Any, dst: Any, pattern: Any, byte_count: Any = None, wait_for: Any = None
) -> None:
    pointer = session.objects.pointer(dst, session.objects.queue(queue).resources.context)
    args = pointer, host_bytes(pattern).tobytes(), size(dst.size if byte_count is None else byte_count)
    session.enqueue(call, "clEnqueueSVMMemFill", queue, args, wait_for)


def migrate(
    session: Session, call: Invocation, queue: Any, mem_objects: Any, flags: int = 0, wait_for: Any = None
) -> None:
    call.replace(1, "mem_objects", mem_objects := list(mem_objects))
    session.enqueue(call, "clEnqueueMigrateMemObjects", queue, (_ids(session, *mem_objects), size(flags)), wait_for)


def migrate_svm(
    session: Session, call: Invocation, queue: Any, svms: Any, flags: Any = None, wait_for: Any = None
) -> None:
    pointer_of = partial(session.objects.pointer, context=session.objects.queue(queue).resources.context)
    ids = [pointer[0] for pointer in map(pointer_of, svms) if pointer]
    session.enqueue(call, "clEnqueueSVMMigrateMem", queue, (ids, size(flags or 0)), wait_for)


HOOKS = {
    "_enqueue_read_buffer": _range("clEnqueueReadBuffer", "src_offset"),
    "_enqueue_write_buffer": _range("clEnqueueWriteBuffer", "dst_offset"),
    "_enqueue_read_buffer_rect": _rectangle("clEnqueueReadBufferRect"),
    "_enqueue_write_buffer_rect": _rectangle("clEnqueueWriteBufferRect"),
    "_enqueue_read_image": _pixels("clEnqueueReadImage"),
    "_enqueue_write_image": _pixels("clEnqueueWriteImage"),
    "_enqueue_svm_memcpy": svm_memcpy,
    "_enqueue_copy_buffer": copy_buffer,
    "_enqueue_copy_buffer_rect": copy_rectangle,
    "_enqueue_copy_image": _image_copy(
        "clEnqueueCopyImage", src_origin=values.origin, dest_origin=values.origin, region=values.region
    ),
    "_enqueue_copy_image_to_buffer": _image_copy(
        "clEnqueueCopyImageToBuffer", origin=values.origin, region=values.region, offset=size
    ),
    "_enqueue_copy_buffer_to_image": _image_copy(
        "clEnqueueCopyBufferToImage", offset=size, origin=values.origin, region=values.region
    ),
    "_enqueue_fill_buffer": fill_buffer,
    "enqueue_fill_image": fill_image,
    "_enqueue_svm_memfill": svm_memfill,
    "enqueue_migrate_mem_objects": migrate,
    "_enqueue_svm_migrate_mem": migrate_svm,
    "enqueue_copy_buffer_p2p_amd": uncovered,
}
