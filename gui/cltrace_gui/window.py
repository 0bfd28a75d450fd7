"""The main window: the start page, or one trace's workspace."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QSize, QStandardPaths, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication, QIcon, QMouseEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget

from cltrace.assets_folder import ASSETS
from cltrace.compare import Comparison
from cltrace.model.trace import Trace
from cltrace.text import printable
from cltrace_gui import theme, workers
from cltrace_gui.files import ask_for_trace
from cltrace_gui.jobs import Job
from cltrace_gui.menus import Menus
from cltrace_gui.models.interrupt import stop_signal
from cltrace_gui.models.navigation import open_pair
from cltrace_gui.record_dialog import RecordDialog
from cltrace_gui.settings import Settings
from cltrace_gui.start_page import StartPage
from cltrace_gui.workspace import Workspace

_LARGEST_START = QSize(1920, 1080)
_SIDE_BUTTONS = {Qt.MouseButton.BackButton: -1, Qt.MouseButton.ForwardButton: 1}


class Window(QMainWindow):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.workspace: Workspace | None = None
        workers.share_interpreter(self)
        theme.apply(settings.get("theme", "system"))
        QGuiApplication.setWindowIcon(QIcon(str(ASSETS / "cltrace.svg")))
        self.job = Job(self, self.complain)
        actions = {"Open a trace": self.ask_to_open, "Record a program": self.record, "Try the demo": self.demo}
        self.start_page = StartPage(self.job, actions, self.open)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.start_page)
        self.setCentralWidget(self._pages)
        self.menus = Menus(self)
        self.setAcceptDrops(True)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._follow_system)
        self.close_trace()

    def appear(self) -> None:
        """Shows the window as the user left it, or else large. On a small screen it is maximised."""
        if not self.restoreGeometry(self.settings.get_bytes("geometry")):
            room = self.screen().availableSize()
            self.resize(room.boundedTo(_LARGEST_START))
            if room.width() <= self.width() or room.height() <= self.height():
                self.setWindowState(Qt.WindowState.WindowMaximized)
        self.show()

    def complain(self, message: str) -> None:
        (self.workspace or self.start_page).notice.say(message)

    def set_theme(self, name: str) -> None:
        self.settings.set("theme", name)
        theme.apply(name)

    def _follow_system(self) -> None:
        theme.apply(self.settings.get("theme", "system"))

    def ask_to_open(self) -> None:
        ask_for_trace(self, "Open a trace", self.open)

    def open(self, path: Path, other: Path | None = None) -> None:
        """Opens a trace. The one that is open stays if the new one can't be read."""
        self.job.run(f"Opening {path.name}", partial(open_pair, path, other), lambda pair: self.show_trace(*pair))

    def show_trace(self, trace: Trace, other: Trace | None = None, call: int | None = None) -> Workspace:
        self.close_trace()
        self.settings.opened(trace.path)
        self.setWindowTitle(f"{printable(trace.path.name)} – cltrace")
        space = self.workspace = Workspace(trace, self.settings, self)
        self._pages.setCurrentIndex(self._pages.addWidget(space))
        space.resize(self._pages.size())
        for signal in space.session.moved, space.session.compared, space.jobs.changed:
            signal.connect(self.menus.enable)
        space.start(call)
        if other:
            space.jobs.compare_with(other, land=call is None)
        return space

    def close_trace(self) -> None:
        space, self.workspace = self.workspace, None
        if space:
            space.shut()
            self._pages.removeWidget(space)
            space.deleteLater()
        self.setWindowTitle("cltrace")
        self.start_page.notice.hide()
        self.start_page.list_recent(self.settings.recent)
        self.menus.enable()

    def record(self) -> None:
        dialog = RecordDialog(self.settings, self)
        dialog.recorded.connect(self.open)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def demo(self) -> None:
        folder = Path(
            QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericCacheLocation), "cltrace", "demo"
        )

        def work() -> Comparison:
            from cltrace_replay.demo import run_demo

            return run_demo(folder, progress=self.job.report, cancel=stop_signal.get())

        self.close_trace()
        self.job.run(
            "Running the demo",
            work,
            lambda comparison: self.show_trace(comparison.a).session.set_comparison(comparison),
        )

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if paths:
            self.open(*paths[:2])

    def showEvent(self, event: QEvent) -> None:
        self.windowHandle().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Makes the mouse's side buttons go back and forward over every pane."""
        if not isinstance(event, QMouseEvent) or event.button() not in _SIDE_BUTTONS:
            return False
        if self.workspace and event.type() == QEvent.Type.MouseButtonPress:
            self.workspace.session.step(_SIDE_BUTTONS[event.button()])
        return True

    def closeEvent(self, event: QCloseEvent) -> None:
        self.settings.set_bytes("geometry", self.saveGeometry())
        self.job.cancel()
        self.close_trace()
