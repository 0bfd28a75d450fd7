"""One recording of one process: it numbers the calls, records them, and has their snapshots taken."""

from __future__ import annotations

import _thread
import gc
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from time import perf_counter_ns
from typing import Any

from cltrace.capture import messages
from cltrace.capture.engine import Capture, Touched
from cltrace.capture.native import Driver, Event
from cltrace.capture.objects import KNOWN, UNKNOWN, Command
from cltrace.capture.repeats import RepeatCache
from cltrace.capture.spool import FULL, CollectorGoneError, Spool
from cltrace.opencl.calls import FUNCTION_NUMBERS, FUNCTIONS, UNCOVERED
from cltrace_recorder.agent import identity
from cltrace_recorder.agent.invocation import Invocation, stands_in, status_of
from cltrace_recorder.agent.registry import Registry
from cltrace_recorder.agent.stacks import Stacks

_PUMP_SECONDS = 0.02
_PATIENCE, _SHORT_PATIENCE = 5.0, 0.2  # seconds that the end waits for the next queued command
_UNMAPS = ("clEnqueueUnmapMemObject", "clEnqueueSVMUnmap")
PASSED_ON = "_cltrace_passed_on"  # marks an error of the program's that has lost its traceback


class Session:
    def __init__(self, driver: Driver, settings: Mapping[str, Any], on_failure: Callable[[], None]) -> None:
        self.driver, self.settings, self._on_failure = driver, settings, on_failure
        self.capture = Capture(driver, Spool(settings["prefix"]))
        self.send, self.record = self.capture.send, self.capture.record
        self.live = True
        self.lock = threading.RLock()
        self.stacks = Stacks(self.record)
        self.objects = Registry(self)
        self.next_index = self.launches = 0
        self.commands: dict[int, Command] = {}  # by their events' handles
        self.repeats = RepeatCache(self.capture)
        self.open_maps: dict[int, list[Any]] = {}  # of SVM, by address
        self.epoch = perf_counter_ns()
        self.threads = threading.local()
        self._thread_count = 0
        self._collecting = self._pumping = False
        self.record("header", identity.header(settings))
        left_out = identity.left_out(settings)
        self._keeps_all = not left_out
        self.chooses_launches = bool(settings["launches"] or settings["max_size"])  # and not just kernels
        if left_out:
            self.record("gaps", (None, "not-kept", left_out))

    @property
    def keeps_all(self) -> bool:
        return self._keeps_all and not self.capture.spool.words[FULL]

    def guarded(self, hook: Callable[..., None], call: Invocation) -> None:
        """Runs a hook. Garbage collection waits, because finalizers make calls of their own."""
        with self.lock:
            collecting, outer = gc.isenabled(), self._collecting
            self._collecting, first = collecting, self.next_index
            try:
                gc.disable()
                if self.live:
                    hook(self, call, *call.args, **call.kwargs)
            except BaseException as error:
                if not self.lock._is_owned():  # type: ignore[attr-defined]
                    self.lock.acquire()  # a Ctrl-C kept `unlocked` from taking it back
                self._trouble(error, call, self.next_index > first)
            finally:
                self._collecting = outer
                if collecting:
                    gc.enable()

    def implicitly(self, hook: Callable[..., None], *args: Any) -> None:
        """Runs a hook for something that a destructor is about to do."""
        if self.live:
            call = Invocation.of_destructor()
            self.guarded(lambda session, call: hook(session, call, *args), call)

    def _trouble(self, error: BaseException, call: Invocation, began: bool) -> None:
        # A call that pyopencl can't make sense of either is no fault of the recorder.
        if call.ran or began or self.interrupts(error) or self.unlocked(call.run, True):
            self.fail(error)

    def interrupts(self, error: BaseException) -> bool:
        """Whether the error is the program's own: its signal handler may raise in the middle of a hook."""
        frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__) if not stands_in(frame))
        return not isinstance(error, Exception) or PASSED_ON in vars(error) or any(map(self.stacks.is_users, frames))

    def lose_track(self) -> None:
        """Records a gap, and has each memory object's next use take a snapshot: a command may have been missed."""
        with self.lock, suppress(CollectorGoneError):
            self.capture.awaited.clear()
            for memory in self.objects.memories.values():
                if memory.root.state == KNOWN:
                    memory.root.state = UNKNOWN
            message = "an exception such as Ctrl-C cut short this call or the next, which may not have been made"
            self.record("gaps", (self.next_index - 1 if self.next_index else None, "interrupted", message))

    def fail(self, error: BaseException) -> None:
        """Raises an error of the program's. One of the recorder's stops recording, and the program runs on."""
        if self.interrupts(error):
            self.lose_track()
            raise error
        if self.live:
            if not isinstance(error, CollectorGoneError):
                with suppress(Exception):
                    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
                    cause = f"{type(error).__name__}: {error}, in {frame.f_code.co_name}"
                    lost = f"the recorder stopped at call {self.next_index} ({cause}), so later calls are lost"
                    self.record("header", {"lost": [lost]})
            self.live = False
            self._on_failure()

    def unlocked(self, action: Callable[..., Any], *args: Any) -> Any:
        """Runs something that may block without the lock, since another thread may be the one to end the wait."""
        collecting = self._collecting
        if collecting:
            gc.enable()
        try:
            self.lock.release()
            return action(*args)
        finally:
            self.lock.acquire()
            gc.disable()
            self._collecting = collecting

    def thread(self) -> int:
        try:
            number: int = self.threads.number
        except AttributeError:
            number = self.threads.number = self._thread_count
            self._thread_count += 1
            self.record("threads", (number, threading.current_thread().name))
        return number

    def begin(self, call: Invocation, name: str, args: Sequence[Any], slots: Sequence[int] = ()) -> int:
        """Records a call before it is made, since making it may end the process."""
        thread, stack = self.thread(), self.stacks.number(call.frame)
        index = self.next_index + len(slots)
        self.next_index = index + 1
        start = perf_counter_ns() - self.epoch
        self.send((messages.CALL, index, FUNCTION_NUMBERS[name], thread, stack, start, args, slots))
        return index

    def end(self, call: Invocation, index: int, seen: Sequence[int] | None = None, at: int = 0) -> None:
        if call.error:
            self.failed(index, call.error)
        else:
            self.send((messages.RETURN, index, 0, (at or perf_counter_ns()) - self.epoch, seen))

    def failed(self, index: int, error: Exception) -> None:
        if self.interrupts(error):
            raise error
        status, refusal = status_of(error)
        if refusal:
            self.record("notes", (index, {"refused": refusal}))
        self.send((messages.RETURN, index, status, perf_counter_ns() - self.epoch, None))

    def returned(self, index: int, status: int = 0) -> None:
        self.send((messages.RETURN, index, status, perf_counter_ns() - self.epoch, ()))

    def make(self, call: Invocation, name: str, *args: Any) -> dict[str, Any] | None:
        """Records a call that is no command. If it succeeds, returns the first facts of what it made."""
        index = self.begin(call, name, args)
        if not call.ran:
            self.unlocked(call.run, True)
        self.end(call, index)
        return None if call.error else {"index": index, **dict(zip(FUNCTIONS[name].params, args))}

    def note(self, call: Invocation, name: str, *args: Any, implicit: bool = False) -> int:
        """Records a call that pyopencl makes by itself, and that can't be seen to fail."""
        index = self.begin(call, name, args)
        self.returned(index)
        if implicit:
            self.record("notes", (index, {"implicit": True}))
        return index

    def uncovered(self, call: Invocation, name: str, why: str) -> None:
        self.record("gaps", (self.next_index, "uncovered-call", why))
        self.make(call, UNCOVERED, name)

    def awaited(self, events: Sequence[Event]) -> tuple[list[Command | None], list[int | None]]:
        commands = [self.commands.get(event.int_ptr) for event in events]
        return commands, [command.index if command else None for command in commands]

    def touched(self, name: str, args: Sequence[Any]) -> Touched:
        function, memories = FUNCTIONS[name], self.objects.memories
        accesses = function.accesses(dict(zip(function.params, args)), lambda memory: memories[memory].extent)
        return [(memories[access.memory], access) for access in accesses]

    def enqueue(
        self,
        call: Invocation,
        name: str,
        queue: Any,
        args: Sequence[Any],
        wait_for: Sequence[Event] | None,
        blocks: bool = False,
        first: Callable[[int], None] | None = None,
        launch: tuple[Touched, bool, Sequence[int]] | None = None,
    ) -> Command | None:
        """Makes and records a command. `args` lie between its queue and its wait list; `first` gets its index."""
        capture, tracked = self.capture, self.objects.queue(queue)
        extra: list[Event] = []
        indices: Sequence[int | None] = ()
        if wait_for:
            commands, indices = self.awaited(wait_for)
            extra = capture.extra_waits(tracked, commands)
        waits, args = [*(wait_for or ()), *extra], (tracked.id, *args, indices)
        touched, keep, slots = launch or (self.touched(name, args), self.keeps_all, ())
        command, returned = Command(self.begin(call, name, args, slots), tracked.id), 0

        def make(earlier: list[Event]) -> Event | None:
            nonlocal returned
            if first:
                first(command.index)
            if (extra or earlier) and call.waits_at:
                call.replace(call.waits_at, "wait_for", waits + earlier)
            succeeded = self.unlocked(call.run, True) if blocks else call.run(tracked.warns)
            returned = perf_counter_ns()
            event = self._own_event(call.result) if succeeded else None
            if event is not None:
                self.commands[event.int_ptr] = command
            return event

        seen = capture.run(command, tracked, touched, waits, make, blocks=blocks, unmaps=name in _UNMAPS, keep=keep)
        self.end(call, command.index, seen, returned)
        if call.error:
            return None
        if blocks:
            # Another thread may have queued work behind a user event, ahead of this command's snapshots.
            self.settle([] if capture.copier.awaited_user_events else [command])
        if not self._pumping:
            self._pumping = True
            _thread.start_new_thread(self._pump, ())
        return command

    def _own_event(self, result: Any) -> Event:
        """An event that the recorder may hold. A NannyEvent waits when it is dropped, so it must stay the program's."""
        if type(result) is self.driver.binding.Event:
            return result
        event = result[1] if type(result) is tuple else result
        self.capture.unflushed = True
        return event and self.driver.event_from(event.int_ptr, True)

    def settle(self, commands: Sequence[Command | None]) -> None:
        """Waits for these commands' snapshots. Call it just after the program's own wait for them."""
        self.capture.settle(commands, self._wait_unlocked)

    def _wait_unlocked(self, events: list[Event]) -> bool:
        if events:
            self.unlocked(self.driver.wait, events)
        return self.live

    def _pump(self) -> None:
        """Reports what finishes while the program is busy or blocked, so that a hang or a kill loses little."""
        while self.live:
            time.sleep(_PUMP_SECONDS)
            if self.capture.copier.queues:
                self.implicitly(lambda session, call: session.capture.poll())

    def close(self, exiting: bool, error: BaseException | None) -> None:
        error = getattr(sys, "last_value", None) if exiting else error

        def finish(session: Session, call: Invocation) -> None:
            stuck = self.capture.copier.awaited_user_events or isinstance(error, KeyboardInterrupt)
            finished = self.capture.drain(_SHORT_PATIENCE if stuck else _PATIENCE)
            self.capture.after_wait()
            text = error and "".join(traceback.format_exception(type(error), error, error.__traceback__))
            self.send((messages.END, {"traceback": text, "abrupt": not finished, "exiting": exiting}))
            self.capture.spool.await_collector()
            self.live = False
            if exiting or not finished:
                self._on_failure()
            else:
                self.objects.forget_all()
                self.capture.close()

        self.implicitly(finish)
