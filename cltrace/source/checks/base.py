"""What every check builds on: the places that are checked, and the buffer that holds settings and reports.

The buffer is made of 64-bit words: the settings, room for accesses that went astray, a record for each site, and then
the shadow memory of the checks for races.
"""

from __future__ import annotations

from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

from cltrace.source.facts import KernelFacts
from cltrace.source.filling import LOCAL_ID
from cltrace.source.rewriter import STATE, Rewriter
from cltrace.source.tree import Node, Syntax, Type, Variable

RECORD = 5  # words: the order of the report, the work-item, and three values
LOCAL_ID_BITS = 13  # of a work-item's number, below those of its group
REPORTS, FAILED, GROUP_SIZE = 0, 1, 2  # the words that the kernel writes: a count, a flag, and three ushorts
_FIRST_SETTING = 3
_SETTINGS_EACH = 6
_ALIGNMENT = 16  # words
_GROUP_SIZE = "get_local_size(0) | get_local_size(1) << 16 | (ulong)get_local_size(2) << 32"
_GROUP_ID = "(get_group_id(0) + get_num_groups(0) * (get_group_id(1) + get_num_groups(1) * get_group_id(2)))"


class Check(Enum):
    """The comments give the values in a report."""

    INDEX = auto()  # the index, the array's length
    BOUNDS = auto()  # the offset, which of the origins, that one's size
    ALIGNMENT = auto()  # the offset, which of the origins, the alignment
    ACCESS_FLAGS = auto()  # the offset, which of the origins
    RACE = auto()  # the offset, which of the origins, the other access's stamp
    RACE_WITH_READ = auto()
    BARRIER = auto()  # the condition, the other work-item
    LIKELY_BARRIER = auto()  # as BARRIER, where a later condition may keep every work-item from the barrier
    UNSET = auto()  # the offset
    UNAWAITED_COPY = auto()  # 1 if its target was used, 0 if the kernel ended
    OVERFLOW = auto()  # the operands, for this and the next three
    OPERAND_24 = auto()
    DIVISION = auto()
    CONVERSION = auto()
    IMAGE_USE = auto()  # no fault by itself: the host holds it against the image's format and the sampler
    IMAGE_BOUNDS = auto()  # the coordinates
    MADE_NAN = auto()  # the operands, for this and the next two
    MADE_INFINITY = auto()
    GIVEN_NON_FINITE = auto()


class Site(NamedTuple):
    check: Check
    node: Node
    operands: tuple[Node, ...] = ()  # whose values a report holds
    origins: tuple[Variable, ...] = ()  # the arrays or images that it may be about
    other: Node | None = None  # the condition before a barrier


class Setting(Enum):
    """A word that the host sets. Those from BEFORE on exist for each array."""

    DISTURBED = auto()  # one more than a site's number: that site yields another value where it is undefined
    ANY_FENCE = auto()  # every barrier counts as ordering all memory
    SLOT_MASK = auto()  # groups share so many slots, less one, for what is kept for each group
    VOTES = auto()  # where the conditions before barriers are kept
    VOTE_WORDS = auto()  # in each slot
    BEFORE = auto()  # bytes of an SVM allocation before the pointer
    SIZE = auto()
    READABLE = auto()  # the size, or 0 if the buffer's flags forbid it
    WRITABLE = auto()
    SHADOW = auto()
    CELLS = auto()


class Checker(Rewriter):
    word = "ulong"

    def __init__(self, kernel: KernelFacts, unshared: Collection[Variable] = (), quick: bool = False) -> None:
        super().__init__(kernel)
        self.unshared = unshared  # arrays in which each work-item of the launch keeps to its own element
        self.quick = quick  # most checks only say that one of them has failed, which needs no branch
        self.sites: list[Site] = []
        self.settings: dict[tuple[Setting, Variable | None], int] = {}
        variables = sum(node.kind is Syntax.VARIABLE for node in self.function.nodes) + len(kernel.parameters)
        self.scratch = _aligned(_FIRST_SETTING + _SETTINGS_EACH * (variables + 1))
        self.scratch_bytes = 1024
        self.records = self.scratch + self.scratch_bytes // 8
        self.fields.update(item="ulong item", failed="int failed")
        self._starts: dict[str, str] = {}
        self._named: dict[tuple[str, str, str], str] = {}

    def site(self, site: Site) -> int:
        self.sites.append(site)
        return len(self.sites) - 1

    def setting(self, setting: Setting, origin: Variable | None = None) -> str:
        """An expression for it."""
        return f"cltrace->buffer[{self.settings.setdefault((setting, origin), _FIRST_SETTING + len(self.settings))}]"

    def state(self, type: str, name: str, start: str | None = None) -> str:
        """A field of the work-item's state, and what it is set to when the kernel starts."""
        self.fields[name] = f"{type} {name}"
        if start:
            self._starts.setdefault(name, f"cltrace->{name} = {start};")
        return f"cltrace->{name}"

    def function_of(self, result: str, parameters: str, body: str) -> str:
        """A helper that takes the state and a `site` first. Equal ones are defined once."""
        name = self._named.setdefault((result, parameters, body), f"check_{len(self._named)}")
        return self.helper(result, name, ", ".join(filter(None, (STATE, "uint site", parameters))), body)

    def report(self, site: str, *values: str) -> str:
        """A statement."""
        return "cltrace->failed = 1;" if self.quick else self.full_report(site, *values)

    def full_report(self, site: str, *values: str) -> str:
        """Only a site's first is kept."""
        body = (
            f"volatile __global ulong *record = buffer + {self.record_of('site')}; "
            "if (*(volatile __global uint *)record || atomic_xchg((volatile __global uint *)record, 1u)) return; "
            f"((volatile __global uint *)record)[1] = atomic_inc((volatile __global uint *)(buffer + {REPORTS})); "
            f"record[1] = item; record[2] = a; record[3] = b; record[4] = c; buffer[{GROUP_SIZE}] = group;"
        )
        parameters = "__global ulong *buffer, uint site, ulong group, ulong item, ulong a, ulong b, ulong c"
        name = self.helper("__attribute__((noinline)) void", "report", parameters, body, inline=False)
        return (
            f"{name}(cltrace->buffer, {site}, {_GROUP_SIZE}, cltrace->item, {', '.join([*values, '0', '0', '0'][:3])});"
        )

    def record_of(self, site: str) -> str:
        return f"{self.records} + {RECORD} * ({site})"

    def is_disturbed(self, site: str) -> str:
        return "(0)" if self.quick else f"({self.setting(Setting.DISTURBED)} == {site} + 1)"

    def leaving(self) -> str:
        return f"if (cltrace->failed) cltrace_buffer[{FAILED}] = 1;" if self.quick else ""

    def entering(self) -> str:
        if self.function is not self.kernel.function:
            return ""
        item = f"cltrace->item = (ulong){_GROUP_ID} << {LOCAL_ID_BITS} | {LOCAL_ID};"
        return " ".join([item, *self._starts.values()])

    def group_slot(self) -> str:
        return f"(cltrace->item >> {LOCAL_ID_BITS} & {self.setting(Setting.SLOT_MASK)})"


def bits(type: Type, value: str) -> str:
    """A scalar as a word of a report."""
    if type.is_float:
        return f"as_ulong({value})" if type.scalar.size == 8 else f"(ulong)as_uint((float){value})"
    return f"(ulong){value}"


def _aligned(words: int) -> int:
    return words + -words % _ALIGNMENT
