"""Calls as bars in lanes, for host threads and device queues, with the size of the error below."""

from __future__ import annotations

from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QSize, Qt
from PySide6.QtGui import (
    QHelpEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QShortcut,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QToolTip, QWidget

from cltrace.model.call import Call
from cltrace_gui import theme
from cltrace_gui.controls import Choice, Key, button, column, label, row
from cltrace_gui.models.call_text import hover_text
from cltrace_gui.models.colours import KINDS
from cltrace_gui.models.lanes import Dots, Lanes, Span
from cltrace_gui.models.markup import tooltip
from cltrace_gui.panes.timeline_scene import Scene
from cltrace_gui.session import Session
from cltrace_gui.workers import Worker

_DRAG_PIXELS = 4
_REACH = 4  # how near the pointer must be to a thin bar
_ZOOM_KEYS = {Qt.Key.Key_W: 1.5, Qt.Key.Key_S: 1 / 1.5, Qt.Key.Key_Plus: 1.5, Qt.Key.Key_Minus: 1 / 1.5}
_PAN_KEYS = {Qt.Key.Key_A: -0.12, Qt.Key.Key_D: 0.12}
_STEP_KEYS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
_HELP = "Wheel or W and S: zoom. Drag, or A and D: pan. F: fit. Arrow keys: next call."


class Timeline(QAbstractScrollArea):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.scene: Scene | None = None
        self._pressed: QPointF | None = None
        self._dragged = False
        self._pointer = 0.5
        self._builder, self._marker = Worker(self, session.complain), Worker(self, session.complain)
        self.setProperty("framed", True)
        self.setAccessibleName("Timeline")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setMouseTracking(True)
        for key in Qt.Key.Key_W, Qt.Key.Key_A, Qt.Key.Key_S, Qt.Key.Key_D:  # from any pane but a text field
            QShortcut(QKeySequence(key), self).activated.connect(partial(self._press, key))
        session.moved.connect(self._follow)
        for signal in session.subject_changed, session.compared, session.found:
            signal.connect(self._mark)

    def sizeHint(self) -> QSize:
        return QSize(600, self.scene.height + 2 if self.scene else 90)

    def minimumSizeHint(self) -> QSize:
        return QSize(200, 50)

    def lay_out(self, steps: bool) -> None:
        self._builder.run(partial(Lanes, self._session.trace, steps), self._take_lanes)

    def _take_lanes(self, lanes: Lanes) -> None:
        self.scene = Scene(lanes, Span.whole(lanes), self.fontMetrics())
        self._fit_scroll_bar()
        self._follow()
        self._mark()

    def _follow(self) -> None:
        if self.scene:
            self.scene.select(self._session.call)
            self.viewport().update()

    def _mark(self) -> None:
        scene, session = self.scene, self._session
        if not scene:
            return
        lanes, calls = scene.lanes, session.trace.calls
        marks, comparison, memory = (
            dict(session.marks),
            session.comparison,
            session.subject.memory if session.subject else None,
        )
        nothing = calls.indices[:0]
        versions = session.subject.versions if session.subject else nothing
        wanted = lanes, comparison, session.findings, memory
        if wanted == scene.marked_for:
            return

        def work() -> tuple[dict[str, Dots], Dots | None]:
            if memory:
                for mark, indices in ("writes", versions), ("reads", session.trace.history.uses(memory).calls):
                    positions = calls.positions(indices)
                    marks[mark] = positions[(positions >= 0) & ((mark == "writes") | ~np.isin(indices, versions))]
            launches, errors = comparison.launch_errors() if comparison else (nothing, None)
            curve = Dots(lanes, calls.positions(launches), errors) if len(launches) else None
            return {mark: Dots(lanes, positions) for mark, positions in marks.items()}, curve

        def done(result: tuple[dict[str, Dots], Dots | None]) -> None:
            scene.set_marks(*result, memory.name if memory else "")
            scene.marked_for = wanted
            self._fit_scroll_bar()
            self.viewport().update()

        self._marker.run(work, done)

    def _fit_scroll_bar(self) -> None:
        if self.scene:
            self.scene.resize(self.viewport().width(), self.viewport().height())
            self.verticalScrollBar().setRange(0, max(self.scene.height - self.viewport().height(), 0))
            self.verticalScrollBar().setPageStep(self.viewport().height())
            self.verticalScrollBar().setSingleStep(20)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_scroll_bar()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(self.viewport().rect(), theme.current.base)
            if self.scene and self.scene.lanes.lanes:
                self.scene.scrolled = self.verticalScrollBar().value()
                self.scene.paint(painter)
            else:
                painter.setPen(theme.current.dim)
                painter.drawText(
                    self.viewport().rect(), Qt.AlignmentFlag.AlignCenter, "No calls" if self.scene else "Reading…"
                )

    def fit(self) -> None:
        if self.scene:
            self.scene.span = Span.whole(self.scene.lanes)
            self.viewport().update()

    def call_at(self, point: QPointF) -> Call | None:
        position = self.scene.position_at(point, _REACH) if self.scene else None
        return None if position is None else self._session.trace.calls[position]

    def hover_text(self, point: QPointF) -> str:
        call, session = self.call_at(point), self._session
        if call:
            return hover_text(call, session.comparison, session.findings or ())
        return tooltip(self.scene.explain(point) or _HELP) if self.scene else ""

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            QToolTip.showText(event.globalPos(), self.hover_text(QPointF(event.pos())), self.viewport())
            return True
        return super().viewportEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn = event.angleDelta()
        if not self.scene or event.position().x() < self.scene.gutter:
            super().wheelEvent(event)
        elif abs(turn.x()) > abs(turn.y()) or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.scene.span.pan(-(turn.x() or turn.y()) / 1200)
        else:
            self.scene.span.zoom(1.35 ** (turn.y() / 120), self.scene.share(event.position().x()))
        self.viewport().update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed, self._dragged = event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self.scene:
            return
        self._pointer = self.scene.share(event.position().x())
        if self._pressed is not None and event.buttons():
            moved = event.position() - self._pressed
            if self._dragged or moved.manhattanLength() > _DRAG_PIXELS:
                self.scene.span.pan(-moved.x() / self.scene.width)
                self.verticalScrollBar().setValue(self.verticalScrollBar().value() - round(moved.y()))
                self._pressed, self._dragged = event.position(), True
                self.viewport().update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        call = None if self._dragged else self.call_at(event.position())
        self._pressed = None
        if call:
            self._session.select(call)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not self._press(Qt.Key(event.key())):
            super().keyPressEvent(event)

    def _press(self, key: Qt.Key) -> bool:
        calls, here = self._session.trace.calls, self._session.call
        if self.scene and key in _ZOOM_KEYS:
            self.scene.span.zoom(_ZOOM_KEYS[key], self._pointer if self.underMouse() else self.scene.selection_share())
        elif self.scene and key in _PAN_KEYS:
            self.scene.span.pan(_PAN_KEYS[key])
        elif key == Qt.Key.Key_F:
            self.fit()
        elif here and key in _STEP_KEYS:
            self._session.select(calls[min(max(here.position + _STEP_KEYS[key], 0), len(calls) - 1)], passing=True)
        else:
            return False
        self.viewport().update()
        return True


class TimelinePane(QWidget):
    """The timeline with its controls. `title` replaces the dock's own title bar, to save a row."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.timeline = Timeline(session)
        self.scale = Choice("What the width of a bar means", [("Equal steps", True), ("Recorded times", False)])
        self.scale.choose(session.settings.get("equal_steps", True))
        self.scale.chosen.connect(self.timeline.lay_out)
        self.scale.chosen.connect(partial(session.settings.set, "equal_steps"))
        self.title = QWidget()
        key = Key(*((name, name) for name in (*list(KINDS)[:-1], *session.marks)))
        fit = button("Fit", self.timeline.fit, f"Show all calls. {_HELP}")
        self.title.setLayout(row(label("  Timeline "), key, self.scale, fit, margin=2))
        self.setLayout(column(self.timeline))
        self.timeline.lay_out(self.scale.value)

    def height_for(self, lanes: int) -> int:
        """The height for so many lanes, with the title and the plot of errors."""
        return self.title.sizeHint().height() + Scene.height_for(lanes, True, self.fontMetrics().height()) + 2
