"""Names for stretches of a program and for its buffers. With no recording, they do nothing."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def _session() -> Any:
    process = getattr(sys.modules.get("cltrace_recorder.agent.process"), "PROCESS", None)
    return process and process.session


@contextmanager
def region(name: str) -> Iterator[None]:
    """Marks the calls made inside the block, or by the decorated function, on the timeline."""
    began_in = _session()
    first = began_in.next_index if began_in else 0
    try:
        yield
    finally:
        if session := _session():
            span = first if session is began_in else 0, session.next_index
            session.implicitly(lambda session, call: session.record("regions", (str(name), *span)))


def label(memory: Any, name: str) -> None:
    """Names a buffer, image, SVM pointer or `pyopencl.array.Array` in the trace."""
    target = getattr(memory, "base_data", memory)
    if target is not None and not hasattr(target, "svm_ptr") and not hasattr(target, "get_host_array"):
        raise TypeError(f"Only OpenCL memory can have a label, not {type(memory).__name__}.")

    def add(session: Any, call: Any) -> None:
        objects = session.objects
        found = objects.svm_at(target.svm_ptr) if hasattr(target, "svm_ptr") else objects.memory(target)
        if found:
            objects.amend(found.id, {"label": str(name)})

    process = getattr(sys.modules.get("cltrace_recorder.agent.process"), "PROCESS", None)
    if target is not None and process and (session := process.begin()):
        session.implicitly(add)
