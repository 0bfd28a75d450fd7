"""Python drops what a finalizer raises. A Ctrl-C that lands in one of ours must still reach the program."""

from __future__ import annotations

import ctypes
import sys
import threading
from functools import partial
from typing import Any

from cltrace_recorder.agent.process import PROCESS
from cltrace_recorder.agent.registry import Finalizer
from cltrace_recorder.agent.session import PASSED_ON


def _raising_when_dropped(error: BaseException) -> object:
    """An object whose destructor makes the next Python code in this thread raise the error."""
    # The destructor must run no Python code itself, and the call that it makes takes only a class.
    carrier = type("Carrier", (type(error),), {"__new__": lambda *_: error.with_traceback(None)})
    where = ctypes.c_ulong(threading.get_ident())
    throw = partial(ctypes.pythonapi.PyThreadState_SetAsyncExc, where, ctypes.py_object(carrier))
    return type("Thrower", (), {"__del__": staticmethod(throw)})()


def pass_on_from_finalizers() -> None:
    """Installs an unraisable hook for that. A `try` in the finalizer would miss a signal at its entry."""
    previous = sys.unraisablehook

    def hook(dropped: Any) -> object:
        session, where, error = PROCESS.session, dropped.exc_traceback, dropped.exc_value
        if session and where and where.tb_frame.f_code is Finalizer.__del__.__code__ and session.interrupts(error):
            session.lose_track()
            vars(error)[PASSED_ON] = True
            return _raising_when_dropped(error)
        return previous(dropped)

    sys.unraisablehook = hook
