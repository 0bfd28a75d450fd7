"""The buffer at the selected call: which one, from which sides, and in which of four views."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QStackedWidget, QTabBar, QWidget

from cltrace_gui.buffer.bars import FormatBar, VersionBar
from cltrace_gui.buffer.cells import HexView, TableView
from cltrace_gui.buffer.image import ImageView, save_picture
from cltrace_gui.buffer.plot import PlotView
from cltrace_gui.buffer.view import View
from cltrace_gui.controls import STRETCH, Choice, Line, RichLabel, button, column, holding, row
from cltrace_gui.files import ask_where
from cltrace_gui.jobs import Jobs
from cltrace_gui.models.markup import styled
from cltrace_gui.models.navigation import Place
from cltrace_gui.models.pictures import Look
from cltrace_gui.models.saving import save_side
from cltrace_gui.models.sheets import next_difference
from cltrace_gui.models.subject import why_blank
from cltrace_gui.session import Session
from cltrace_gui.workers import Worker

_MAKERS: dict[str, Callable[[Session], View]] = {
    "Image": ImageView,
    "Table": TableView,
    "Hex": HexView,
    "Plot": PlotView,
}
VIEWS = tuple(_MAKERS)


class BufferPane(QWidget):
    def __init__(self, session: Session, jobs: Jobs) -> None:
        super().__init__()
        self._session, self._jobs = session, jobs
        self._views: dict[str, View] = {}
        self._chosen: dict[str, str] = {}  # the view that the user chose for each buffer
        self._stepper = Worker(self, self._say)
        self.buffers = Choice("The buffer to show, of those that this call uses", characters=9)
        self.modes = Choice("Which moment or sides to show")
        self.format_bar, self.format_button = (
            FormatBar(session),
            button("", None, "Change the type, shape, offset or row pitch"),
        )
        self.format_button.setCheckable(True)
        self.tabs = QTabBar(expanding=False, usesScrollButtons=False)
        for place, name in enumerate(VIEWS):
            self.tabs.setTabToolTip(self.tabs.addTab(name), f"Ctrl+{place + 1}")
        self.save = button("Save", None, "Save this buffer to a file")
        self.save.setMenu(QMenu(self.save))
        self.message = RichLabel(session.follow)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.caveat = Line("warn")
        self._stack = QStackedWidget()
        self._stack.addWidget(self.message)
        self.readout = Line()
        self._reader = Worker(self, self.readout.say)
        self.next_difference = button(
            "Next difference", self.step_difference, "Move the cursor to the next element that differs (F3)"
        )
        self.versions = VersionBar(session, lambda: session.loading or bool(self.view and self.view.busy))
        header = row(self.buffers, self.modes, self.format_button, STRETCH, self.tabs, self.save)
        footer = row(self.readout, self.next_difference, self.versions, spacing=12)
        footer.setStretch(0, 1)
        self._header, self._footer = holding(header), holding(footer)
        self._footer.setMinimumHeight(self.save.sizeHint().height())
        self.setLayout(column(self._header, self.format_bar, self.caveat, self._stack, self._footer))
        self.setContentsMargins(0, 4, 0, 0)
        self.format_button.toggled.connect(self._show)
        self.buffers.chosen.connect(lambda memory: session.go(Place(session.place.call, memory)))
        self.modes.chosen.connect(session.set_mode)
        self.tabs.tabBarClicked.connect(self.choose_view)
        self.save.menu().aboutToShow.connect(self._offer_files)
        session.subject_changed.connect(self._show)
        session.cursor_moved.connect(self._show_cursor)
        self._show()

    @property
    def view(self) -> View | None:
        shown = self._stack.currentWidget()
        return shown if isinstance(shown, View) else None

    def choose_view(self, place: int) -> None:
        if self._session.subject and place >= 0:
            self._chosen[self._session.subject.key] = VIEWS[place]
            self._show()

    def _say(self, message: str) -> None:
        self.message.say(styled("dim", message))
        self._stack.setCurrentWidget(self.message)

    def _show(self) -> None:
        subject = self._session.subject
        self._header.setVisible(subject is not None)
        self._footer.setVisible(subject is not None)
        self.format_bar.setVisible(subject is not None and self.format_button.isChecked())
        self.caveat.setVisible(bool(subject and subject.caveat and not why_blank(subject)))
        if not subject:
            self._say(self._session.no_subject)
            return
        self.caveat.say(subject.caveat)
        self.buffers.offer(subject.buffers, subject.memory.id)
        self.buffers.setMinimumContentsLength(min(max(len(name) for name, _ in subject.buffers), 18))
        self.modes.offer(subject.modes, subject.mode)
        self.format_button.setText(f"Format: {subject.format}")
        self.next_difference.setVisible(bool(subject.limit and subject.difference and subject.difference.count))
        name = self._chosen.get(subject.key) or subject.natural_view
        self.tabs.setCurrentIndex(VIEWS.index(name))
        blank = why_blank(subject)
        self.save.setEnabled(not blank)
        if blank:
            self._say(blank)
        elif name not in self._views:
            self._add_view(name)
        else:
            self._bring_up(self._views[name])
            self._views[name].show_subject(subject)
            self._show_cursor()

    def _bring_up(self, view: View) -> None:
        """Shows the view, and gives it the focus: Qt would pick a text field, which swallows shortcuts."""
        focused = view is not self.view and self._stack.isAncestorOf(self.window().focusWidget() or self)
        self._stack.setCurrentWidget(view)
        if focused:
            view.setFocus()

    def _add_view(self, name: str) -> None:
        view = self._views[name] = _MAKERS[name](self._session)
        view.hovered.connect(self._read_out)
        view.failed.connect(self._say)
        self._stack.addWidget(view)
        self._show()

    def _show_cursor(self) -> None:
        if self.view:
            self.view.show_cursor(self._session.cursor)
        self._read_out(None)

    def _read_out(self, hovered: int | None) -> None:
        subject, offset = self._session.subject, self._session.cursor if hovered is None else hovered
        if subject and self.view and offset is not None:
            self._reader.run(partial(subject.readout, offset), self.readout.say)
        else:
            self._reader.cancel()
            self.readout.say(
                "Point at an element for its value; click it to follow it in History." if self.view else ""
            )

    def step_difference(self, forwards: bool = True) -> None:
        if subject := self._session.subject:
            work = partial(next_difference, subject, self._session.cursor or 0, forwards)
            self._stepper.run(work, lambda offset: None if offset is None else self._session.set_cursor(offset))

    def _offer_files(self) -> None:
        subject, menu, image = self._session.subject, self.save.menu(), self._views.get("Image")
        menu.clear()
        if not subject:
            return

        def offer(title: str, suffix: str, write: Callable[[Path], None]) -> None:
            def chosen(path: Path) -> None:
                self._jobs.save(path, partial(write, path))

            name = f"{subject.memory.name}-{subject.call.index}{suffix}"
            menu.addAction(f"{title}…", lambda: ask_where(self, title, name, chosen)).setEnabled(not self._jobs.busy)

        look = image.look_of(subject) if isinstance(image, ImageView) else Look()
        for place, side in enumerate(subject.sides):
            offer(f"{side.name}, as .npy", ".npy", partial(save_side, side, subject.format))
            offer(f"{side.name}, as raw bytes", ".bin", partial(save_side, side, None))
            offer(f"{side.name}, as PNG", ".png", partial(save_picture, subject, look, place))
            menu.addSeparator()
        if len(subject.sides) > 1:
            offer("The difference, as PNG", ".png", partial(save_picture, subject, look, len(subject.sides)))
