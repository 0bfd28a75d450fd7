"""The exports in the File menu."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget

from cltrace.derive import redact, trim
from cltrace.export import Exported, ExportSize, export_npy, export_perfetto, export_script, npy_size
from cltrace.export.arrays import LARGE_EXPORT
from cltrace.model.trace import Trace
from cltrace.text import byte_size
from cltrace_gui.files import ask_where
from cltrace_gui.workspace import Workspace


class Request(NamedTuple):
    trace: Trace
    path: Path
    call: range  # the selected one
    other: Trace | None


class Export(NamedTuple):
    title: str
    ending: str  # of the name that is offered; {} is the call's index
    write: Callable[[Request], Exported | list[str]]  # or just warnings
    needs_replay: bool = False
    size: Callable[[Request], ExportSize] | None = None  # for one that can be far larger than the trace


EXPORTS = (
    Export("Script for this call", "-call-{}.py", lambda it: export_script(it.trace, it.path, it.call)),
    Export(
        "Script for this call, expecting the replay's result",
        "-call-{}.py",
        lambda it: export_script(it.trace, it.path, it.call, it.other),
        needs_replay=True,
    ),
    Export("Script for the whole trace", "-reproducer.py", lambda it: export_script(it.trace, it.path)),
    Export(
        "Script for the whole trace, expecting the replay's results",
        "-reproducer.py",
        lambda it: export_script(it.trace, it.path, None, it.other),
        needs_replay=True,
    ),
    Export(
        "Arrays of this call",
        "-call-{}",
        lambda it: export_npy(it.trace, it.path, it.call),
        size=lambda it: npy_size(it.trace, it.call),
    ),
    Export(
        "Arrays of the whole trace",
        "-arrays",
        lambda it: export_npy(it.trace, it.path),
        size=lambda it: npy_size(it.trace),
    ),
    Export("Timeline for Perfetto", ".json", lambda it: export_perfetto(it.trace, it.path)),
    Export("Trace of this call alone", "-call-{}.cltrace", lambda it: trim(it.trace, it.call, it.path)),
    Export("Trace without paths and Python source", "-redacted.cltrace", lambda it: redact(it.trace, it.path)),
    Export("Trace without buffer contents either", "-no-data.cltrace", lambda it: redact(it.trace, it.path, data=True)),
)


def ask_and_export(space: Workspace, chosen: Export) -> None:
    session = space.session
    index, other = session.place.call or 0, session.comparison.b if session.comparison else None

    def write(path: Path) -> None:
        request = Request(session.trace, path, range(index, index + 1), other)
        save = partial(space.jobs.save, path, partial(chosen.write, request))
        if chosen.size:
            space.jobs.run("Working out the size", partial(chosen.size, request), partial(_if_wanted, space, save))
        else:
            save()

    ask_where(space, chosen.title, session.trace.path.stem + chosen.ending.format(index), write)


def _if_wanted(parent: QWidget, save: Callable[[], None], size: ExportSize) -> None:
    """Saves, but asks first if that takes much room."""
    if not size.out_of_proportion and size.size <= LARGE_EXPORT:
        save()
        return
    box = QMessageBox(
        QMessageBox.Icon.Warning, "Write these arrays?", f"Write {byte_size(size.size)} of arrays?", parent=parent
    )
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setInformativeText(str(size))
    box.addButton("Write them", QMessageBox.ButtonRole.AcceptRole).clicked.connect(lambda: save())
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.open()
