"""Python stacks, each numbered and sent once."""

from __future__ import annotations

import linecache
import os
import sys
from collections.abc import Callable
from itertools import count
from types import CodeType, FrameType
from typing import Any

_MAX_FRAMES, _CONTEXT, _MAX_LINE = 100, 3, 300
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_GENERATED = ("<frozen", "<pyopencl", "<generated", "<string>", "<@")


def _library_roots() -> tuple[str, ...]:
    """The folders that hold libraries. pyopencl's own stands for those that were installed with `--target`."""
    roots = {os.path.dirname(os.__file__)}
    for name in "pyopencl", "numpy", "cltrace", "cltrace_recorder":
        package = os.path.dirname(getattr(sys.modules.get(name), "__file__", None) or os.__file__)
        beside_others = name == "pyopencl" and os.path.dirname(package) not in (sys.path[0], os.getcwd())
        roots.add(os.path.dirname(package) if beside_others else package)
    return tuple(root + os.sep for root in roots)


def places(found: list[Any], frame: FrameType | None) -> list[Any]:
    """Appends each frame's code and instruction, which together identify the stack."""
    while frame:
        found += id(frame.f_code), frame.f_lasti
        frame = frame.f_back
    return found


class Stacks:
    def __init__(self, record: Callable[[str, Any], None]) -> None:
        self._record = record
        self._numbers: dict[tuple[int, ...], int] = {}
        self._frames: dict[tuple[int, int], tuple[CodeType, Any]] = {}  # holding a code keeps its id its own
        self._unused = count(1)
        self._libraries = _library_roots()

    def is_users(self, frame: FrameType) -> bool:
        file = frame.f_code.co_filename
        if file.startswith("<"):
            return frame.f_globals.get("__name__") == "__main__" or not file.startswith(_GENERATED)
        return not file.startswith(self._libraries) and _PACKAGE_FOLDERS.isdisjoint(file.split(os.sep))

    def number(self, innermost: FrameType) -> int:
        key = tuple(places([], innermost))
        number = self._numbers.get(key)
        if number is None:
            number = next(self._unused)
            self._record("stacks", (number, self._described(innermost)))
            self._numbers[key] = number  # last, in case a Ctrl-C comes first
        return number

    def _described(self, frame: FrameType | None) -> list[Any]:
        described = []
        while frame:
            key = id(frame.f_code), frame.f_lasti
            if key not in self._frames:
                self._frames[key] = frame.f_code, self._describe(frame)
            if not frame.f_globals.get("__name__", "").startswith("cltrace_recorder"):
                described.append(self._frames[key][1])
            frame = frame.f_back
        return described[:_MAX_FRAMES]

    def _describe(self, frame: FrameType) -> Any:
        file, line, user = frame.f_code.co_filename, frame.f_lineno or 0, self.is_users(frame)
        context = _CONTEXT if user else 0
        first = max(line - context, 1)
        lines = linecache.getlines(file, frame.f_globals)[first - 1 : line + context]
        return file, line, frame.f_code.co_name, user, first, [each.rstrip()[:_MAX_LINE] for each in lines]
