"""Each call that changed one element of a buffer."""

from __future__ import annotations

from bisect import bisect_right

import numpy as np

from cltrace.compare import Comparison
from cltrace.model.describe import value_text
from cltrace.model.snapshots import Snapshot
from cltrace.opencl.roles import Role
from cltrace.text import counted
from cltrace_gui.models.call_text import bar_text
from cltrace_gui.models.interrupt import checkpoint
from cltrace_gui.models.markup import Html, joined, link, styled, table, tag, with_links
from cltrace_gui.models.subject import Side, Subject, lacks_result

_AROUND = 100
_NOT_BY_THE_CALL = {Role.INITIAL: "never written", Role.RESUMED: "earlier, unrecorded", Role.BEFORE: "outside write"}


class Changes:
    """Finds the calls that changed an element. The last answer is cached, since stepping asks for it again."""

    def __init__(self) -> None:
        self._kept: tuple[object, list[tuple[Snapshot, bytes | None]]] = None, []

    def _key(self, subject: Subject, element: int) -> tuple[object, int, int]:
        return subject.memory, subject.format.offset_of(element), subject.format.size

    def knows(self, subject: Subject, element: int) -> bool:
        return self._kept[0] == self._key(subject, element)

    def page(self, subject: Subject, element: int, comparison: Comparison | None) -> Html:
        trace, memory, layout = subject.call.trace, subject.memory, subject.format
        if not self.knows(subject, element):
            changes = trace.history.changes(memory, layout.offset_of(element), layout.size, checkpoint)
            self._kept = self._key(subject, element), list(changes)
        found = self._kept[1]
        now = bisect_right(found, subject.call.index, key=lambda change: change[0].call) - 1
        shown = range(len(found))[max(now - _AROUND, 0) : now + _AROUND]
        counterpart = comparison.counterpart(memory) if comparison else None
        rows = []
        for place in shown:
            snapshot, data = found[place]
            call = trace.find(snapshot.call)
            value = "not recorded" if data is None else value_text(np.frombuffer(data, layout.element)[0])
            cause = _NOT_BY_THE_CALL.get(snapshot.role) or (with_links(bar_text(call), call) if call else "")
            cells = [
                link(
                    f"buffer:{snapshot.call}:{memory.id}",
                    f"before {snapshot.call}" if snapshot.role in _NOT_BY_THE_CALL else str(snapshot.call),
                ),
                cause,
                value,
            ]
            if (
                comparison
                and counterpart
                and call
                and (other := comparison.partner(call))
                and snapshot.role not in _NOT_BY_THE_CALL
            ):
                theirs = subject.value(Side("", other.trace.history.state(counterpart, other.index)), element)
                tone = "dim" if theirs == value else "bad"
                cells.append(styled("warn", "no result") if lacks_result(other) else styled(tone, theirs))
            rows.append([tag("b", cell) for cell in cells] if place == now else cells)
        cut = f", of which the {len(shown)} nearest are listed" if len(shown) < len(found) else ""
        return joined(
            [
                tag("h3", memory.name, layout.index_text(element)),
                tag("p", styled("dim", f"{counted(len(found), 'value')}{cut}. The bold one holds at this call.")),
                table(rows, ("call", "by", *(comparison.names if comparison else ("value",))), right=(0,)),
            ]
        )
