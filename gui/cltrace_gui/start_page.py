"""What the window shows with no trace open."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QLabel, QPushButton, QWidget

from cltrace_gui.controls import STRETCH, RichLabel, button, column, holding, label, row
from cltrace_gui.jobs import Job
from cltrace_gui.models.markup import link, styled, table
from cltrace_gui.panes.banner import Notice
from cltrace_gui.panes.toolbar import Progress

_CARDS = {
    "Open a trace": "Choose a .cltrace file, or drop one on this window. Drop two to compare them.",
    "Record a program": "Run a pyopencl program as it is, and keep every call and every buffer.",
    "Try the demo": "Record a small image program, replay it on a second device, and see it go wrong.",
}


def _sized(widget: QLabel, factor: float) -> QLabel:
    font = widget.font()
    font.setPointSizeF(font.pointSizeF() * factor)
    font.setBold(True)
    widget.setFont(font)
    return widget


def _card(title: str, words: str, action: Callable[[], object]) -> QPushButton:
    card = button("", action, look="card")
    card.setAccessibleName(title)
    card.setCursor(Qt.CursorShape.PointingHandCursor)
    card.setLayout(column(_sized(label(title), 1.25), label(words, "dim", wrap=True), STRETCH, margin=16, spacing=6))
    card.setFixedSize(card.fontMetrics().height() * 16, card.fontMetrics().height() * 8)
    return card


class StartPage(QWidget):
    def __init__(
        self, job: Job, actions: Mapping[str, Callable[[], object]], open_trace: Callable[[Path], None]
    ) -> None:
        super().__init__()
        self._files: list[Path] = []
        self.notice, self.progress = Notice(), Progress(job)
        self.cards = {title: _card(title, words, actions[title]) for title, words in _CARDS.items()}
        self.recent = RichLabel(lambda place: open_trace(self._files[int(place)]))
        icon = QLabel(pixmap=QApplication.windowIcon().pixmap(72, 72))
        name = column(
            STRETCH,
            _sized(label("cltrace"), 2.4),
            label(
                "Record an OpenCL program, replay it on any device, and see the first buffer that goes wrong.", "dim"
            ),
            STRETCH,
        )
        cards = holding(row(*self.cards.values(), spacing=14))
        waiting = holding(row(self.progress))
        waiting.setFixedHeight(self.progress.sizeHint().height())
        body = holding(
            column(
                row(icon, name, STRETCH, spacing=18),
                cards,
                waiting,
                self.recent,
                spacing=20,
            )
        )
        body.setFixedWidth(body.sizeHint().width())
        self.setLayout(column(self.notice, STRETCH, row(STRETCH, body, STRETCH), STRETCH))
        job.changed.connect(lambda: cards.setEnabled(not job.busy))

    def list_recent(self, files: list[Path]) -> None:
        self._files = files
        rows = [(link(str(place), path.name), styled("dim", str(path.parent))) for place, path in enumerate(files)]
        self.recent.say(
            table(rows, ("Recent traces", ""))
            if rows
            else styled("dim", "From a terminal: cltrace record python app.py")
        )
