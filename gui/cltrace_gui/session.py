"""One open trace, and what the user has selected in it. Every pane listens here, and to no other pane."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, Signal

from cltrace.checks import Finding, check
from cltrace.checks.diagnosis import Diagnosis
from cltrace.checks.kept import kept_diagnosis
from cltrace.compare import Comparison, Divergence
from cltrace.model.call import Call
from cltrace.model.trace import Trace
from cltrace.store.tables import Column
from cltrace_gui.models.interrupt import checkpoint
from cltrace_gui.models.navigation import Navigation, Place, best_pane, destination, opening_call, touched
from cltrace_gui.models.subject import Subject, divergence_at, judged, subject_of
from cltrace_gui.settings import Settings
from cltrace_gui.workers import Worker


def _close_all(traces: list[Trace], *_: object) -> None:
    for trace in traces:
        trace.close()


class Session(QObject):
    moved = Signal()
    subject_changed = Signal()
    cursor_moved = Signal()
    compared = Signal()
    found = Signal()
    noticed = Signal(str, str)  # a message and its tone
    pane_wanted = Signal(str)

    def __init__(self, trace: Trace, settings: Settings, parent: QObject) -> None:
        super().__init__(parent)
        self.trace, self.settings = trace, settings
        self.navigation = Navigation()
        self.comparison: Comparison | None = None
        self.findings: Sequence[Finding] | None = None  # None until the checks are done
        self.diagnosis: Diagnosis | None = None
        self.subject: Subject | None = None
        self.no_subject = "Reading…" if len(trace.calls) else "The trace has no calls."
        self.cursor: int | None = None  # a byte of the subject
        self.marks: dict[str, Column] = {  # calls' positions; the first kind shows where a call has several
            "divergence": self._positions([]),
            "error": np.flatnonzero(trace.calls.failed | ~trace.calls.returned),
            "finding": self._positions([]),
        }
        self._mode: str | None = None
        self._steered = False
        self._open = [trace]  # then the replays, oldest first
        self.destroyed.connect(partial(_close_all, self._open))  # by then, the workers that read them are cancelled
        self._loader = Worker(self, self._lose_subject)
        self._checker = Worker(self, self._give_up_checks)
        self._links = Worker(self, self.complain)

    def start(self, index: int | None) -> None:
        call = self.trace.find(index) or opening_call(self.trace)
        self.go(Place(call.index, pane=best_pane(call)) if call else Place())
        self._steered = index is not None

    def check(self) -> None:
        def work() -> tuple[Diagnosis | None, list[Finding]]:
            return kept_diagnosis(self.trace), check(self.trace, progress=checkpoint)

        self._checker.run(work, self._take_checks)

    def _take_checks(self, checked: tuple[Diagnosis | None, list[Finding]]) -> None:
        self.diagnosis, findings = checked
        self.set_findings(findings)
        if self.diagnosis:
            self.pane_wanted.emit("Findings")

    def complain(self, message: str) -> None:
        self.noticed.emit(message, "bad")

    @property
    def loading(self) -> bool:
        return self._loader.busy

    @property
    def place(self) -> Place:
        return self.navigation.place

    @property
    def call(self) -> Call | None:
        return self.trace.find(self.place.call)

    @property
    def divergence(self) -> Divergence | None:
        """The divergence at the selected call, if there is one."""
        return divergence_at(self.comparison, self.call) if self.call else None

    def go(self, place: Place, passing: bool = False) -> None:
        self._steered = True
        self.navigation.go(place, passing)
        self._arrive()

    def select(self, call: Call, passing: bool = False) -> None:
        """Selects a call. A buffer that the user picked stays in view for as long as the calls use it."""
        picked = self.place.memory
        stays = picked and (not call.accesses or any(access.memory == picked for access in call.accesses))
        self.go(Place(call.index, picked if stays else None), passing)

    def follow(self, target: str) -> None:
        self._links.run(
            partial(destination, self.trace, self.place, target), lambda place: self.go(place) if place else None
        )

    def step(self, by: int) -> None:
        self.navigation.step(by)
        self._arrive()

    def _arrive(self) -> None:
        self.moved.emit()
        self._load_subject(self.place.cursor)
        if self.place.pane:
            self.pane_wanted.emit(self.place.pane)

    def show_divergence(self, divergence: Divergence) -> None:
        self._mode = None
        pane = best_pane(divergence.call)
        self.go(Place(divergence.call.index, cursor=divergence.offset, pane=pane))

    def step_divergence(self, by: int) -> None:
        """Selects the nearest divergence in that direction, going round at the ends."""
        ordered = (self.comparison.divergences if self.comparison else [])[::by]
        here = self.place.call or 0
        if ordered:
            self.show_divergence(next((each for each in ordered if (each.call.index - here) * by > 0), ordered[0]))

    def show_finding(self, finding: Finding) -> None:
        if finding.call:
            self._mode = None
            self.go(Place(finding.call.index, finding.memory, pane=best_pane(finding.call)))

    def set_comparison(self, comparison: Comparison | None, land: bool = True) -> None:
        # Views may still be reading the last replay, so it is the one before that which is closed.
        if comparison and comparison.b not in self._open:
            _close_all(self._open[1:-1])
            self._open[1:] = [*self._open[1:][-1:], comparison.b]
        self.comparison, self._mode = comparison, None
        self.marks["divergence"] = self._positions([each.call for each in comparison.divergences] if comparison else [])
        self.compared.emit()
        if land and comparison and comparison.first:
            self.show_divergence(comparison.first)
        elif comparison and comparison.refused_edit:
            self.show_divergence(comparison.refused_edit)
        else:
            self._load_subject()

    def set_diagnosis(self, diagnosis: Diagnosis) -> None:
        self.diagnosis = diagnosis
        if diagnosis.comparison:
            self.set_comparison(diagnosis.comparison)
        self.set_findings(diagnosis.findings)
        if diagnosis.findings and diagnosis.findings[0].call != self.call:
            self.show_finding(diagnosis.findings[0])
        self.pane_wanted.emit("Findings")

    def set_findings(self, findings: Sequence[Finding]) -> None:
        self._checker.cancel()
        self.findings = findings
        self.marks["finding"] = self._positions([each.call for each in findings if each.severity != "note"])
        self.found.emit()
        top = findings[0] if findings and not self._steered else None
        if top and top.call and top.severity == "error" and (touched(top.call) or self.trace.ended.exit):
            self.show_finding(top)

    def _give_up_checks(self, message: str) -> None:
        self.noticed.emit(f"The checks could not finish. {message}", "warn")

    def _positions(self, calls: Sequence[Call | None]) -> Column:
        return np.unique(np.array([call.position for call in calls if call], np.int64))

    def mark_of(self, position: int) -> str | None:
        def has(positions: Column) -> bool:
            return bool(position in positions[positions.searchsorted(position) :][:1])

        return next((mark for mark, positions in self.marks.items() if has(positions)), None)

    def set_mode(self, mode: str) -> None:
        self._mode = mode
        self._load_subject()

    def set_format(self, typed: dict[str, str]) -> None:
        if self.subject:
            self.settings.set_format(self.subject.key, typed)
            self._load_subject()

    def set_cursor(self, offset: int) -> None:
        self.cursor = offset
        self.cursor_moved.emit()

    def _load_subject(self, cursor: int | None = None) -> None:
        if self.call:
            formats = self.settings.formats
            work = partial(
                subject_of,
                self.call,
                self.place.memory,
                self.subject,
                self.comparison,
                self._mode,
                lambda key: formats.get(key, {}),
            )
            self._loader.run(work, partial(self._take_subject, cursor))

    def _take_subject(self, cursor: int | None, subject: Subject) -> None:
        if cursor is not None or not (self.subject and self.subject.memory is subject.memory):
            self.cursor = cursor
        if self.cursor is None and subject.limit and subject.difference and subject.difference.count:
            self.cursor = subject.format.offset_of(subject.difference.first)
        self.subject = subject
        self.subject_changed.emit()
        self.cursor_moved.emit()
        if len(subject.sides) > 1 and not subject.difference:
            self._loader.run(partial(judged, subject), partial(self._take_subject, None))

    def _lose_subject(self, message: str) -> None:
        self.subject, self.cursor, self.no_subject = None, None, message
        self.subject_changed.emit()
        self.cursor_moved.emit()
