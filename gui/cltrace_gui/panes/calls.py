"""The table of calls, with search and filters."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication, QWidget

from cltrace.errors import TraceError
from cltrace.store.tables import Column
from cltrace.text import printable
from cltrace_gui import theme
from cltrace_gui.controls import Choice, Rows, column, field, row
from cltrace_gui.models.call_filter import SHOWN, Filter, Search
from cltrace_gui.models.call_text import hover_text, short_name, subject_link, subject_text
from cltrace_gui.models.colours import kind_of
from cltrace_gui.models.markup import tooltip
from cltrace_gui.session import Session
from cltrace_gui.workers import Worker

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
ROOT = QModelIndex()
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_MOST_NAMES = 2000


class Listing(QAbstractTableModel):
    """A table whose rows are numbers, and whose cells are worked out only for those in view."""

    headings: tuple[str, ...] = ()
    numeric: tuple[int, ...] = ()

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.items: Column = np.zeros(0, np.int64)

    def show_items(self, items: Column) -> None:
        self.beginResetModel()
        self.items = items
        self.endResetModel()

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.items)

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(self.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Horizontal and role == Role.DisplayRole:
            return self.headings[section]
        return RIGHT if role == Role.TextAlignmentRole and section in self.numeric else None

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role == Role.TextAlignmentRole:
            return RIGHT if index.column() in self.numeric else None
        try:
            return self.cell(self.items.item(index.row()), index.column(), role)
        except TraceError as error:
            return (
                "unreadable" if role == Role.DisplayRole else tooltip(str(error)) if role == Role.ToolTipRole else None
            )

    def cell(self, item: int, place: int, role: int) -> Any:
        raise NotImplementedError


class CallRows(Listing):
    headings = ("#", "Call", "Of", "Line")
    numeric = (0, 3)

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session, self._widget = session, parent
        self._texts = lru_cache(maxsize=256)(self._row_texts)

    def _row_texts(self, position: int) -> tuple[str, ...]:
        call = self._session.trace.calls[position]
        return (
            str(call.index),
            printable(short_name(call)),
            printable(subject_text(call)),
            str(call.site.line if call.site else ""),
        )

    def cell(self, item: int, place: int, role: int) -> Any:
        session, colours = self._session, theme.current
        if role == Role.DisplayRole:
            return self._texts(item)[place]
        if role == Role.BackgroundRole:
            mark = session.mark_of(item)
            return QColor(colours.warn_wash if mark == "finding" else colours.bad_wash) if mark else None
        if role == Role.ForegroundRole:
            return QColor(
                colours.text if place in (1, 2) and session.trace.calls[item].function.is_command else colours.dim
            )
        if role == Role.DecorationRole and place == 1:
            kind = kind_of(session.trace.calls[item].category)
            return theme.chip(colours, session.mark_of(item) or kind, self._widget.devicePixelRatioF())
        if role == Role.ToolTipRole:
            return hover_text(session.trace.calls[item], session.comparison, session.findings or ())
        return None


class CallsPane(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._search = session, Search(session.trace)
        self._filterer, self._namer = Worker(self, session.complain), Worker(self, session.complain)
        self._following = False
        self.rows = CallRows(session, self)
        self.table = Rows(self.rows)
        indices = session.trace.calls.indices
        self.table.fit_columns([f"0{indices[-1] if len(indices) else 0}", None, None, "Line"])
        self.search = field("Search", tip="Search for a call, kernel, buffer, status or line, such as app.py:30")
        self.search.setClearButtonEnabled(True)
        self.shown = Choice("Which calls to list", [(name, key) for key, name in SHOWN.items()], 8)
        self.kernel = Choice("Only the calls of one kernel", [("Any kernel", None)], 8)
        self.buffer = Choice("Only the calls that use one buffer", [("Any buffer", None)], 8)
        self.setLayout(column(row(self.search, self.shown), row(self.kernel, self.buffer), self.table))
        self.setContentsMargins(0, 4, 0, 0)
        for signal in (
            self.search.textChanged,
            self.shown.chosen,
            self.kernel.chosen,
            self.buffer.chosen,
            session.compared,
            session.found,
        ):
            signal.connect(self._filter)
        session.moved.connect(self._follow)
        self.table.selectionModel().currentRowChanged.connect(self._pick)
        self.table.activated.connect(self._follow_subject)
        self._list(np.arange(len(indices)))

    def list_names(self) -> None:
        def done(names: tuple[list[str], list[str]]) -> None:
            for choice, listed in zip((self.kernel, self.buffer), names, strict=True):
                choice.offer([(choice.itemText(0), None), *((name, name) for name in listed[:_MOST_NAMES])])

        self._namer.run(lambda: (sorted(self._search.kernels), sorted(self._search.buffers)), done)

    def _filter(self) -> None:
        wanted = Filter(self.search.text(), self.shown.value, self.kernel.value, self.buffer.value)
        self._filterer.run(partial(self._search.positions, wanted, dict(self._session.marks)), self._list)

    def _list(self, positions: Column) -> None:
        uncompared = self.shown.value == "divergence" and not self._session.comparison
        self.table.empty = (
            "Replay the trace to find divergent calls."
            if uncompared
            else "No call matches."
            if len(self._session.trace.calls)
            else "No calls"
        )
        if not np.array_equal(positions, self.rows.items):
            self.rows.show_items(positions)
            self._follow()
        self.table.viewport().update()

    def _follow(self) -> None:
        call, items = self._session.call, self.rows.items
        place = int(items.searchsorted(call.position)) if call else len(items)
        self._following = True
        if call and place < len(items) and items[place] == call.position:
            if place != self.table.currentIndex().row():
                self.table.reveal(self.rows.index(place, 1))
                self.table.setCurrentIndex(self.rows.index(place, 1))
        else:
            self.table.selectionModel().clear()
        self._following = False

    def _follow_subject(self, index: QModelIndex) -> None:
        if target := subject_link(self._session.trace.calls[self.rows.items.item(index.row())]):
            self._session.follow(target)

    def _pick(self, index: QModelIndex) -> None:
        if index.isValid() and not self._following:
            by_key = QApplication.mouseButtons() == Qt.MouseButton.NoButton
            self._session.select(self._session.trace.calls[self.rows.items.item(index.row())], passing=by_key)
