"""Slow work runs on threads, and its result comes back on the UI thread.

PySide builds each class and enum when it is first named, and crashes if two threads are at that at once. So work
imports nothing that uses Qt, and names nothing of Qt's for the first time.
"""

from __future__ import annotations

import gc
import sys
import time
import traceback
from collections.abc import Callable
from functools import cache, partial
from threading import Event, Thread
from typing import Any, TypeVar

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt, QTimer, Signal, Slot

from cltrace.errors import CltraceError
from cltrace_gui.models.interrupt import stop_signal

Result = TypeVar("Result")
_COLLECT_EVERY_MS = 500
_running: set[Thread] = set()


class _Courier(QObject):
    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @Slot(object)
    def _deliver(self, action: Callable[[], None]) -> None:
        action()


_courier = cache(_Courier)


def _collect_garbage() -> None:
    counts = zip(gc.get_count(), gc.get_threshold(), strict=True)
    if due := [age for age, (count, limit) in enumerate(counts) if count > limit]:
        gc.collect(due[-1])


def share_interpreter(window: QObject) -> None:
    """Sets Python up for workers beside widgets, for as long as the window lives."""
    interval = sys.getswitchinterval()

    def restore() -> None:
        gc.enable()
        sys.setswitchinterval(interval)

    # A widget that the collector frees on a worker takes the process down, so only the UI thread collects.
    gc.disable()
    timer = QTimer(window, interval=_COLLECT_EVERY_MS)
    timer.timeout.connect(_collect_garbage)
    timer.start()
    # Painting gives up the interpreter's lock often, and each time waits this long to get it back from a worker.
    sys.setswitchinterval(0.0001)
    window.destroyed.connect(restore)


def explained(error: BaseException) -> str:
    """One line for the user. A fault of the app's own also goes to standard error, for a bug report."""
    if isinstance(error, CltraceError):
        return str(error)
    if isinstance(error, MemoryError):
        return "This needs more memory than is free. Close other programs, or cut the trace with cltrace trim."
    traceback.print_exception(error)
    return f"cltrace itself failed here ({type(error).__name__}: {error}). Please report it."


def idle() -> bool:
    return not _running


def settle(seconds: float, more_to_come: Callable[[], bool] = bool) -> bool:
    """Handles events until no work is left, or the time is over. For screenshots and for closing."""
    deadline, quiet = time.monotonic() + seconds, 0
    while quiet < 3 and time.monotonic() < deadline:
        QCoreApplication.processEvents()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        quiet = quiet + 1 if idle() and not more_to_come() else 0
        time.sleep(0.002)
    return idle()


class Worker:
    """Does one thing at a time for its owner. Of the requests that wait, only the latest counts."""

    def __init__(self, owner: QObject, failed: Callable[[str], None]) -> None:
        self._courier = _courier()
        self._failed = failed
        self._thread: Thread | None = None
        self._next: tuple[Callable[[], Any], Callable[[Any], None]] | None = None
        self._stop = Event()
        owner.destroyed.connect(lambda: self.cancel())

    @property
    def busy(self) -> bool:
        return self._next is not None or (self._thread is not None and not self._stop.is_set())

    def run(self, work: Callable[[], Result], done: Callable[[Result], None]) -> None:
        self._stop.set()
        self._next = work, done
        self._start_next()

    def cancel(self) -> None:
        self._stop.set()
        self._next = None

    def _start_next(self) -> None:
        if self._next and not self._thread:
            self._stop = Event()
            self._thread = Thread(target=self._work, args=(*self._next, self._stop), daemon=True)
            self._next = None
            _running.add(self._thread)
            self._thread.start()

    def _work(self, work: Callable[[], Any], done: Callable[[Any], None], stop: Event) -> None:
        stop_signal.set(stop)
        try:
            outcome = partial(done, work())
        except Exception as error:
            outcome = partial(self._fail, error)
        self._courier.posted.emit(partial(self._finish, outcome, stop))

    def _fail(self, error: Exception) -> None:
        self._failed(explained(error))

    def _finish(self, outcome: Callable[[], None], stop: Event) -> None:
        _running.discard(self._thread)
        self._thread = None
        self._start_next()
        if not stop.is_set():
            outcome()
