"""Records a program, and shows what it prints meanwhile."""

from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path

from PySide6.QtCore import QProcess, Signal
from PySide6.QtWidgets import QDialog, QFormLayout, QPlainTextEdit, QWidget

from cltrace.store.output import claim_unused
from cltrace.text import printable
from cltrace_gui import theme
from cltrace_gui.controls import STRETCH, button, column, field, label, row
from cltrace_gui.files import ask_for_folder
from cltrace_gui.settings import Settings

_LINES_KEPT = 5000


class RecordDialog(QDialog):
    recorded = Signal(Path)

    def __init__(self, settings: Settings, parent: QWidget) -> None:
        super().__init__(parent)
        self._settings, self._output = settings, Path()
        self.setWindowTitle("Record a program")
        self.command = field("python app.py --size 512", tip="The command, as you would type it in a terminal")
        self.command.setText(settings.get("command", ""))
        self.folder = field("", tip="The folder to run it in. The trace is saved there.")
        self.folder.setText(settings.get("folder", str(Path.cwd())))
        self.log = QPlainTextEdit(
            readOnly=True, maximumBlockCount=_LINES_KEPT, placeholderText="What the program prints appears here."
        )
        self.log.setFont(theme.fixed_font())
        self.problem = label(look="bad", wrap=True)
        self.start = button("Record", self._start, look="primary")
        self.start.setDefault(True)
        self.stop = button("Close", self.reject)
        self._process = QProcess(self)
        self._process.setProcessChannelMode(QProcess.ProcessChannelMode.MergedChannels)
        self._process.setStandardInputFile(QProcess.nullDevice())
        self._process.readyRead.connect(self._show_output)
        self._process.finished.connect(self._finish)
        browse = button("Choose…", lambda: ask_for_folder(self, "Run in", lambda path: self.folder.setText(str(path))))
        form = QFormLayout()
        form.addRow("Command", self.command)
        form.addRow("Folder", row(self.folder, browse))
        self.setLayout(column(form, self.log, self.problem, row(STRETCH, self.stop, self.start), margin=12, spacing=8))
        self.resize(680, 380)

    @property
    def running(self) -> bool:
        return self._process.state() != QProcess.ProcessState.NotRunning

    def _start(self) -> None:
        folder = Path(os.path.expanduser(self.folder.text())).absolute()
        try:
            words = shlex.split(self.command.text(), posix=os.name == "posix")
            script = next((word for word in words if word.endswith(".py")), words[0])
            self._output = claim_unused(folder / f"{Path(script).stem}.cltrace")
        except (ValueError, IndexError):
            self.problem.setText("Write a command, such as python app.py, and close each quote.")
            return
        except OSError as error:
            self.problem.setText(f"Can't write a trace in {folder}: {error.strerror}. Choose another folder.")
            return
        self._settings.set("command", self.command.text())
        self._settings.set("folder", str(folder))
        self.problem.clear()
        self.log.clear()
        self._process.setWorkingDirectory(str(folder))
        self._process.start(sys.executable, ["-m", "cltrace", "record", "-o", str(self._output), *words])
        self._show_state()

    def _show_state(self) -> None:
        self.stop.setText("Stop" if self.running else "Close")
        for widget in self.start, self.command, self.folder:
            widget.setEnabled(not self.running)

    def _show_output(self) -> None:
        text = bytes(self._process.readAll().data()).decode(errors="replace")
        self.log.appendPlainText(printable(text.replace("\r\n", "\n").removesuffix("\n"), "\n\t"))

    def _finish(self, status: int) -> None:
        """Opens the trace. After a failure the dialog stays, so that the program's output can be read."""
        self._show_state()
        if self._output.exists() and self._output.stat().st_size:
            self.recorded.emit(self._output)
            self.problem.setText(f"The program ended with status {status}. Its trace is open behind this window.")
            if not status:
                self.accept()
        else:
            self._output.unlink(missing_ok=True)
            self.problem.setText("Nothing was recorded. The output above says why.")

    def reject(self) -> None:
        """Stops a running program, which keeps what was recorded of it, or else closes the dialog."""
        if self.running:
            self._process.terminate()
        else:
            super().reject()
