"""The numpy arrays behind a launch's arguments."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from cltrace.analysis.maps import map_of
from cltrace.analysis.touches import uses_after, uses_before
from cltrace.analysis.usage import usage
from cltrace.model.call import Argument, Call
from cltrace.model.objects import HostArray, Memory


class Link(Enum):
    """How the memory and the array are connected."""

    MADE_FOR = auto()
    FILLED_FROM = auto()
    FETCHED_INTO = auto()


class LinkedArray(NamedTuple):
    array: HostArray
    link: Link
    call: Call | None  # the transfer, or what made the memory


def host_arrays(first: Call, last: Call, argument: Argument, memory: Memory) -> Iterator[LinkedArray]:
    """What the host put there just before these launches, and what it took out just after.

    A transfer of more or less than the argument may be of an arena that holds several types.
    """
    used = usage(first, argument)
    before = next(uses_before(memory, first), None)
    if before and before.category == "unmap":
        before = map_of(before)
    after = next(uses_after(memory, last), None)
    for call, wanted, link in (before, used.reads, Link.FILLED_FROM), (after, used.writes, Link.FETCHED_INTO):
        if call and wanted and call.host_array and (call is before or not any(each.writes for each in call.accesses)):
            whole = any(each.memory == memory.id and not each.box.offset for each in call.accesses)
            if whole and (call.category != "read" or call is after):
                yield LinkedArray(call.host_array, link, call)
    if before is None and memory.host_array and (used.reads or memory.backs_an_array):
        yield LinkedArray(memory.host_array, Link.MADE_FOR, first.trace.find(memory.created))
