"""What lasts for the whole process: the driver, the running session, and what the program must not notice."""

from __future__ import annotations

import _thread
import ctypes
import os
import sys
from collections.abc import Mapping
from typing import Any

from cltrace.capture.native import Driver
from cltrace.capture.spool import CollectorGoneError
from cltrace_recorder.agent import workers
from cltrace_recorder.agent.session import Session


class Process:
    def __init__(self) -> None:
        self.driver: Any = None
        self.settings: Mapping[str, Any] | None = None  # while calls are to be recorded
        self.session: Session | None = None
        self.secretly_timed: dict[int, bool] = {}  # by queue: whether only the recorder asked for profiling
        self.build_options: dict[int, str] = {}  # by program: the options as the program gave them
        self._starting = _thread.allocate_lock()

    def bind(self, binding: Any) -> None:
        self.driver = Driver(binding)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forked)

    def begin(self) -> Session | None:
        """Starts the session at the first call, so that a process which makes none leaves no trace."""
        with self._starting:
            if self.settings and not self.session:
                try:
                    self.session = Session(self.driver, self.settings, self._ended)
                    if self.settings["children"] and workers.is_worker():
                        self.session.record("header", {"worker": True})
                        workers.before_exit(lambda: self.stop(True, None))
                except CollectorGoneError:
                    self.settings = None
                except OSError as error:
                    self.settings = None
                    print(f"cltrace: The program runs on without being recorded: {error}", file=sys.stderr)
            return self.session

    def _ended(self) -> None:
        """Drops the session but never frees it, since the driver may still write into its memory."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.session))
        self.settings = self.session = None

    def stop(self, exiting: bool, error: BaseException | None) -> None:
        if self.session:
            self.session.close(exiting, error)
        self.settings = self.session = None

    def _forked(self) -> None:
        settings, self._starting = self.settings, _thread.allocate_lock()
        if self.session:
            self.session.live = False
            self._ended()
        self.settings = settings if settings and settings["children"] else None


PROCESS = Process()
