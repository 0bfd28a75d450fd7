"""Notes the arrays whose elements don't lie in row order. The driver sees only their bytes."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

import numpy as np

from cltrace_recorder.agent.invocation import Invocation, without_own_frames
from cltrace_recorder.agent.process import PROCESS
from cltrace_recorder.agent.session import Session


def note_column_order(session: Session, array: Any) -> None:
    """Call it just before recording the call that takes this host array."""
    if isinstance(array, np.ndarray) and not array.flags.c_contiguous:
        session.record("notes", (session.next_index, {"column_order": True}))


def _note_view(session: Session, call: Invocation, array: Any) -> None:
    tag = getattr(array.base_data, session.objects.key, None)
    memory = tag.args[0] if tag and tag.args[1] in ("memory", "svm") else None
    if memory and not memory.has_view:
        memory.has_view = True
        strides = [int(each) // array.dtype.itemsize for each in array.strides]
        session.objects.amend(memory.id, {"view": (session.next_index, list(map(int, array.shape)), strides)})


@cache
def watch_device_arrays() -> None:
    """Hooks `pyopencl.array.Array.data`, which gives a slice's or a transpose's buffer without its strides."""
    cls = sys.modules["pyopencl.array"].Array
    original = cls.data

    def data(self: Any) -> Any:
        try:
            buffer = original.fget(self)
        except Exception as error:
            without_own_frames(error)
            raise
        session = PROCESS.session
        outside = session and not sys._getframe(1).f_globals.get("__name__", "").startswith("pyopencl")
        if session and outside and not self.flags.c_contiguous:
            session.implicitly(_note_view, self)
        return buffer

    cls.data = property(data, doc=original.__doc__)
