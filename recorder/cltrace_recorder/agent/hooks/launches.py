"""Kernel launches."""

from __future__ import annotations

from fnmatch import fnmatchcase
from functools import partial
from itertools import zip_longest
from typing import Any

from cltrace.capture.engine import HostSide, memory_at
from cltrace.capture.spool import FULL
from cltrace.opencl.calls import LAUNCH, launch_accesses
from cltrace.opencl.roles import Role
from cltrace_recorder.agent.hooks.arguments import record_settings
from cltrace_recorder.agent.hooks.values import sizes
from cltrace_recorder.agent.invocation import Invocation
from cltrace_recorder.agent.records import UNKNOWN_VALUE, Kernel
from cltrace_recorder.agent.session import Session


def _is_memory(value: Any) -> bool:
    return type(value) is tuple and value[0] in ("memory", "svm")


def _find_memory(session: Session, kernel: Kernel) -> None:
    """A kernel does not keep its arguments alive, and one that is gone must not be read."""
    memories = session.objects.memories
    live = [each if _is_memory(each) and each[1] in memories else None for each in kernel.values]
    accesses = launch_accesses(live, lambda memory: memories[memory].extent)
    kernel.touched = [(memories[access.memory], access) for access in accesses]
    kernel.lent = [each for each in kernel.touched if each[0].address and each[0].root.kind == "buffer"]
    kernel.all_live = len(accesses) == len({each[1] for each in kernel.values if _is_memory(each)})
    kernel.touched_as_of = session.objects.releases
    if kernel.adopted and UNKNOWN_VALUE in kernel.values:
        kernel.adopted = False
        message = f"arguments of {kernel.name} were set before the recording, and can't be queried"
        session.record("gaps", (session.next_index + len(kernel.unrecorded), "unknown-arguments", message))


def _is_chosen(session: Session, kernel: Kernel) -> bool:
    settings = session.settings
    if kernel.chosen is None:
        globs = settings["kernels"] or ["*"]
        kernel.chosen = settings["snapshots"] == "all" and any(fnmatchcase(kernel.name, glob) for glob in globs)
    if not kernel.chosen or session.capture.spool.words[FULL]:
        return False
    return not settings["launches"] or bool(settings["launches"][0] <= session.launches < settings["launches"][1])


def _picture_lent(session: Session, kernel: Kernel, index: int) -> None:
    for memory, access in kernel.lent:
        side = HostSide.plain(memory_at(memory.address, memory.size))
        session.capture.host(index, Role.LENT, memory.id, 0, side, access.slot)


def launch(
    session: Session,
    call: Invocation,
    queue: Any,
    kernel: Any,
    global_work_size: Any,
    local_work_size: Any,
    global_work_offset: Any = None,
    wait_for: Any = None,
    g_times_l: bool = False,
    allow_empty_ndrange: bool = False,
) -> None:
    record, lane = session.objects.record_of(kernel, "kernel"), session.objects.record_of(queue, "queue")
    keep, key, slots = _is_chosen(session, record), None, record.unrecorded
    if not wait_for:
        if record.objects is None:
            record.objects = tuple([each if type(each) is tuple else None for each in record.values])
        where = session.thread(), session.stacks.number(call.frame)
        given = global_work_size, local_work_size, global_work_offset, g_times_l
        key = record, record.objects, lane, given, keep, where, *slots
        try:
            repeat = session.repeats.get(key)
        except TypeError:  # sizes in a list or an array
            key = repeat = None
        if repeat and repeat.holds():
            record.unrecorded = []
            session.launches += 1
            return session.repeat(call, repeat, record.values, len(slots))
    grid = sizes(global_work_size)
    group = None if local_work_size is None else sizes(local_work_size)
    offset = None if global_work_offset is None else sizes(global_work_offset)
    if g_times_l and group:
        grid, group = map(
            tuple, zip(*((groups * each, each) for groups, each in zip_longest(grid, group, fillvalue=1)))
        )
        offset = offset and tuple(groups * each for groups, each in zip(offset, group))
    if allow_empty_ndrange and 0 in grid:
        record_settings(session, call, record)
        session.enqueue(call, "clEnqueueMarkerWithWaitList", queue, (), wait_for)
        return
    if record.touched_as_of != session.objects.releases:
        _find_memory(session, record)
    record.unrecorded = []
    session.launches += 1
    first = partial(_picture_lent, session, record) if keep and record.lent else None
    args = record.id, offset, grid, group, record.values
    command = session.enqueue(call, LAUNCH, queue, args, wait_for, False, first, (record.touched, keep, slots))
    if command and key and record.all_live:
        session.repeats.learn(key, lane, record.touched, keep, *where, (lane.id, *args[:-1]), record.values, slots)


HOOKS = {"enqueue_nd_range_kernel": launch}
