"""The strips above the panes: a notice, and the verdict with its controls."""

from __future__ import annotations

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QCheckBox, QFrame, QWidget

from cltrace.compare import Tolerance
from cltrace.errors import CltraceError
from cltrace.text import printable
from cltrace_gui.controls import STRETCH, Line, RichLabel, button, column, field, holding, label, restyle, row
from cltrace_gui.jobs import Jobs
from cltrace_gui.models.headline import headline
from cltrace_gui.session import Session

_LONGEST_NOTICE = 600
_GOOD_NEWS_MS = 8000
_EMPTY = "With all three empty, each element's rounding is measured"
_TOLERANCES = {
    "rtol": ("× |value|  +", f"As a share of each value. {_EMPTY}, and 1e-4 for float32 otherwise"),
    "rms": (
        "× typical size  +",
        f"As a share of the buffer's typical size. {_EMPTY}, and 1e-3 for float32 otherwise",
    ),
    "atol": ("", "An absolute tolerance"),
}


class Notice(QFrame):
    """One message. A problem stays until the user closes it."""

    def __init__(self) -> None:
        super().__init__()
        self.text = label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.text.setMinimumWidth(100)
        layout = row(self.text, button("×", self.hide, "Close this notice", "glyph"))
        layout.setContentsMargins(10, 3, 6, 3)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self._timer = QTimer(self, singleShot=True, interval=_GOOD_NEWS_MS)
        self._timer.timeout.connect(self.hide)
        self.hide()

    def say(self, message: str, tone: str = "bad") -> None:
        self.text.setText(printable(message[:_LONGEST_NOTICE]))
        restyle(self, "tone", tone)
        self.setVisible(bool(message))
        self._timer.start() if tone == "good" else self._timer.stop()


class ToleranceBar(QWidget):
    """The fields that compare the same two traces under another tolerance. Nothing is replayed."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self.exact = QCheckBox("Exact")
        self.problem = Line("bad")
        self.fields = {
            name: field("0" if name == "atol" else "measured", 9, tip) for name, (_, tip) in _TOLERANCES.items()
        }
        terms = [widget for name, (words, _) in _TOLERANCES.items() for widget in (self.fields[name], label(words))]
        self.setLayout(row(label("Floats agree if they differ by at most"), *terms, self.exact, self.problem))
        self.exact.toggled.connect(self._apply)
        for entry in self.fields.values():
            entry.editingFinished.connect(self._apply)

    def _apply(self) -> None:
        exact = self.exact.isChecked()
        for entry in self.fields.values():
            entry.setEnabled(not exact)
        try:
            given = {
                name: float(entry.text()) for name, entry in self.fields.items() if entry.text().strip() and not exact
            }
            tolerance = Tolerance(exact, given.get("rtol"), given.get("atol", 0), given.get("rms"))
        except (ValueError, CltraceError):
            self.problem.say("Write a number, zero or more, such as 1e-3.")
            return
        self.problem.say("")
        if tolerance != self._jobs.tolerance:
            self._jobs.set_tolerance(tolerance)


class Banner(QFrame):
    def __init__(self, session: Session, jobs: Jobs) -> None:
        super().__init__()
        self._session = session
        self.text, self.counter = RichLabel(session.follow), label()
        self.previous = button("◂", lambda: session.step_divergence(-1), "Previous divergence (Shift+F8)", "glyph")
        self.next = button("▸", lambda: session.step_divergence(1), "Next divergence (F8)", "glyph")
        self.tolerance = ToleranceBar(jobs)
        self.adjust = button("Tolerance", None, "Change what counts as a difference, without replaying")
        self.adjust.setCheckable(True)
        self.adjust.toggled.connect(self.tolerance.setVisible)
        self._stepper = holding(row(self.previous, self.counter, self.next))
        top = row(self.text, column(row(self._stepper, self.adjust), STRETCH, spacing=0), spacing=16)
        top.setStretch(0, 1)
        layout = column(top, self.tolerance)
        layout.setContentsMargins(12, 6, 8, 6)
        self.setLayout(layout)
        self.tolerance.hide()
        jobs.changed.connect(lambda: self.tolerance.setEnabled(not jobs.busy or jobs.judging))
        for signal in session.compared, session.found:
            signal.connect(self._show)
        session.moved.connect(lambda: self._show() if session.comparison else None)
        self._show()

    def _show(self) -> None:
        session, comparison, selected = self._session, self._session.comparison, self._session.divergence
        tone, text = headline(session.trace, comparison, selected, session.findings)
        self.text.say(text)
        if tone != self.property("tone"):
            restyle(self, "tone", tone)
        divergences = comparison.divergences if comparison else []
        place = next((str(at + 1) for at, each in enumerate(divergences) if each is selected), "–")
        self.counter.setText(f"{place} of {len(divergences):,}")
        self._stepper.setVisible(bool(divergences))
        self.adjust.setVisible(comparison is not None)
        if not comparison:
            self.adjust.setChecked(False)
