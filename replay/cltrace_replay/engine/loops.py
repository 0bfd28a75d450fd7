"""Replays the launches of an inner loop the short way: see `cltrace.capture.repeats`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from ctypes import byref, c_size_t, c_void_p
from typing import Any

import numpy as np

from cltrace.capture import messages
from cltrace.capture.engine import Capture
from cltrace.capture.repeats import RepeatCache
from cltrace.model.calls import Calls
from cltrace.model.trace import Trace
from cltrace.opencl.calls import LAUNCH
from cltrace_replay.engine.objects import LiveKernel, LiveObjects, work_sizes
from cltrace_replay.engine.queues import Queues


def _runs(calls: Calls, special: Iterable[int]) -> dict[int, int]:
    """The position of each plain launch, by that of the first of the settings that were recorded with it."""
    plain = calls.returned & (calls.status == 0) & ~np.isin(calls.indices, list(special))
    leads_on = (calls.mask("clSetKernelArg") & plain)[:-1] & (np.diff(calls.indices) == 1)
    for column in calls.kernel, calls.thread, calls.stack:
        leads_on &= column[:-1] == column[1:]
    firsts = np.flatnonzero(np.append(True, ~leads_on))
    lasts = np.append(firsts[1:], len(calls)) - 1
    launches = (calls.mask(LAUNCH) & plain)[lasts] if len(calls) else firsts[:0]
    return dict(zip(firsts[launches].tolist(), lasts[launches].tolist(), strict=True))


class Loops:
    """`special` has the indices of launches that need more than the short way does."""

    def __init__(
        self,
        trace: Trace,
        live: LiveObjects,
        queues: Queues,
        capture: Capture,
        special: Iterable[int],
        now: Callable[[], int],
    ) -> None:
        self._trace, self._calls, self._live, self._queues = trace, trace.calls, live, queues
        self._driver, self._send, self._now = live.driver, capture.send, now
        self.launch_after = _runs(trace.calls, special)
        self._repeats = RepeatCache(capture)
        self._prepared: dict[int, tuple[LiveKernel, list[int], tuple[Any, ...]]] = {}  # by the repeat's number
        self._launch, self._set = map(live.driver.untyped, ("EnqueueNDRangeKernel", "SetKernelArg"))
        self._event = c_void_p()

    def _key(self, first: int, last: int) -> tuple[Any, Any]:
        """What the launch shares with its repeats, and its kernel's arguments.

        These are not checked yet. But they are run only if equal, scalars' bytes apart, to some that were.
        """
        calls = self._calls
        try:
            *settings, (*shared, values, waits) = calls.unchecked_args(first, last + 1)
            slots = tuple([slot for kernel, slot, value in settings if kernel == shared[1] and value == values[slot]])
            objects = tuple([len(each) if type(each) is bytes else (each,) for each in values])
        except (LookupError, TypeError, ValueError):
            return None, None
        if waits or len(slots) < len(settings):
            return None, None
        return (calls.thread.item(last), calls.stack.item(last), tuple(shared), slots, objects), values

    def learn(self, first: int, last: int) -> None:
        """Remembers calls that have just succeeded the long way, so that their repeats can take the short one."""
        launch, live = self._calls[last], self._live
        key, values = self._key(first, last)
        kernel = live.kernel(launch.args["kernel"])
        if key and (*key[2], values, ()) == tuple(launch.args.values()) and not kernel.takes_a_handle_as_bytes(values):
            queue = self._queues.queue(launch.args["command_queue"])
            touched = [(live.memory(access.memory), access) for access in launch.accesses]
            self._repeats.learn(key, queue, touched, True, *key[:3], values, key[3])
            if key in self._repeats:
                given = c_void_p(queue.handle), c_void_p(kernel.handle), *work_sizes(launch.args)
                scalars = [slot for slot, each in enumerate(values) if type(each) is bytes]
                self._prepared[self._repeats[key].number] = kernel, scalars, (*given, 0, None, byref(self._event))

    def forget(self) -> None:
        """Forgets all that was learned. Call it once a queue or a kernel is released."""
        self._repeats.clear()

    def repeat(self, first: int, last: int) -> bool:
        """Makes these calls the short way. False if they must take the long one."""
        key, values = self._key(first, last)
        try:
            repeat = self._repeats[key]
        except (KeyError, TypeError):
            return False
        kernel, scalars, arguments = self._prepared[repeat.number]
        if not repeat.still_applies():
            return False
        for slot in scalars:
            if self._set(arguments[1], slot, c_size_t(len(values[slot])), values[slot]):
                return False
            kernel.values[slot] = values[slot], None
        self._live.set_arguments(kernel, values)
        index = self._calls.indices.item(last)
        self._send((messages.REPEAT, repeat.number, index, self._now(), values))
        if status := self._launch(*arguments):
            self._send((messages.RETURN, index, status, self._now(), None))
        else:
            event = self._driver.event_from(self._event.value, False)
            self._queues.add(repeat.launched(index, event, self._now()), event)
        return True
