"""All panes of one open trace, and their layout."""

from __future__ import annotations

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabWidget, QWidget

from cltrace.model.trace import Trace
from cltrace_gui import workers
from cltrace_gui.buffer.pane import BufferPane
from cltrace_gui.controls import column, holding, label, row
from cltrace_gui.jobs import Jobs
from cltrace_gui.models.headline import damage_text
from cltrace_gui.panes.banner import Banner, Notice
from cltrace_gui.panes.buffers import BuffersPane
from cltrace_gui.panes.calls import CallsPane
from cltrace_gui.panes.pages import DetailsPane, DevicesPane, FindingsPane, HistoryPane, OverviewPane
from cltrace_gui.panes.source import SourcePane
from cltrace_gui.panes.timeline import TimelinePane
from cltrace_gui.panes.toolbar import Toolbar
from cltrace_gui.session import Session
from cltrace_gui.settings import Settings

Area = Qt.DockWidgetArea
_LAYOUT_VERSION = 1
_WIDE = 1650  # pixels; a narrower window stacks the side panes in one column
_LANES_IN_VIEW = 5
_AFTER_FIRST_SCREEN_MS = 50


class Workspace(QWidget):
    def __init__(self, trace: Trace, settings: Settings, parent: QWidget) -> None:
        super().__init__(parent)
        session = self.session = Session(trace, settings, self)
        self.jobs = Jobs(session)
        self.toolbar, self.banner = Toolbar(session, self.jobs), Banner(session, self.jobs)
        self.notice, self.damage, self._damage_told = Notice(), Notice(), ""
        self.timeline, self.calls, self.buffers = TimelinePane(session), CallsPane(session), BuffersPane(session)
        self.findings, self.details, self.history = FindingsPane(session), DetailsPane(session), HistoryPane(session)
        self.source, self.buffer = SourcePane(session), BufferPane(session, self.jobs)
        self.overview, self.devices = OverviewPane(session), DevicesPane(session)
        self.centre = QTabWidget()
        for name in "Buffer", "Overview", "Devices":
            self.centre.addTab(getattr(self, name.lower()), name)
        self._wide: bool | None = None
        self._frame = QMainWindow()
        self._frame.setWindowFlags(Qt.WindowType.Widget)
        self._frame.setContentsMargins(4, 2, 4, 4)
        self._frame.setCentralWidget(self.centre)
        self._frame.setTabPosition(Area.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        self._frame.setDockOptions(
            self._frame.dockOptions() | QMainWindow.DockOption.AllowNestedDocks | QMainWindow.DockOption.GroupedDragging
        )
        self.docks = {
            name: self._dock(name, getattr(self, name.lower()))
            for name in ("Timeline", "Calls", "Buffers", "Findings", "Details", "Source", "History")
        }
        self.setLayout(column(self.toolbar, self.damage, self.notice, self.banner, self._frame, spacing=0))
        self.layout().setStretch(4, 1)  # type: ignore[union-attr]
        self._later = QTimer(self, interval=_AFTER_FIRST_SCREEN_MS)
        self._later.timeout.connect(self._start_the_rest)
        self.centre.currentChanged.connect(self._turn_page)
        self.source.replay_wanted.connect(self.toolbar.replay)
        session.noticed.connect(self.notice.say)
        session.pane_wanted.connect(self.bring_up)
        for signal in session.compared, session.found, session.subject_changed:
            signal.connect(self._show_damage)
        session.found.connect(self._count_findings)
        self._show_damage()

    def start(self, call: int | None) -> None:
        """Call this once the workspace has its size."""
        self._load_layout()
        self.session.start(call)
        self.calls.table.setFocus()
        self._later.start()

    def _start_the_rest(self) -> None:
        """Starts the work that the first screen does not need, once that is shown."""
        if workers.idle():
            self._later.stop()
            self.session.check()
            self.toolbar.list_devices()
            self.calls.list_names()
            self.buffers.refresh()

    @property
    def starting(self) -> bool:
        return self._later.isActive()

    def shut(self) -> None:
        self._save_layout()
        self._later.stop()
        self.jobs.cancel()

    def _dock(self, name: str, pane: QWidget) -> QDockWidget:
        dock = QDockWidget(name, self._frame)
        dock.setObjectName(name)
        dock.setWidget(pane)
        dock.setTitleBarWidget(
            self.timeline.title if pane is self.timeline else holding(row(label(f"  {name}"), margin=3))
        )
        if hasattr(pane, "set_in_view"):
            dock.visibilityChanged.connect(pane.set_in_view)
        dock.visibilityChanged.connect(self._retitle, Qt.ConnectionType.QueuedConnection)
        dock.dockLocationChanged.connect(self._retitle, Qt.ConnectionType.QueuedConnection)
        return dock

    def _retitle(self) -> None:
        """Gives a title bar to each pane that has no tab to be dragged by."""
        for name, dock in self.docks.items():
            if name != "Timeline":
                tabbed = any(not each.isHidden() for each in self._frame.tabifiedDockWidgets(dock))
                bar = dock.titleBarWidget().layout()
                assert bar
                bar.setContentsMargins(*[0 if tabbed else 3] * 4)
                bar.itemAt(0).widget().setVisible(not tabbed)  # type: ignore[union-attr]

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._wide is not None and self._wide != (self.width() >= _WIDE):
            self._save_layout()
            self._load_layout()

    @property
    def _layout_key(self) -> str:
        return "wide_layout" if self._wide else "narrow_layout"

    def _save_layout(self) -> None:
        self.session.settings.set_bytes(self._layout_key, self._frame.saveState(_LAYOUT_VERSION))

    def _load_layout(self) -> None:
        self.reset_layout()
        self._frame.restoreState(self.session.settings.get_bytes(self._layout_key), _LAYOUT_VERSION)
        for name in "Calls", "Details":
            self.docks[name].raise_()
        self._retitle()

    def reset_layout(self) -> None:
        """Restores the default layout: three columns in a wide window, and two in a narrow one."""
        frame, docks = self._frame, self.docks
        wide = self._wide = self.width() >= _WIDE
        for dock in docks.values():
            dock.setFloating(False)
            frame.removeDockWidget(dock)
        if wide:
            docks["Source"].setWidget(self.source)
        elif self.centre.indexOf(self.source) < 0:
            self.centre.insertTab(1, self.source, "Source")
        docks["Source"].toggleViewAction().setVisible(wide)
        frame.setCorner(Qt.Corner.TopLeftCorner, Area.TopDockWidgetArea if wide else Area.LeftDockWidgetArea)
        side = Area.RightDockWidgetArea if wide else Area.LeftDockWidgetArea
        groups: dict[tuple[str, ...], Area] = {
            ("Timeline",): Area.TopDockWidgetArea,
            ("Calls", "Buffers", "Findings"): Area.LeftDockWidgetArea,
            ("Details", "History"): side,
        }
        if wide:
            groups["Source",] = side
        for (first, *rest), area in groups.items():
            frame.addDockWidget(area, docks[first])
            for name in rest:
                frame.tabifyDockWidget(docks[first], docks[name])
            for name in *rest, first:
                docks[name].show()
            docks[first].raise_()
        timeline, *columns = (docks[group[0]] for group in groups)
        line, trace = self.fontMetrics().height(), self.session.trace
        frame.resizeDocks(
            columns, [line * size for size in ((30, 36, 36) if wide else (28, 28))], Qt.Orientation.Horizontal
        )
        frame.resizeDocks(columns[-2:], [self.height() // 2] * 2, Qt.Orientation.Vertical)
        lanes = max(len(trace.threads), 1) + len(trace.objects.ids("queue")) + bool(trace.regions)
        frame.resizeDocks([timeline], [self.timeline.height_for(min(lanes, _LANES_IN_VIEW))], Qt.Orientation.Vertical)

    def bring_up(self, name: str) -> None:
        pane = getattr(self, name.lower())
        if self.centre.indexOf(pane) >= 0:
            self.centre.setCurrentWidget(pane)
        else:
            self.docks[name].show()
            self.docks[name].raise_()

    def _turn_page(self) -> None:
        for page in self.overview, self.devices, self.source:
            if self.centre.indexOf(page) >= 0:
                page.set_in_view(page is self.centre.currentWidget())

    def _show_damage(self) -> None:
        session = self.session
        text = damage_text([session.trace, *([session.comparison.b] if session.comparison else [])])
        if text != self._damage_told:
            self._damage_told = text
            self.damage.say(text, "warn")

    def _count_findings(self) -> None:
        count = len(self.session.findings or ())
        self.docks["Findings"].setWindowTitle(f"Findings ({count})" if count else "Findings")

    def find_call(self) -> None:
        self.bring_up("Calls")
        self.calls.search.setFocus()
        self.calls.search.selectAll()

    def show_buffer_as(self, place: int) -> None:
        self.bring_up("Buffer")
        self.buffer.choose_view(place)
