"""What differs between two separate recordings, besides their data."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

from cltrace.compare.align import Alignment
from cltrace.compare.headline import call_words
from cltrace.compare.results import Change, ChangeKind
from cltrace.model.call import Call
from cltrace.model.describe import describe, describe_argument
from cltrace.model.objects import Build
from cltrace.model.shapes import DEVICE_PROPERTIES
from cltrace.model.trace import Trace
from cltrace.store.tables import Column
from cltrace.text import counted

_OBJECT_KINDS = ("queue", "memory", "sampler")
_IGNORED_KINDS = (
    "context",
    "program",
    "kernel",
    "device",
    "devices",
    "programs",
    "memories",
    "event",
    "events",
    "array",
    "written",
    "blobs",
    "values",
)
_PROGRAM_FACTS = ("command", "python", "pyopencl", "numpy", "system")
_CACHE_BUSTER = re.compile(r"\n\n__constant int pyopencl_defeat_cache_\w+ = 0;")  # new in every run
_INCLUDE_FOLDER = re.compile(r"""(?<!\S)-I\s*("[^"]*"|\S+)""")
_NAMED_CALLS = 4
_LONGEST_DIFF = 20_000  # lines of source


def changes(a: Trace, b: Trace, alignment: Alignment) -> list[Change]:
    unpaired = np.ones(len(b.calls), np.bool_)
    unpaired[alignment.partners[alignment.partners >= 0]] = False
    return [
        *_runs(ChangeKind.REMOVED, a, np.flatnonzero(alignment.partners < 0)),
        *_runs(ChangeKind.ADDED, b, np.flatnonzero(unpaired)),
        *_in_calls(a, b, alignment),
        *_in_program(a, b),
        *_in_devices(a, b),
    ]


def _runs(kind: ChangeKind, trace: Trace, positions: Column) -> Iterator[Change]:
    """Each stretch of calls that only one trace has."""
    minor = trace.calls.mask("release", "argument", "query")
    positions = positions[~minor[positions]]
    ranks = np.cumsum(~minor)[positions]
    for run in np.split(positions, np.flatnonzero(np.diff(ranks) > 1) + 1) if len(positions) else ():
        calls = [trace.calls[at] for at in run[:_NAMED_CALLS].tolist()]
        words = [call_words(each) for each in calls]
        if len(run) > len(calls):
            words.append(f"and {len(run) - len(calls):,} more")
        name, sides = ("A", (calls[0], None)) if kind is ChangeKind.REMOVED else ("B", (None, calls[0]))
        yield Change(kind, f"only in {name}: {'; '.join(words)}", *sides)


def _in_calls(a: Trace, b: Trace, alignment: Alignment) -> Iterator[Change]:
    """A change that repeats, such as one argument of one kernel, is listed once."""
    ours = np.flatnonzero((alignment.partners >= 0) & ~a.calls.mask("argument", "wait", "query"))
    theirs = alignment.partners[ours]
    left, right = (
        np.unique(each, return_inverse=True)[1] for each in (a.calls.signatures[ours], b.calls.signatures[theirs])
    )
    _, first, repeats = np.unique(left * len(ours) + right, return_index=True, return_counts=True)
    found: dict[tuple[Any, ...], Change] = {}
    counts: Counter[tuple[Any, ...]] = Counter()
    for place, times in sorted(zip(first.tolist(), repeats.tolist(), strict=True)):
        call, other = a.calls[ours.item(place)], b.calls[theirs.item(place)]
        for name, change in between(call, other, alignment.ids):
            key = (call.index, name) if change.detail else (call.name, call.kernel and call.kernel.name, name)
            found.setdefault(key, change)
            counts[key] += times
    for key, change in found.items():
        more = f" (and in {counted(counts[key] - 1, 'more call')})" if counts[key] > 1 else ""
        yield change._replace(message=f"{call_words(change.call) if change.call else ''}: {change.message}{more}")


def between(call: Call, other: Call, ids: Mapping[int, int]) -> Iterator[tuple[str, Change]]:
    """The differences in two paired calls, each with the name of what differs."""

    def change(kind: ChangeKind, name: str, ours: str, theirs: str) -> tuple[str, Change]:
        alters_kernel = call.category in ("launch", "build") and name != "command_queue"
        return name, Change(kind, f"{name} is {ours} in A, {theirs} in B", call, other, "", alters_kernel)

    for name, kind in zip(call.function.params, call.function.kinds, strict=True):
        if kind in _IGNORED_KINDS or name in ("source", "platform") or name not in other.args:
            continue
        if name == "options":
            one, two = (repr(_options(each.args[name])) for each in (call, other))
            if one != two:
                yield change(ChangeKind.OPTIONS, "the option string", one, two)
        elif _translated(kind, call.args[name], ids) != other.args[name]:
            one, two = (next(each.text for each in describe(side) if each.name == name) for side in (call, other))
            yield change(ChangeKind.ARGUMENT, name, one, two)
    if call.category == "launch":
        for first, second in zip(call.arguments, other.arguments, strict=False):
            if _translated("value", first.raw, ids) != second.raw:
                texts = describe_argument(call, first).text, describe_argument(other, second).text
                yield change(ChangeKind.ARGUMENT, first.name, *texts)
    ours, theirs = _sources(call), _sources(other)
    for name in dict.fromkeys(chain(ours, theirs)):
        if ours.get(name) != theirs.get(name):
            lines = (each.get(name, "").splitlines()[:_LONGEST_DIFF] for each in (ours, theirs))
            detail = "\n".join(difflib.unified_diff(next(lines), next(lines), "A", "B", n=1, lineterm=""))
            yield name, Change(ChangeKind.SOURCE, f"{name} differs", call, other, detail, alters_kernel=True)


def _translated(kind: str, value: Any, ids: Mapping[int, int]) -> Any:
    """An argument of the first trace, with the second's ids."""
    if kind in _OBJECT_KINDS and value:
        return ids.get(value, -1)
    if kind == "pointer" and value:
        return ids.get(value[0]), value[1]
    if kind == "value" and type(value) is tuple and value[0] not in ("local", "unknown"):
        return value[0], ids.get(value[1]), *value[2:]
    return value


def _options(options: str) -> str:
    """Without include folders, which differ between machines. The included text is compared instead."""
    return " ".join(_INCLUDE_FOLDER.sub("", options).split())


def _sources(call: Call) -> dict[str, str]:
    made = map(call.trace.objects.__getitem__, call.made) if call.category == "build" else ()
    return next((sources_of(each) for each in made if isinstance(each, Build)), {})


def sources_of(build: Build) -> dict[str, str]:
    """Its source and its included files, by names that are the same on every machine."""
    includes = {path.replace("\\", "/").rpartition("/")[2]: text for path, text in build.includes.items()}
    return {"the source": _CACHE_BUSTER.sub("", build.program.source or ""), **includes}


def _differing(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> list[str]:
    return [key for key in dict.fromkeys(chain(ours, theirs)) if ours.get(key) != theirs.get(key)]


def _in_program(a: Trace, b: Trace) -> Iterator[Change]:
    def facts(trace: Trace) -> dict[str, Any]:
        program, ended = trace.header.get("program", {}), trace.header.get("ended", {})
        return {
            **{key: program.get(key) for key in _PROGRAM_FACTS},
            "command": " ".join(program.get("command", ())),
            **dict(program.get("environment", ())),
            "the exit status": ended.get("signal") or ended.get("exit"),
        }

    ours, theirs = facts(a), facts(b)
    for key in _differing(ours, theirs):
        one, two = ("not set" if each.get(key) is None else repr(each[key]) for each in (ours, theirs))
        yield Change(ChangeKind.PROGRAM, f"{key} is {one} in A, {two} in B")


def _in_devices(a: Trace, b: Trace) -> Iterator[Change]:
    for one, two in zip(a.devices, b.devices, strict=False):
        ours, theirs = one.properties, two.properties
        lines = [
            f"{key}: {ours.get(key)} | {theirs.get(key)}"
            for key in sorted(_differing(ours, theirs), key=lambda key: key not in DEVICE_PROPERTIES)
            if "extensions" not in key and "with_version" not in key
        ]
        for name, only in ("A", one.extensions - two.extensions), ("B", two.extensions - one.extensions):
            if only:
                lines.append(f"extensions only in {name}: {' '.join(sorted(only))}")
        if lines:
            yield Change(
                ChangeKind.DEVICE,
                f"the devices differ in {counted(len(lines), 'property', 'properties')}",
                detail="\n".join(lines),
            )
