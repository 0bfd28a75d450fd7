"""The long jobs that the user starts: replay, diagnosis, comparison and export. One runs at a time."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QObject, Signal

from cltrace.compare import Comparison, Tolerance, compare, rejudge
from cltrace.export import Exported
from cltrace.model.device import Device
from cltrace.model.trace import Trace
from cltrace_gui.models.interrupt import checkpoint, stop_signal
from cltrace_gui.workers import Worker
from cltrace_replay.edits import Edits

if TYPE_CHECKING:
    from cltrace_gui.session import Session
    from cltrace_replay.diagnose import Diagnosis

Result = TypeVar("Result")
_JUDGING = "Applying the tolerance"


class Job(QObject):
    """Work on a thread that can be cancelled. The thread sets `stage`, `done` and `total` for a timer to show."""

    changed = Signal()

    def __init__(self, parent: QObject, failed: Callable[[str], None]) -> None:
        super().__init__(parent)
        self.title, self.stage, self.done, self.total = "", "", 0, 0
        self.began = 0.0
        self._worker = Worker(self, partial(self._finish, failed))

    @property
    def busy(self) -> bool:
        return self._worker.busy

    def run(self, title: str, work: Callable[[], Result], done: Callable[[Result], object]) -> None:
        self.title, self.stage, self.done, self.total = title, title, 0, 0
        self.began = time.monotonic()
        self._worker.run(work, partial(self._finish, done))
        self.changed.emit()

    def report(self, stage: str, done: int, total: int) -> None:
        checkpoint()
        self.stage, self.done, self.total = stage[:1].upper() + stage[1:], done, total

    def cancel(self) -> None:
        self._worker.cancel()
        self.changed.emit()

    def _finish(self, action: Callable[[Result], object], result: Result) -> None:
        self.changed.emit()
        action(result)


class Jobs(Job):
    """The jobs of one session. Drivers load only in child processes, so a crash takes no window with it."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.complain)
        self._session = session
        self.tolerance = Tolerance()
        self.allow_binaries = False

    @property
    def judging(self) -> bool:
        """Whether the job is one that a new tolerance may cut short."""
        return self.title == _JUDGING

    def replay(self, device: Device, edits: Edits, output: Path | None = None) -> None:
        def work() -> Comparison:
            from cltrace_replay.job import replay

            return replay(
                self._session.trace, device, output=output, tolerance=self.tolerance, past_first=True, edits=edits,
                allow_binaries=self.allow_binaries, progress=self.report, cancel=stop_signal.get(),
            )  # fmt: skip

        self.run("Replaying", work, self._session.set_comparison)

    def diagnose(self, device: Device) -> None:
        def work() -> Diagnosis:
            from cltrace_replay.diagnose import diagnose

            found = diagnose(
                self._session.trace, device, allow_binaries=self.allow_binaries, progress=self.report,
                cancel=stop_signal.get(),
            )  # fmt: skip
            if found.comparison and found.comparison.tolerance != self.tolerance:
                found.comparison = rejudge(found.comparison, self.tolerance, self.report)
            return found

        self.run("Diagnosing", work, self._session.set_diagnosis)

    def compare_with(self, other: Trace, land: bool) -> None:
        work = partial(compare, self._session.trace, other, self.tolerance, past_first=True, progress=self.report)
        self.run("Comparing", work, partial(self._session.set_comparison, land=land))

    def set_tolerance(self, tolerance: Tolerance) -> None:
        self.tolerance, comparison = tolerance, self._session.comparison
        if comparison:
            self.run(_JUDGING, partial(rejudge, comparison, tolerance, self.report), self._session.set_comparison)

    def save(self, path: Path, write: Callable[[], Exported | list[str] | None]) -> None:
        """Writes a file in the background, and shows the warnings or the summary that `write` returns."""

        def done(outcome: Exported | list[str] | None) -> None:
            summary, warnings = outcome if isinstance(outcome, Exported) else (f"Wrote {path}.", outcome or [])
            self._session.noticed.emit(" ".join([summary, *warnings]), "warn" if warnings else "good")

        self.run(f"Writing {path.name}", write, done)
