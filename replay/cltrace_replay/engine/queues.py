"""The replay's queues and events, and waiting for them."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from cltrace.capture.engine import Capture
from cltrace.capture.native import COMPLETE, EXECUTION_STATUS, Event
from cltrace.capture.objects import Command
from cltrace.capture.queues import TrackedQueue
from cltrace.opencl.constants import QueueFlag
from cltrace_replay.engine.objects import LiveObjects

_PUMP_SECONDS = 0.02
_KEPT_EVENTS = 4096


class Queues:
    def __init__(self, live: LiveObjects, capture: Capture, timed: bool) -> None:
        self._live, self._driver, self._capture = live, live.driver, capture
        self._profiling = QueueFlag.PROFILING_ENABLE.value if timed else 0
        self.queues: dict[int, TrackedQueue] = {}
        self.events: dict[int, tuple[Event, Command]] = {}  # by index
        self._prune_at = _KEPT_EVENTS
        self._done: dict[int, Event] = {}
        self._running = threading.Lock()  # let go only while the replay is blocked
        self._running.acquire()
        threading.Thread(target=self._pump, daemon=True).start()

    def _pump(self) -> None:
        """Reports the commands that finish during a long wait, so that it is not taken for a hang."""
        while True:
            time.sleep(_PUMP_SECONDS)
            with self._running:
                self._capture.poll()

    def blocked(self, action: Callable[..., Any], *args: Any) -> Any:
        self._running.release()
        try:
            return action(*args)
        finally:
            self._running.acquire()

    def queue(self, identity: int) -> TrackedQueue:
        if identity not in self.queues:
            handle, context, properties = self._live.new_queue_for(identity, self._profiling)
            device = self._live.target.handle
            self.queues[identity] = self._capture.copier.track_queue(identity, handle, context, device, properties)
        return self.queues[identity]

    def release(self, identity: int) -> None:
        if queue := self.queues.pop(identity, None):
            queue.released = True
            self._driver.ReleaseCommandQueue(queue.handle)

    def user_event(self, context: int) -> Event:
        return self._driver.event_from(self._driver.make("CreateUserEvent", context), False)

    def _over(self, context: int) -> Event:
        """Stands for an event that is long over, or was never here. Leaving it out could change a call's meaning."""
        if context not in self._done:
            self._done[context] = self.user_event(context)
            self._driver.check("SetUserEventStatus", self._done[context].int_ptr, COMPLETE)
        return self._done[context]

    def add(self, command: Command, event: Event) -> None:
        self.events[command.index] = event, command
        if len(self.events) > self._prune_at:
            self.events = {
                index: (event, command)
                for index, (event, command) in self.events.items()
                if command.snapshot_events or self._driver.event_info(event, EXECUTION_STATUS) != COMPLETE
            }
            self._prune_at = max(2 * len(self.events), _KEPT_EVENTS)

    def wait_list(self, queue: TrackedQueue, indices: Sequence[int | None]) -> list[Event]:
        if not indices:
            return []
        found = [self.events[index] for index in indices if index in self.events]
        waits = [event for event, _ in found] + self._capture.extra_waits(queue, (command for _, command in found))
        return waits or [self._over(queue.resources.context)]

    def wait(self, indices: Sequence[int | None]) -> int:
        found = [self.events[index] for index in indices if index in self.events]
        events = [event for event, _ in found] or [
            self._over(queue.resources.context) for queue in self.queues.values()
        ][:1]
        self._capture.unflushed = False
        status: int = self.blocked(self._driver.wait, events)
        self.settle([] if status else [command for _, command in found])
        return status

    def finish(self, queue: TrackedQueue) -> int:
        self._capture.unflushed = False
        status: int = self.blocked(self._driver.Finish, queue.handle)
        self._capture.after_wait()
        return status

    def flush(self, queue: TrackedQueue) -> int:
        self._capture.unflushed = False
        status: int = self.blocked(self._driver.Flush, queue.handle)
        return status

    def settle(self, commands: Sequence[Command]) -> None:
        """Collects these commands' snapshots. Call it just after a wait for them."""
        self._capture.settle(commands, self._wait_for_snapshots)

    def _wait_for_snapshots(self, events: list[Event]) -> bool:
        self.blocked(self._driver.wait, events)
        return True
