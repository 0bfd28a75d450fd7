"""Waits, markers, user events, and the other ways in which a program learns that a command is over."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

from cltrace.capture.native import COMPLETE, EXECUTION_STATUS, RUNNING, Event
from cltrace.capture.objects import Command
from cltrace.capture.spool import PAUSE
from cltrace_recorder.agent.hooks.setup import answering
from cltrace_recorder.agent.hooks.values import size
from cltrace_recorder.agent.invocation import Invocation
from cltrace_recorder.agent.process import PROCESS
from cltrace_recorder.agent.registry import Finalizer
from cltrace_recorder.agent.session import Session

_EVENT_QUEUE, _PROFILING_NOT_AVAILABLE = 0x11D0, -7


def _wait(session: Session, call: Invocation, events: Sequence[Event]) -> None:
    commands, indices = session.awaited(events)
    session.capture.unflushed = False
    if session.make(call, "clWaitForEvents", indices):
        session.settle(commands)


def wait(session: Session, call: Invocation, event: Event) -> None:
    _wait(session, call, [event])


def wait_for_events(session: Session, call: Invocation, events: Any) -> None:
    call.replace(0, "events", events := list(events))
    _wait(session, call, events)


def wait_when_dropped(session: Session, nanny: Any, command: Command) -> Event:
    """pyopencl waits for a transfer when its event is dropped. Returns an event that doesn't."""
    event = session.driver.event_from(nanny.int_ptr, True)
    if isinstance(nanny, session.driver.binding.NannyEvent):
        vars(nanny)[session.objects.key] = Finalizer(session, _dropped, command, event)
    return event


def _dropped(session: Session, call: Invocation, command: Command, event: Event) -> None:
    if session.capture.unflushed or not command.over:
        index = session.begin(call, "clWaitForEvents", ([command.index],))
        session.record("notes", (index, {"implicit": True}))
        session.capture.unflushed = False
        status = session.unlocked(session.driver.wait, [event])
        session.returned(index, status)
        session.settle([command])


def flush(session: Session, call: Invocation, queue: Any) -> None:
    session.capture.unflushed = False
    session.make(call, "clFlush", session.objects.queue(queue).id)


def finish(session: Session, call: Invocation, queue: Any) -> None:
    session.capture.unflushed = False
    if session.make(call, "clFinish", session.objects.queue(queue).id):
        session.settle(())


def _order(name: str) -> Callable[..., None]:
    def hook(session: Session, call: Invocation, queue: Any, wait_for: Any = None) -> None:
        session.enqueue(call, name, queue, (), wait_for)

    return hook


def user_event(session: Session, call: Invocation, self: Any, context: Any) -> None:
    made = session.make(call, "clCreateUserEvent", session.objects.context(context).id)
    if made:
        session.commands[self.int_ptr] = Command(made["index"], 0)
        session.capture.unset_user_events.add(made["index"])


def set_status(session: Session, call: Invocation, event: Event, status: int) -> None:
    (index,) = session.awaited([event])[1]
    if not -(1 << 31) <= status < 1 << 31:
        raise OverflowError(status)
    if session.make(call, "clSetUserEventStatus", index, int(status)) and index is not None:
        session.capture.set_user_event(index)


def _is_settled(session: Session, command: Command) -> bool:
    return all(map(session.driver.is_over, list(command.snapshot_events)))


def _told(session: Session, call: Invocation, command: Command) -> None:
    if not command.over:
        command.over = True
        session.note(call, "clGetEventInfo", command.index)
        session.capture.after_wait()


def set_callback(session: Session, call: Invocation, event: Event, status: int, callback: Any) -> None:
    (command,), (index,) = session.awaited([event])

    def once_settled(reached: int) -> Any:
        while session.live and command and not _is_settled(session, command):
            time.sleep(PAUSE)
        session.implicitly(_told, command)
        return callback(reached)

    if command and status == COMPLETE:
        call.replace(2, "callback", once_settled)
    session.make(call, "clSetEventCallback", index, size(status))


def _event_info(answer: Any, event: Event, question: int) -> Any:
    """A command counts as running until its snapshots are made, or the program's next step could overtake them."""
    session = PROCESS.session
    if question == EXECUTION_STATUS and answer == COMPLETE and session:
        command = session.commands.get(event.int_ptr)
        if command and not command.over:
            if not _is_settled(session, command):
                return RUNNING
            session.implicitly(_told, command)
    return answer


def _profiling_info(answer: Any, event: Event, question: int) -> Any:
    driver = PROCESS.driver
    if PROCESS.secretly_timed.get(driver.number("Event", event.int_ptr, _EVENT_QUEUE)):
        record = driver.binding._ErrorRecord("clGetEventProfilingInfo", _PROFILING_NOT_AVAILABLE, "")
        raise driver.binding.RuntimeError(record)
    return answer


HOOKS = {
    "Event.wait": wait,
    "wait_for_events": wait_for_events,
    "CommandQueue.flush": flush,
    "CommandQueue.finish": finish,
    "_enqueue_marker": _order("clEnqueueMarkerWithWaitList"),
    "_enqueue_marker_with_wait_list": _order("clEnqueueMarkerWithWaitList"),
    "_enqueue_barrier": _order("clEnqueueBarrierWithWaitList"),
    "_enqueue_barrier_with_wait_list": _order("clEnqueueBarrierWithWaitList"),
    "_enqueue_wait_for_events": _order("clEnqueueBarrierWithWaitList"),
    "UserEvent.__init__": user_event,
    "UserEvent.set_status": set_status,
    "Event.set_callback": set_callback,
    "Event.get_info": answering(_event_info),
    "Event.get_profiling_info": answering(_profiling_info),
}
