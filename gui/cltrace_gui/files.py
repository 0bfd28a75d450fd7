"""Asking for files, and the exports."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QWidget

from cltrace.model.trace import Trace
from cltrace_gui.jobs import Jobs
from cltrace_gui.session import Session


def _ask(dialog: QFileDialog, chosen: Callable[[Path], None]) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda name: chosen(Path(name)))
    dialog.open()


def ask_for_trace(parent: QWidget, title: str, chosen: Callable[[Path], None]) -> None:
    dialog = QFileDialog(parent, title, filter="Traces (*.cltrace);;All files (*)")
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    _ask(dialog, chosen)


def ask_for_folder(parent: QWidget, title: str, chosen: Callable[[Path], None]) -> None:
    dialog = QFileDialog(parent, title)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    _ask(dialog, chosen)


def ask_where(parent: QWidget, title: str, name: str, chosen: Callable[[Path], None]) -> None:
    """`name` may come from a trace, so it is kept from naming a folder or a hidden file."""
    dialog = QFileDialog(parent, title)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.selectFile(re.sub(r"[^\w.-]", "_", name)[-100:].lstrip("."))
    dialog.setDefaultSuffix(Path(name).suffix)
    _ask(dialog, chosen)


class Export(NamedTuple):
    title: str
    ending: str  # of the file name that is offered
    one_call: bool
    write: Callable[[Trace, Path, range | None, Trace | None], object]


def _script(trace: Trace, path: Path, calls: range | None, other: Trace | None, expecting: bool = False) -> object:
    from cltrace.export import export_script

    return export_script(trace, path, calls, expect=other if expecting else None)


def _arrays(trace: Trace, path: Path, calls: range | None, other: Trace | None) -> object:
    from cltrace.export import export_npy

    return export_npy(trace, path, calls)


def _timeline(trace: Trace, path: Path, calls: range | None, other: Trace | None) -> object:
    from cltrace.export import export_perfetto

    return export_perfetto(trace, path, calls)


def _trimmed(trace: Trace, path: Path, calls: range | None, other: Trace | None) -> object:
    from cltrace.derive import trim

    assert calls
    return trim(trace, calls, path)


def _redacted(trace: Trace, path: Path, calls: range | None, other: Trace | None, data: bool = False) -> object:
    from cltrace.derive import redact

    return redact(trace, path, data=data)


EXPECTING = Export("Script for this call, expecting the replay's result", ".py", True, partial(_script, expecting=True))
EXPORTS = (
    Export("Script for this call", ".py", True, _script),
    EXPECTING,
    Export("Script for the whole trace", ".py", False, _script),
    Export("Arrays of this call", "-arrays", True, _arrays),
    Export("Timeline for Perfetto", ".json", False, _timeline),
    Export("Trace of this call alone", ".cltrace", True, _trimmed),
    Export("Trace without paths and Python source", "-redacted.cltrace", False, _redacted),
    Export("Trace without data either", "-no-data.cltrace", False, partial(_redacted, data=True)),
)


def export(parent: QWidget, session: Session, jobs: Jobs, chosen: Export) -> None:
    index, trace = session.place.call or 0, session.trace
    calls, other = (
        range(index, index + 1) if chosen.one_call else None,
        session.comparison.b if session.comparison else None,
    )
    name = trace.path.stem + f"-call-{index}" * chosen.one_call + chosen.ending
    ask_where(
        parent, chosen.title, name, lambda path: jobs.save(path, partial(chosen.write, trace, path, calls, other))
    )
