"""One call of the program to pyopencl, on its way through a hook."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from types import CodeType, FrameType, FunctionType
from typing import Any

from cltrace.opencl.constants import INVALID_VALUE

_NOT_RUN = object()


@lru_cache(maxsize=4096)
def _code_at(file: str, line: int) -> CodeType:
    code = (lambda function, args, kwargs: function(*args, **kwargs)).__code__
    return code.replace(co_filename=file, co_firstlineno=line)


def stands_in(frame: FrameType) -> bool:
    """Whether the frame is one that `Invocation.run` made, with the program's file and line."""
    return frame.f_code.co_varnames == ("function", "args", "kwargs")


def status_of(error: Exception) -> tuple[int, str | None]:
    """The status, and pyopencl's reason if it raised this itself, before the driver saw the call."""
    record = error.args[0] if error.args else None
    if not hasattr(record, "routine"):
        return INVALID_VALUE, f"{type(error).__name__}: {error}"
    routine, reason = record.routine(), record.what()  # type: ignore[union-attr]
    return record.code(), None if routine.startswith("cl") or not reason else f"{routine}: {reason}"  # type: ignore[union-attr]


def without_own_frames(error: BaseException) -> None:
    """Drops the recorder's frames, so that the traceback reads as it would with no recorder."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_globals.get("__name__", "").startswith("cltrace"):
        entry = entry.tb_next
    if entry and stands_in(entry.tb_frame):
        entry = entry.tb_next
    error.__traceback__ = entry


class Invocation:
    """One call of pyopencl's function. Whatever a hook does, it runs once and the program gets its outcome."""

    __slots__ = ("args", "error", "frame", "function", "kwargs", "result", "waits_at")

    def __init__(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], waits_at: int, frame: FrameType
    ) -> None:
        self.function, self.args, self.kwargs, self.waits_at, self.frame = function, args, kwargs, waits_at, frame
        self.result: Any = _NOT_RUN
        self.error: Exception | None = None

    @classmethod
    def of_destructor(cls) -> Invocation:
        """Stands for the call that pyopencl makes by itself, just after one of our finalizers."""
        frame = sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__", "").startswith("cltrace"):
            frame = frame.f_back
        return cls(lambda: None, (), {}, 0, frame)

    @property
    def ran(self) -> bool:
        return self.result is not _NOT_RUN

    def replace(self, place: int, name: str, value: Any) -> None:
        if place < len(self.args):
            self.args = (*self.args[:place], value, *self.args[place + 1 :])
        else:
            self.kwargs = {**self.kwargs, name: value}

    def run(self, in_place: bool = False) -> bool:
        """True if it succeeded. `in_place`: pyopencl's warnings must name the program's line, not this one."""
        self.result = None
        try:
            if in_place:
                code = _code_at(self.frame.f_code.co_filename, self.frame.f_lineno or 0)
                self.result = FunctionType(code, self.frame.f_globals)(self.function, self.args, self.kwargs)
            else:
                self.result = self.function(*self.args, **self.kwargs)
        except Exception as error:
            self.error = error
        return self.error is None
