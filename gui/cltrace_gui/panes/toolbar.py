"""Back and forward, the device to replay on, and the progress of the running job."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QCheckBox, QMessageBox, QProgressBar, QWidget

from cltrace.model.device import Device
from cltrace_gui.controls import Choice, Line, button, holding, label, row
from cltrace_gui.jobs import Job, Jobs
from cltrace_gui.session import Session
from cltrace_gui.workers import Worker
from cltrace_replay.devices import choose, list_devices
from cltrace_replay.edits import Edits

_devices = cache(list_devices)  # asking starts a process
_STEPS = 1000
_QUIET_SECONDS = 3
_WARNING = (
    "Replay compiles and runs the kernels in this trace. On a CPU device they are native code, "
    "which can do anything that you can.\n\nViewing, comparing and checking a trace run nothing from it."
)


class Progress(QWidget):
    """A job's progress bar, which shows only while the job runs."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job
        self.stage, self._bar = Line(), QProgressBar(textVisible=False)
        self.stage.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._bar.setFixedWidth(160)
        self.cancel = button("Cancel", job.cancel, "Stop (Esc)")
        self.setLayout(row(self.stage, self._bar, self.cancel))
        self._timer = QTimer(self, interval=100)
        self._timer.timeout.connect(self._show)
        job.changed.connect(self._show)
        self.hide()

    def _show(self) -> None:
        job = self._job
        self.setVisible(job.busy)
        self._timer.start() if job.busy else self._timer.stop()
        seconds = int(time.monotonic() - job.began)  # a sign of life, where a kernel runs long or hangs
        self.stage.say(f"{job.stage}… {seconds} s" if seconds >= _QUIET_SECONDS else f"{job.stage}…")
        self._bar.setMaximum(_STEPS if job.total else 0)
        self._bar.setValue(_STEPS * job.done // (job.total or 1))


class Toolbar(QWidget):
    def __init__(self, session: Session, jobs: Jobs) -> None:
        super().__init__()
        self._session, self._jobs = session, jobs
        self._lister = Worker(self, self._lack_devices)
        self._trusted = False
        self._waiting: Callable[[Device], None] | None = None
        self.warning: QMessageBox | None = None
        self.back = button("←", partial(session.step, -1), "Back (Alt+Left)", "glyph")
        self.forward = button("→", partial(session.step, 1), "Forward (Alt+Right)", "glyph")
        self.device = Choice("The device to replay on", [("Looking for devices…", None)])
        self.device.setMaximumWidth(self.fontMetrics().height() * 38)
        self.device.setMinimumWidth(self.fontMetrics().height() * 12)
        self.replay_button = button(
            "Replay", self.replay, "Run the calls again on this device, and compare every result (F5)", "primary"
        )
        self.diagnose_button = button(
            "Diagnose", self.diagnose, "Replay, then experiment on suspect launches to find the cause (F6)"
        )
        self.progress = Progress(jobs)
        layout = row(
            self.back,
            self.forward,
            label("   Device"),
            self.device,
            self.replay_button,
            self.diagnose_button,
            holding(row(self.progress)),
            margin=4,
        )
        layout.setStretch(layout.count() - 1, 1)
        self.setLayout(layout)
        session.moved.connect(self._enable)
        jobs.changed.connect(self._enable)
        self._enable()

    def _enable(self) -> None:
        self.back.setEnabled(self._session.navigation.can_step(-1))
        self.forward.setEnabled(self._session.navigation.can_step(1))
        for widget in self.device, self.replay_button, self.diagnose_button:
            widget.setEnabled(not self._jobs.busy)

    def list_devices(self) -> None:
        trace = self._session.trace

        def work() -> tuple[list[Device], Device]:
            return _devices(), choose(None, trace, _devices())

        self._lister.run(work, self._take_devices)

    def _take_devices(self, found: tuple[list[Device], Device]) -> None:
        def text(device: Device) -> str:
            recorded = any(device.same_as(each) for each in self._session.trace.devices)
            return f"{device.platform}: {device.name}" + (" (as recorded)" if recorded else "")

        devices, chosen = found
        replayed = self._session.comparison.device if self._session.comparison else None
        self.device.offer(
            [(text(each), each) for each in devices],
            next((each for each in devices if replayed and each.same_as(replayed)), chosen),
        )
        waiting, self._waiting = self._waiting, None
        if waiting:
            self._run(waiting)

    def _lack_devices(self, message: str) -> None:
        """Shows that there is no device, and complains only if the user has asked for a replay."""
        self.device.offer([("No OpenCL device here", None)])
        if self._waiting:
            self._waiting = None
            self._session.complain(message)

    def replay(self, edits: Edits | None = None, output: Path | None = None) -> None:
        self._run(partial(self._jobs.replay, edits=edits or Edits(), output=output))

    def diagnose(self) -> None:
        self._run(self._jobs.diagnose)

    def _run(self, job: Callable[[Device], None]) -> None:
        if self._jobs.busy:
            return
        if not self.device.value:
            self._waiting = job
            if not self._lister.busy:
                self.list_devices()
        elif self._trusted or not self._session.settings.get("warn_before_replay", True):
            self._session.noticed.emit("", "")
            job(self.device.value)
        else:
            self._warn(job)

    def _warn(self, job: Callable[[Device], None]) -> None:
        box = self.warning = QMessageBox(
            QMessageBox.Icon.Warning, "Run this trace's kernels?", "Replay only traces that you trust.", parent=self
        )
        box.setInformativeText(_WARNING)
        run = box.addButton("Run the kernels", QMessageBox.ButtonRole.AcceptRole)
        box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
        never = QCheckBox("Don't ask again, for any trace", box)
        box.setCheckBox(never)

        def answered() -> None:
            self.warning = None
            box.deleteLater()
            if box.clickedButton() is run:
                self._trusted = True
                self._session.settings.set("warn_before_replay", not never.isChecked())
                self._run(job)

        box.finished.connect(answered)
        box.open()
