"""What the four views of a buffer have in common."""

from __future__ import annotations

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from cltrace_gui.models.subject import Subject
from cltrace_gui.session import Session
from cltrace_gui.workers import Worker


class View(QWidget):
    hovered = Signal(object)  # the byte under the pointer, or None
    failed = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.subject: Subject | None = None
        self._workers: list[Worker] = []

    def worker(self) -> Worker:
        self._workers.append(Worker(self, self.failed.emit))
        return self._workers[-1]

    @property
    def busy(self) -> bool:
        return any(worker.busy for worker in self._workers)

    def show_subject(self, subject: Subject) -> None:
        raise NotImplementedError

    def show_cursor(self, offset: int | None) -> None:
        raise NotImplementedError
