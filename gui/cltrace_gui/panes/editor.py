"""An OpenCL C editor with line numbers and highlighting."""

from __future__ import annotations

import re

from PySide6.QtCore import QEvent, QPoint, QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent, QSyntaxHighlighter, QTextCursor, QTextFormat
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QWidget

from cltrace_gui import theme

_KEYWORDS = """kernel global local constant private read_only write_only read_write attribute__ const volatile restrict
static inline extern typedef struct union enum sizeof if else for while do switch case default break continue
return goto"""
_TOKENS = re.compile(
    rf"""(?P<dim>//.*|/\*.*?(?:\*/|$))
    |(?P<good>"(?:\\.|[^"\\])*"|\b\d[\w.]*)
    |(?P<keyword>^\s*\#\s*\w+|\b(?:__)?(?:{"|".join(_KEYWORDS.split())})\b)
    |(?P<accent>\b(?:u?(?:char|short|int|long)|half|float|double)(?:2|3|4|8|16)?\b|\b(?:void|bool|unsigned|\w+_t)\b)
    |(?P<warn>\b(?:get_\w+|barrier|atomic_\w+|(?:read|write)_image\w+|CLK_\w+)\b)""",
    re.VERBOSE,
)
_IN_COMMENT = 1
_LONGEST_LINE = 2000


class _Highlighter(QSyntaxHighlighter):
    """Colours only the lines that have been in view, since generated kernels run to many thousands."""

    seen: set[int]

    def highlightBlock(self, text: str) -> None:
        start = 0
        if self.previousBlockState() == _IN_COMMENT:
            start = text.find("*/") + 2 if "*/" in text else len(text)
            self.setFormat(0, start, QColor(theme.current.dim))
        still = self.previousBlockState() == _IN_COMMENT and "*/" not in text
        if "/*" in text or self.currentBlock().blockNumber() in self.seen:
            for token in _TOKENS.finditer(text, start, _LONGEST_LINE):
                self.setFormat(token.start(), len(token[0]), QColor(getattr(theme.current, token.lastgroup or "text")))
                still = token[0].startswith("/*") and not token[0].endswith("*/") and len(text) <= _LONGEST_LINE
        self.setCurrentBlockState(int(still))


class _Gutter(QWidget):
    def __init__(self, editor: Editor) -> None:
        super().__init__(editor)
        self._editor = editor

    def paintEvent(self, event: QPaintEvent) -> None:
        editor = self._editor
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.current.base)
            painter.setPen(theme.current.dim)
            painter.setFont(editor.font())
            for number in editor.lines_in_view():
                top = editor.cursorRect(QTextCursor(editor.document().findBlockByNumber(number))).top()
                painter.drawText(
                    QRect(0, top, self.width() - 6, editor.fontMetrics().height()),
                    Qt.AlignmentFlag.AlignRight,
                    str(number + 1),
                )


class Editor(QPlainTextEdit):
    def __init__(self) -> None:
        super().__init__(readOnly=True)
        self.marked: tuple[int, str] | None = None
        self._gutter = _Gutter(self)
        self._highlighter = _Highlighter(self.document())
        self._highlighter.seen = set()
        self.setProperty("framed", True)
        self.setAccessibleName("Kernel source")
        self.setFont(theme.fixed_font())
        self.setTabStopDistance(4 * self.fontMetrics().horizontalAdvance(" "))
        self.blockCountChanged.connect(self._fit_gutter)
        self.updateRequest.connect(self._colour_view, Qt.ConnectionType.QueuedConnection)

    def load(self, text: str) -> None:
        self._highlighter.seen = set()
        self.setPlainText(text)

    def mark(self, line: int | None, tone: str = "accent") -> None:
        """Tints a line, counted from 1, and brings it near the top."""
        self.marked = (line, tone) if line else None
        self._tint()
        if line:
            top = max(line - 1 - (1 if tone == "accent" else len(self.lines_in_view()) // 3), 0)
            self.verticalScrollBar().setValue(self.document().findBlockByNumber(top).firstLineNumber())

    def _tint(self) -> None:
        selections = []
        if self.marked:
            selection = QTextEdit.ExtraSelection()
            selection.cursor = QTextCursor(self.document().findBlockByNumber(self.marked[0] - 1))
            selection.format.setBackground(QColor(theme.current.of_tone(self.marked[1])[1]))
            selection.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
            selections.append(selection)
        self.setExtraSelections(selections)

    def lines_in_view(self) -> range:
        return range(
            self.firstVisibleBlock().blockNumber(),
            self.cursorForPosition(QPoint(0, self.viewport().height())).blockNumber() + 1,
        )

    def _colour_view(self) -> None:
        self._gutter.update()
        for number in set(self.lines_in_view()) - self._highlighter.seen:
            self._highlighter.seen.add(number)
            self._highlighter.rehighlightBlock(self.document().findBlockByNumber(number))

    def _fit_gutter(self) -> None:
        width = self.fontMetrics().horizontalAdvance(f"{self.blockCount():02}") + 12
        self.setViewportMargins(width, 0, 0, 0)
        self._gutter.setGeometry(self.contentsRect().left(), self.contentsRect().top(), width, self.viewport().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_gutter()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and hasattr(self, "_highlighter"):
            self._highlighter.seen = set()
            self._tint()
        super().changeEvent(event)
