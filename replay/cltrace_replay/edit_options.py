"""Turns the words of `cltrace replay`'s options into edits."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cltrace.errors import CltraceError
from cltrace.model.objects import Kernel
from cltrace.model.trace import Trace
from cltrace_replay.edits import Edits, Launches

_NAMED = re.compile(r"(\w+)=(.*)", re.DOTALL)
_LISTED = 12


def _kernels(trace: Trace, where: str) -> list[Kernel]:
    """Those of that name, or the one that the call with that index launches."""
    if re.fullmatch(r"[0-9]{1,17}", where):
        call = trace.call(int(where))
        if call.category != "launch" or not call.kernel:
            raise CltraceError(f"Call {where} is a {call.name}, not a launch. List the launches with cltrace dump.")
        return [call.kernel]
    found = [kernel for kernel in trace.kernels if kernel.name == where]
    if not found:
        names = ", ".join(list(dict.fromkeys(kernel.name for kernel in trace.kernels))[:_LISTED]) or "none"
        raise CltraceError(f"The trace has no kernel {where!r}. It has: {names}.")
    return found


def _launches(where: str) -> Launches:
    return int(where) if where.isdigit() else where


def _source(trace: Trace, word: str) -> dict[int, str]:
    named = None if Path(word).is_file() else _NAMED.fullmatch(word)
    programs = {kernel.program.id for kernel in _kernels(trace, named[1])} if named else {p.id for p in trace.programs}
    if not named and len({trace.objects.program(each).source for each in programs}) != 1:
        raise CltraceError(f"The trace has {len(programs)} programs. Name a kernel of one: --source KERNEL={word}")
    path = Path(named[2] if named else word)
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise CltraceError(f"Can't read {path}: {error.strerror}. Check the path given to --source.") from None
    if "\0" in text:
        raise CltraceError(f"{path} has zero bytes, as UTF-16 text and binaries do. Save the source as UTF-8.")
    return dict.fromkeys(programs, text)


def _scalar(kernel: Kernel, name: str, text: str) -> tuple[int, bytes]:
    names = [parameter.name for parameter in kernel.parameters]
    if name not in names:
        raise CltraceError(f"{kernel.name} has no parameter {name!r}. It has: {', '.join(names) or 'no known names'}.")
    slot = names.index(name)
    dtype = kernel.dtype(slot)
    if kernel.parameters[slot].is_pointer or dtype is None or dtype.base.kind not in "iuf":
        raise CltraceError(f"{kernel.name}.{name} is a {kernel.parameters[slot].type}. --set changes only numbers.")
    try:
        numbers: list[Any] = [float(each) if dtype.base.kind == "f" else int(each, 0) for each in text.split(",")]
        if dtype.shape == (4,) and len(numbers) == 3:
            numbers.append(0)
        return slot, np.array(numbers, dtype.base).reshape(dtype.shape).tobytes()
    except (ValueError, OverflowError):
        raise CltraceError(f"{text!r} is no {kernel.parameters[slot].type}. Give --set a value of that type.") from None


def _split(word: str, option: str, form: str) -> tuple[str, str]:
    where, equals, value = word.partition("=")
    if not equals or not where:
        raise CltraceError(f"{option} {word} can't be read. Write {option} {form}.")
    return where.strip(), value.strip()


def parse_edits(
    trace: Trace, sources: Sequence[str], options: Sequence[str], scalars: Sequence[str], local_sizes: Sequence[str]
) -> Edits:
    replaced: dict[int, str] = {}
    extra: list[str] = []
    for word in options:
        named = _NAMED.fullmatch(word)
        for kernel in _kernels(trace, named[1]) if named else ():
            replaced[kernel.program.id] = f"{kernel.build.options if kernel.build else ''} {named[2]}"  # type: ignore[index]
        extra += [] if named else [word]
    arguments: dict[Launches, dict[int, bytes]] = {}
    for word in scalars:
        target, value = _split(word, "--set", "KERNEL.ARG=VALUE")
        where, _, name = target.partition(".")
        slot, raw = _scalar(_kernels(trace, where)[0], name, value)
        arguments.setdefault(_launches(where), {})[slot] = raw
    groups: dict[Launches, tuple[int, ...] | None] = {}
    for word in local_sizes:
        where, value = _split(word, "--local-size", "KERNEL=16,16")
        _kernels(trace, where)
        if value.lower() != "none" and not re.fullmatch(r"[1-9]\d{0,8}([,x×] ?[1-9]\d{0,8}){0,2}", value):
            raise CltraceError(f"{value!r} is no group size. Write one to three numbers such as 16,16, or none.")
        groups[_launches(where)] = tuple(map(int, re.findall(r"\d+", value))) or None
    changed = {program: text for word in sources for program, text in _source(trace, word).items()}
    return Edits(changed, replaced, " ".join(extra), arguments=arguments, local_sizes=groups)
