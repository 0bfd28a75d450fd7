"""Signs in a trace that a command's result may depend on timing."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from cltrace.compare.elements import Difference, fields_of, judge, unequal
from cltrace.compare.sources import differ, state_of
from cltrace.compare.tolerance import Tolerance
from cltrace.model.call import Call
from cltrace.model.history import State
from cltrace.model.objects import Kernel, Memory
from cltrace.model.source_types import plain
from cltrace.opencl.calls import Access
from cltrace.opencl.roles import Role

_NEIGHBOURS = 128
_LONGEST_SORT = 64 << 20
_ATOMIC = re.compile(r"atom(ic)?_(add|sub|inc|dec|xchg|cmpxchg|min|max|and|or|xor|fetch_|exchange|compare_)")
# A whole statement, so its result is dropped. Programs give their own atomics, for floats, such names too.
_ACCUMULATION = re.compile(
    r"([;{})]|\belse\s)\s*(?i:atom(?:ic)?_?(?:fetch_)?(?:add|sub|inc|dec|min|max|and|or|xor))\w*"
    r"\s*\((?:\s*\([\w\s]{1,80}\*\s*\))?[\s&(]*(\w+)"
)
_ACCUMULATES = "accumulates_into_"
_CAST = re.compile(r"(?:[^\w\s]|return)\s*\([\w ]+\)$")
_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(.*)$", re.MULTILINE)
_TOKEN = re.compile(r"\w+\s*\(|[{};]")


def racer(call: Call) -> Call | None:
    """A command that changed this one's memory, with nothing to order it against this one or its inputs' writers."""
    trace = call.trace
    if trace.order.serial:
        return None
    for access in call.accesses:
        memory = trace.objects.memory(access.memory)
        state = trace.history.state(memory, call.index, "before", access.box.offset, access.box.span)
        writers = {
            piece.snapshot.call for piece in state.pieces if piece.snapshot and piece.snapshot.role == Role.AFTER
        }
        for subject in call, *filter(None, map(trace.find, sorted(writers)[-_NEIGHBOURS:])):
            for other in _unordered(subject, memory):
                if any(_overlap(call, each, access) and _changed(other, each) for each in other.accesses):
                    return other
    return None


def _unordered(call: Call, memory: Memory) -> Iterator[Call]:
    trace, uses = call.trace, call.trace.history.uses(memory)
    middle = int(uses.calls.searchsorted(call.index))
    near = slice(max(middle - _NEIGHBOURS, 0), middle + _NEIGHBOURS)
    for other in map(trace.find, np.unique(uses.calls[near][uses.writes[near]]).tolist()):
        if other and other.function.is_command and not trace.order.ordered(call, other):
            yield other


def _overlap(call: Call, one: Access, other: Access) -> bool:
    ours, theirs = (call.trace.objects.extent(each.memory) for each in (one, other))
    gap = theirs.origin + other.box.offset - ours.origin - one.box.offset
    return ours.root == theirs.root and -other.box.span < gap < one.box.span


def _changed(call: Call, access: Access) -> bool:
    if call.category != "launch":
        return access.writes
    uses = [each.parameter for each in call.arguments if each.memory and each.memory.id == access.memory]
    if all(each and (each.const or each.address == "constant" or each.access == "read_only") for each in uses):
        return False
    before = call.trace.history.state(call.trace.objects.memory(access.memory), call.index, "before")
    afters = (each for each in call.snapshots(Role.AFTER) if each.slot == access.slot)
    return any(not each.known or differ(before, state_of(each)) for each in afters)


def uses_atomics(kernel: Kernel) -> bool:
    return any(_ATOMIC.match(each) or each.startswith(_ACCUMULATES) for each in _called_by(kernel))


def order_may_show(kernel: Kernel, slot: int) -> bool:
    """Whether atomics can decide where values land in this argument. In a histogram's bins they can't."""
    called = _called_by(kernel)
    return _ACCUMULATES + kernel.parameter_name(slot) not in called and any(map(_ATOMIC.match, called))


def _called_by(kernel: Kernel) -> set[str]:
    texts = [each.source or "" for each in (kernel.program, *kernel.program.inputs)]
    return _reached("\n".join([*(kernel.build.includes.values() if kernel.build else ()), *texts]), kernel.name)


def _mark_accumulation(found: re.Match[str]) -> str:
    """`atomic_inc(&bins[i]);` becomes a call that names its target. After a cast, its result is in use."""
    before = found.string[max(found.start() - 60, 0) : found.start() + 1]
    return found[0] if _CAST.search(before) else f"{found[1]} {_ACCUMULATES}{found[2]}("


@lru_cache(maxsize=16)
def _reached(source: str, name: str) -> set[str]:
    """Follows the functions and macros that the kernel calls. A kernel that a macro defines may use any."""
    text = plain(source)
    callees: dict[str, set[str]] = {}
    for macro, body in _MACRO.findall(text):
        callees.setdefault(macro, set()).update(re.findall(r"\w+", body))
    depth = 0
    heads: set[str] = set()
    for token in _TOKEN.findall(_ACCUMULATION.sub(_mark_accumulation, _MACRO.sub("", text))):
        depth = max(depth + (token == "{") - (token == "}"), 0)
        word = token[:-1].strip()
        if word and depth:
            for head in heads:
                callees.setdefault(head, set()).add(word)
        elif word and not word.startswith(("__attribute", "reqd_")):
            heads.add(word)
        elif not word and not depth:
            heads = set()
    reached, new = set(), {name} if name in callees else set(re.findall(r"\w+", text))
    while new:
        reached |= new
        new = {callee for each in new for callee in callees.get(each, ())} - reached
    return reached


def is_permutation(difference: Difference, a: State, b: State, tolerance: Tolerance) -> bool:
    """Whether the elements that differ hold the same values in another order."""
    unit = difference.dtype.itemsize
    start, stop = difference.first * unit, (difference.last + 1) * unit
    if stop - start > _LONGEST_SORT:
        return False
    sides = a.read(start, stop), b.read(start, stop)
    places = unequal(*sides, unit)
    for each in fields_of(difference.dtype):
        ours, theirs = (np.sort(each.of(side, unit)[places], axis=0) for side in sides)
        if judge(ours, theirs, each.dtype, tolerance).count:
            return False
    return True
