"""Which calls the table lists. Each test works on whole columns, and looks at each distinct value once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cltrace.model.call import Call
from cltrace.model.objects import Object
from cltrace.model.trace import Trace
from cltrace.store.tables import Column
from cltrace_gui.models.interrupt import checkpoint

Mask = NDArray[np.bool_]
SHOWN = {
    "all": "All calls",
    "commands": "Commands",
    "launch": "Launches",
    "error": "Errors",
    "divergence": "Divergent",
    "finding": "With findings",
}


class Filter(NamedTuple):
    text: str = ""
    show: str = "all"  # a key of SHOWN
    kernel: str | None = None
    buffer: str | None = None


def _by_name(objects: Iterable[Object]) -> dict[str, list[int]]:
    named = defaultdict(list)
    for each in objects:
        named[each.name].append(each.id)
    return dict(named)


class Search:
    def __init__(self, trace: Trace) -> None:
        self._trace, self._calls = trace, trace.calls

    @cached_property
    def kernels(self) -> dict[str, list[int]]:
        return _by_name(self._trace.kernels)

    @cached_property
    def buffers(self) -> dict[str, list[int]]:
        return _by_name(self._trace.buffers)

    def positions(self, wanted: Filter, marks: Mapping[str, Column]) -> Column:
        """The positions of the calls that pass the filter. A call must match every word of its text."""
        calls, mask = self._calls, np.ones(len(self._calls), np.bool_)
        if wanted.show == "commands":
            mask = calls.mask(*(function.name for function in calls.functions if function.is_command))
        elif wanted.show == "launch":
            mask = calls.mask("launch")
        elif wanted.show != "all":
            mask = self._only(marks[wanted.show])
        if wanted.kernel is not None:
            mask &= np.isin(calls.kernel, self.kernels[wanted.kernel])
        if wanted.buffer is not None:
            mask &= self._using(self.buffers[wanted.buffer])
        for word in wanted.text.lower().split():
            checkpoint()
            mask &= self._mentioning(word)
        return np.flatnonzero(mask)

    def _only(self, positions: Column) -> Mask:
        mask = np.zeros(len(self._calls) + 1, np.bool_)  # the last takes -1, a call that is not there
        mask[positions] = True
        return mask[:-1]

    def _using(self, ids: list[int]) -> Mask:
        uses, objects = self._trace.records.tables["uses"], self._trace.objects
        ends = [index for each in ids for index in (objects[each].created, objects[each].released) if index is not None]
        indices = np.append(uses["index"][np.isin(uses["memory"], ids)], np.array(ends, np.int64))
        return self._only(self._calls.positions(indices))

    def _where(self, values: Column, test: Callable[[Call], bool]) -> Mask:
        distinct, first = np.unique(values, return_index=True)
        return np.isin(values, distinct[[test(self._calls[position]) for position in first.tolist()]])

    def _mentioning(self, word: str) -> Mask:
        def named(objects: dict[str, list[int]]) -> list[int]:
            return [each for name, ids in objects.items() if word in name.lower() for each in ids]

        calls = self._calls
        mask = calls.mask(*(function.name for function in calls.functions if word in function.name.lower()))
        mask |= np.isin(calls.kernel, named(self.kernels)) | self._using(named(self.buffers))
        mask |= self._where(calls.status, lambda call: bool(call.status) and word in str(call.status_name).lower())
        mask |= self._where(calls.stack, lambda call: word in site_text(call).lower())
        if word.isdecimal() and len(word) < 18:
            mask |= calls.indices == int(word)
        return mask


def site_text(call: Call) -> str:
    """`app.py:30`, without the folders."""
    return str(call.site or "").replace("\\", "/").rpartition("/")[2]
