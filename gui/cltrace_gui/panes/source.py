"""The selected kernel's source, build options and log; and the edits to replay with."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFormLayout, QFrame, QLineEdit, QScrollArea, QWidget

from cltrace.checks import Finding
from cltrace.errors import CltraceError
from cltrace.text import printable
from cltrace_gui.controls import STRETCH, Choice, Page, button, column, field, holding, label, row
from cltrace_gui.models.call_text import TONES
from cltrace_gui.models.draft import Code, Draft, EditableSetting, code_at, editable_settings
from cltrace_gui.models.markup import facts, styled, tag
from cltrace_gui.panes.editor import Editor
from cltrace_gui.session import Session
from cltrace_gui.workers import Worker

_LINES_BELOW = 3  # twice as many for a build that failed


class SourcePane(QWidget):
    replay_wanted = Signal(object)  # with these Edits

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._worker = session, Worker(self, session.complain)
        self._code: Code | None = None
        self._loaded: tuple[int, str] | None = None
        self._in_view = False
        self.draft = Draft()
        self.fields: dict[str, QLineEdit] = {}
        self.file = Choice("The program's source, or a file that it includes", characters=10)
        self.edit = button("Edit", None, "Change the source, build options, a scalar or the group size, and replay")
        self.edit.setCheckable(True)
        self.editor, self.build = Editor(), Page(session.follow)
        self.editor.setPlaceholderText("Select a launch to see its kernel.")
        self.build.document().setDocumentMargin(4)
        self._form = QScrollArea(widgetResizable=True)
        self._form.setFrameShape(QFrame.Shape.NoFrame)
        self.scope = Choice(
            "Which launches get the changed scalars and group size", [("This launch", False), ("Every launch", True)]
        )
        self.replay = button("Replay edits", self._replay, "Replay on the chosen device with these changes", "primary")
        self.revert = button("Revert", self._revert, "Discard all edits")
        self.problem = label(look="bad", wrap=True)
        self._editing = holding(column(self._form, self.problem, row(self.scope, STRETCH, self.revert, self.replay)))
        top = row(self.file, self.edit)
        top.setStretch(0, 1)
        layout = column(top, self.editor, self.build, self._editing)
        layout.setContentsMargins(0, 4, 0, 0)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.file.chosen.connect(self._show_text)
        self.edit.toggled.connect(self._show_text)
        self.editor.textChanged.connect(self._keep_text)
        session.moved.connect(self._find_code)
        session.found.connect(self._find_code)
        session.compared.connect(self._find_code)
        self._show_text()

    def set_in_view(self, in_view: bool) -> None:
        self._in_view = in_view
        self._find_code()

    def _find_code(self) -> None:
        if self._in_view:
            self._worker.run(
                partial(code_at, self._session.trace, self._session.call, self._session.place.source), self._take_code
            )

    def _take_code(self, code: Code | None) -> None:
        """Shows this program. With none, the last one stays in view."""
        self._code = code or self._code
        if self._code:
            files = self._code.files
            faulty = [place for place, (_, text) in enumerate(files) if self._fault_in(self._code, text)]
            holders = [place for place, (_, text) in enumerate(files) if self._code.line_of_kernel(text)]
            holder = next(iter(faulty + holders), 0)
            self.file.offer([(name, place) for place, (name, _) in enumerate(files)], holder)
            self._show_text()

    def _fault_in(self, code: Code, text: str) -> tuple[Finding, int] | None:
        """The selected call's first finding whose statement is in this text, and its line there."""
        for finding in self._session.findings or ():
            line = finding.kernel_line
            here = line and finding.call == self._session.call and line.program == code.program.id
            if line and here and (number := line.number_in(text)):
                return finding, number
        return None

    def _show_text(self) -> None:
        code, editing = self._code, self.edit.isChecked()
        self._editing.setVisible(editing)
        failed = self._session.divergence and self._session.divergence.log
        self.build.setVisible(bool(code and code.build and (failed or not editing)))
        for widget in self.edit, self.file:
            widget.setEnabled(code is not None)
        if not code:
            return
        own = self.file.value == 0 and code.program.source is not None
        name, text = code.files[self.file.value]
        text = self.draft.sources.get(code.program.id, text) if own else text
        self.editor.setReadOnly(True)
        if self._loaded != (code.program.id, name):
            self._loaded = code.program.id, name
            self.editor.load(text)
        self.editor.setReadOnly(not (editing and own))
        fault = self._fault_in(code, text)
        if fault:
            self.editor.mark(fault[1], TONES[fault[0].severity].replace("dim", "warn"))
        else:
            self.editor.mark(code.line_of_kernel(text))
        self._show_build(code)
        if editing:
            self._show_settings(editable_settings(code, self._session.call))

    def _show_build(self, code: Code) -> None:
        if code.build:
            divergence = self._session.divergence
            theirs = divergence.log if divergence else ""
            log = theirs or code.build.log
            options = code.build.options.strip()
            self.build.say(
                facts(
                    [
                        ("Options", tag("pre", options) if options else styled("dim", "none")),
                        ("Replay's log" if theirs else "Build log", log and tag("pre", log)),
                    ]
                )
            )
            lines = min(
                1 + len(options) // 40 + len(log.splitlines()) + len(log) // 80,
                _LINES_BELOW * (2 if theirs or code.build.status else 1),
            )
            self.build.setFixedHeight(lines * (self.fontMetrics().height() + 2) + 14)

    def _show_settings(self, shown: list[EditableSetting]) -> None:
        form, self.fields = QFormLayout(), {}
        form.setContentsMargins(0, 0, 0, 0)
        form.setVerticalSpacing(2)
        for setting in shown:
            entry = self.fields[setting.name] = field(
                {"group": "the driver's choice", "options": "none"}.get(str(setting.what), "")
            )
            entry.setText(self.draft.typed.get(setting, setting.recorded))
            entry.setCursorPosition(0)
            entry.textEdited.connect(partial(self._keep_setting, setting))
            form.addRow(label(printable(setting.name[:24]).replace("&", ""), "dim"), entry)
        self._form.setWidget(holding(form))
        self._form.setFixedHeight(min(form.sizeHint().height(), max(self.height() // 4, 50)))
        self._count_edits()

    def _keep_setting(self, setting: EditableSetting, text: str) -> None:
        self.draft.set(setting, text)
        self._count_edits()

    def _keep_text(self) -> None:
        if self._code and not self.editor.isReadOnly() and self.editor.document().isModified():
            self.editor.document().setModified(False)
            self.draft.set_source(self._code.program, self.editor.toPlainText())
            self._count_edits()

    def _count_edits(self) -> None:
        self.problem.hide()
        self.edit.setText(f"Edit ({len(self.draft)})" if len(self.draft) else "Edit")
        for widget in self.replay, self.revert:
            widget.setEnabled(len(self.draft) > 0)

    def _revert(self) -> None:
        self.draft, self._loaded = Draft(), None
        self._show_text()

    def _replay(self) -> None:
        try:
            self.replay_wanted.emit(self.draft.edits(self._session.trace, self.scope.value))
        except CltraceError as error:
            self.problem.setText(str(error))
            self.problem.show()
