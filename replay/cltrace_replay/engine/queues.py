"""The replay's queues and events, and waiting for them."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from cltrace.capture.engine import Capture
from cltrace.capture.native import COMPLETE, EXECUTION_STATUS, Event
from cltrace.capture.objects import Command
from cltrace.capture.stations import Lane
from cltrace.opencl.constants import QueueFlag
from cltrace_replay.engine.stage import Stage

_PUMP_SECONDS = 0.02
_KEPT_EVENTS = 4096


class Queues:
    def __init__(self, stage: Stage, capture: Capture, timed: bool) -> None:
        self._stage, self._driver, self._capture = stage, stage.driver, capture
        self._profiling = QueueFlag.PROFILING_ENABLE.value * timed
        self.lanes: dict[int, Lane] = {}
        self.events: dict[int, tuple[Event, Command]] = {}  # by index
        self.unset: set[int] = set()  # user events
        self._prune_at = _KEPT_EVENTS
        self._done: dict[int, Event] = {}
        self._running = threading.Lock()  # let go only while the replay is blocked
        self._running.acquire()
        threading.Thread(target=self._pump, daemon=True).start()

    def _pump(self) -> None:
        """Commands that finish during a long wait are the sign that it is no hang."""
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

    def lane(self, identity: int) -> Lane:
        if identity not in self.lanes:
            with self._stage.making(identity) as facts:
                handle, properties = self._stage.new_queue(facts["context"], facts["properties"] | self._profiling)
                where = self._stage.context(facts["context"]), self._stage.target.handle
                self.lanes[identity] = self._capture.copier.open_lane(identity, handle, *where, properties)
        return self.lanes[identity]

    def release(self, identity: int) -> None:
        if lane := self.lanes.pop(identity, None):
            lane.released = True
            self._driver.ReleaseCommandQueue(lane.handle)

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
                if command.tails or self._driver.event_info(event, EXECUTION_STATUS) != COMPLETE
            }
            self._prune_at = max(2 * len(self.events), _KEPT_EVENTS)

    def wait_list(self, lane: Lane, indices: Sequence[int | None]) -> list[Event]:
        if not indices:
            return []
        found = [self.events[index] for index in indices if index in self.events]
        self._capture.copier.open_gates |= self.unset.intersection(indices)
        waits = [event for event, _ in found] + self._capture.tails(lane, (command for _, command in found))
        return waits or [self._over(lane.station.context)]

    def wait(self, indices: Sequence[int | None]) -> int:
        found = [self.events[index] for index in indices if index in self.events]
        events = [event for event, _ in found] or [self._over(lane.station.context) for lane in self.lanes.values()][:1]
        self._capture.unflushed = False
        status: int = self.blocked(self._driver.wait, events)
        self.settle([] if status else [command for _, command in found])
        return status

    def finish(self, lane: Lane) -> int:
        self._capture.unflushed = False
        status: int = self.blocked(self._driver.Finish, lane.handle)
        self._capture.learned()
        return status

    def flush(self, lane: Lane) -> int:
        self._capture.unflushed = False
        status: int = self.blocked(self._driver.Flush, lane.handle)
        return status

    def settle(self, commands: Sequence[Command]) -> None:
        """After a wait, the next call must not overtake these commands' snapshots."""
        self._capture.unflushed = False
        self.blocked(self._driver.wait, [tail for command in commands for tail in command.tails])
        self._capture.learned()
