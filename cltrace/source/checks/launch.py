"""Fills a checked kernel's buffer for one launch, and reads its reports afterwards."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cltrace.source.accesses import space_of
from cltrace.source.checks.arithmetic import ArithmeticChecker
from cltrace.source.checks.barriers import BarrierChecker
from cltrace.source.checks.base import FAILED, GROUP_SIZE, LOCAL_ID_BITS, RECORD, Checker, Setting, Site
from cltrace.source.checks.copies import CopyChecker
from cltrace.source.checks.images import ImageChecker
from cltrace.source.checks.races import RaceChecker
from cltrace.source.checks.unset import UnsetChecker
from cltrace.source.tree import Space, Type, Variable

Item = tuple[int, int, int]  # a global id


class KernelChecker(BarrierChecker, UnsetChecker, RaceChecker, CopyChecker, ImageChecker, ArithmeticChecker):
    """Every check but those of FloatChecker, which cost as much again and are seldom needed."""


class Extent(NamedTuple):
    """What a pointer argument may reach."""

    size: int = 0
    before: int = 0  # of those bytes, how many lie before the pointer
    readable: bool = True
    writable: bool = True


class Launch(NamedTuple):
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    offset: tuple[int, ...] | None
    extents: Mapping[int, Extent]  # by slot
    slots: int  # how many groups may run at once; a power of two
    room: int  # bytes for shadow memory


class Fault(NamedTuple):
    site: Site
    number: int  # of the site
    item: Item
    words: tuple[int, int, int]

    def signed(self, place: int) -> int:
        return (self.words[place] ^ 1 << 63) - (1 << 63)

    def value(self, place: int, type: Type) -> Any:
        if not type.is_float:
            return self.words[place] if type.scalar.name == "ulong" else self.signed(place)
        word = np.uint64(self.words[place])
        return word.view(np.float64) if type.scalar.size == 8 else word.astype(np.uint32).view(np.float32)


class Buffer:
    """The added argument of `checker`, whose source has been made."""

    def __init__(self, checker: Checker, launch: Launch) -> None:
        self.checker, self._launch = checker, launch
        self.reported = 8 * (checker.records + RECORD * len(checker.sites))  # bytes, from the start
        self.partly_shadowed: list[Variable] = []  # races are looked for only in the start of these
        self._group_size = [1, 1, 1]
        groups = math.prod(launch.global_size) // max(math.prod(launch.local_size or ()), 1)
        slots = min(launch.slots, 1 << max(groups - 1, 0).bit_length())
        votes = 2 * checker.votes if isinstance(checker, BarrierChecker) else 0
        end = self.reported // 8
        self._values: dict[tuple[Setting, Variable | None], int] = {
            (Setting.VOTES, None): end,
            (Setting.VOTE_WORDS, None): votes,
        }
        for parameter in checker.kernel.parameters:
            extent = launch.extents.get(parameter.slot or 0, Extent())
            self._values[Setting.BEFORE, parameter], self._values[Setting.SIZE, parameter] = extent.before, extent.size
            self._values[Setting.READABLE, parameter] = extent.size if extent.readable else 0
            self._values[Setting.WRITABLE, parameter] = extent.size if extent.writable else 0
        shadowed = checker.shadowed if isinstance(checker, RaceChecker) else {}
        cells = {
            each: self._values.get((Setting.SIZE, each), each.type.size) // size for each, size in shadowed.items()
        }
        each_group = 16 * sum(count for each, count in cells.items() if space_of(each) is Space.LOCAL)
        while slots > 1 and slots * each_group > launch.room // 2:
            slots //= 2
        self._values[Setting.SLOT_MASK, None] = slots - 1
        end += slots * votes
        share = launch.room // 32 // max(sum(space_of(each) is Space.GLOBAL for each in cells), 1)
        for origin, count in cells.items():
            is_local = space_of(origin) is Space.LOCAL
            if count > share and not is_local:
                self.partly_shadowed.append(origin)
                count = share
            self._values[Setting.SHADOW, origin], self._values[Setting.CELLS, origin] = end, count
            end += 2 * count * (slots if is_local else 1)
        self.size = 8 * end

    def start(self, changes: Mapping[Setting, int] | None = None) -> NDArray[np.uint8]:
        """Its first bytes. The rest are zero."""
        values = dict(self._values)
        values.update(((setting, None), value) for setting, value in (changes or {}).items())
        words = np.zeros(self.checker.scratch, np.uint64)
        for key, place in self.checker.settings.items():
            words[place] = values.get(key, 0)
        return words.view(np.uint8)

    def has_failed(self, data: NDArray[np.uint8]) -> bool:
        """Whether a quick check has."""
        return bool(data[: self.reported].view(np.uint64)[FAILED])

    def faults(self, data: NDArray[np.uint8]) -> list[Fault]:
        """In the order of their reports."""
        words, sites = data[: self.reported].view(np.uint64), self.checker.sites
        self._group_size = [max(int(words[GROUP_SIZE]) >> 16 * axis & 0xFFFF, 1) for axis in range(3)]
        records = words[self.checker.records :].reshape(-1, RECORD)
        numbers = np.flatnonzero(records[:, 0])
        found = sorted(zip(records[numbers].tolist(), numbers.tolist(), strict=True))
        return [Fault(sites[number], number, self.item(item), (a, b, c)) for (_, item, a, b, c), number in found]

    def item(self, number: int) -> Item:
        """The global id of the work-item with this number, in the launch that was last read."""
        group, inside = divmod(number, 1 << LOCAL_ID_BITS)
        sizes, offsets = (*self._launch.global_size, 1, 1), (*(self._launch.offset or ()), 0, 0, 0)
        ids = []
        for size, side, offset in zip(sizes, self._group_size, offsets, strict=False):
            group, which = divmod(group, max(-(-size // side), 1))
            inside, place = divmod(inside, side)
            ids.append(offset + which * side + place)
        return ids[0], ids[1], ids[2]
