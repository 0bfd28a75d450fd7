"""Kernel launches."""

from __future__ import annotations

import gc
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from itertools import zip_longest
from time import perf_counter_ns
from types import FrameType
from typing import Any

from cltrace.capture import messages
from cltrace.capture.engine import HostSide, memory_at
from cltrace.capture.repeats import RepeatedLaunch
from cltrace.capture.spool import FULL
from cltrace.opencl.calls import LAUNCH, launch_accesses
from cltrace.opencl.roles import Role
from cltrace_recorder.agent.hooks.arguments import record_settings
from cltrace_recorder.agent.hooks.values import sizes
from cltrace_recorder.agent.invocation import Invocation, without_own_frames
from cltrace_recorder.agent.patching import Raw, hooked
from cltrace_recorder.agent.process import PROCESS
from cltrace_recorder.agent.records import UNKNOWN_VALUE, Kernel
from cltrace_recorder.agent.session import Session
from cltrace_recorder.agent.stacks import places

_DEFAULTS = *[None] * 6, False, False


def _is_memory(value: Any) -> bool:
    return type(value) is tuple and value[0] in ("memory", "svm")


def _find_memory(session: Session, kernel: Kernel) -> None:
    """Finds the memory among a kernel's arguments. It does not keep them alive, so some may be gone."""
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


def _snapshot_lent(session: Session, kernel: Kernel, index: int) -> None:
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
    record, grid = session.objects.kernel(kernel), sizes(global_work_size)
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
    key = None if call.kwargs else _find(session, tuple(call.args), call.frame)[0]
    keep, slots, record.unrecorded = _is_chosen(session, record), record.unrecorded, []
    session.launches += 1
    first = partial(_snapshot_lent, session, record) if keep and record.lent else None
    args = record.id, offset, grid, group, record.values
    command = session.enqueue(call, LAUNCH, queue, args, wait_for, False, first, (record.touched, keep, slots))
    if command and key and record.all_live:
        tracked, where = session.objects.queue(queue), (session.thread(), session.stacks.number(call.frame))
        session.repeats.learn(
            key, tracked, record.touched, keep, *where, (tracked.id, *args[:-1]), record.values, slots
        )


def _find(session: Session, args: tuple[Any, ...], frame: FrameType) -> tuple[Any, RepeatedLaunch | None]:
    """The launch's key in the cache of repeats, and its entry there. An unusual launch has no key."""
    tag = session.objects.key
    try:
        queue, kernel, grid, group, offset, wait_for, g_times_l, _ = args + _DEFAULTS[len(args) :]
        record, tracked = kernel.__dict__[tag].args[0], queue.__dict__[tag].args[0]
        if wait_for or tracked.warns:
            return None, None
        if record.objects is None:
            record.objects = tuple([each if type(each) is tuple else None for each in record.values])
        same = [record, record.objects, tracked, grid, group, offset, g_times_l, session.threads.number]
        key = tuple(places(same + record.unrecorded, frame))
        return key, session.repeats.get(key)
    except (AttributeError, KeyError, TypeError, ValueError):  # such as sizes in a list
        return None, None


def _repeat(session: Session, repeat: RepeatedLaunch, record: Kernel, original: Any, args: Sequence[Any]) -> Any:
    """The fast path through `guarded`, `launch` and `enqueue`. Returns pyopencl's event, or its error."""
    outcome = None
    with session.lock:
        collecting = gc.isenabled()
        try:
            gc.disable()
            if (
                session.live
                and repeat.still_applies()
                and not (session.chooses_launches and repeat.keep != _is_chosen(session, record))
            ):
                index, record.unrecorded = session.next_index + len(record.unrecorded), []
                session.next_index, session.launches = index + 1, session.launches + 1
                session.send((messages.REPEAT, repeat.number, index, perf_counter_ns() - session.epoch, record.values))
                try:
                    outcome = original(*args)
                except Exception as error:
                    outcome = error
                    session.failed(index, error)
                else:
                    returned = perf_counter_ns() - session.epoch
                    session.commands[outcome.int_ptr] = repeat.launched(index, outcome, returned)
        except BaseException as error:
            session.fail(error)
        finally:
            if collecting:
                gc.enable()
    return outcome


def _wrap(original: Any) -> Any:
    general = hooked(original, launch, depth=2)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            session = PROCESS.session
            outcome = None
            if session and not kwargs and (found := _find(session, args, sys._getframe(1)))[1]:
                outcome = _repeat(session, found[1], found[0][0], original, args)
            if isinstance(outcome, Exception):
                raise outcome
            return outcome or general(*args, **kwargs)
        except BaseException as error:
            outcome = None  # no cycle may keep the program's objects alive
            without_own_frames(error)
            raise

    return wrapper


HOOKS = {"enqueue_nd_range_kernel": Raw(_wrap)}
