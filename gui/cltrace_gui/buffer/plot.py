"""A buffer as a curve, with its histogram and statistics."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QColor

from cltrace_gui import theme
from cltrace_gui.buffer.view import View
from cltrace_gui.controls import Choice, Key, RichLabel, button, column, row
from cltrace_gui.models import series
from cltrace_gui.models.markup import styled, table
from cltrace_gui.models.series import Curve, Floats, Summary
from cltrace_gui.models.subject import Subject, difference_text
from cltrace_gui.session import Session

_DOTTED_UP_TO = 200
_INKS = ("accent", "warn")


def _plot(bottom: str) -> Any:
    widget = pg.PlotWidget(enableMenu=False)
    widget.hideButtons()
    widget.setMouseEnabled(x=True, y=False)
    widget.setLabel("bottom", bottom)
    widget.setMinimumSize(60, 60)
    widget.getPlotItem().layout.setContentsMargins(2, 8, 12, 2)
    for side in "left", "bottom":
        widget.getAxis(side).enableAutoSIPrefix(False)
    return widget


class PlotView(View):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._tracer, self._counter = self.worker(), self.worker()
        self._whole = range(0)
        self._drawn = range(0)
        self.series = Choice("Which part of each element to plot")
        self.key, self.statistics = Key(), RichLabel(session.follow)
        self.plot, self.histogram = _plot("element"), _plot("histogram")
        self.histogram.setMouseEnabled(x=False, y=False)
        self._marks = pg.ScatterPlotItem(symbol="d", size=8, pen=None)
        self._cursor = pg.InfiniteLine()
        self.curves = [self.plot.plot(connect="finite") for _ in _INKS]
        self.bars = [self.histogram.plot(stepMode="center", fillLevel=0) for _ in _INKS]
        self.plot.addItem(self._marks)
        self.plot.addItem(self._cursor, ignoreBounds=True)
        charts = row(self.plot, self.histogram)
        charts.setStretch(0, 5)
        charts.setStretch(1, 2)
        fit = button("Fit", self._fit, "Show all elements. The wheel zooms, and dragging pans.")
        layout = column(row(self.series, self.key, fit), charts, self.statistics)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.series.chosen.connect(lambda: self.show_subject(self.subject) if self.subject else None)
        self.plot.sigXRangeChanged.connect(self._zoomed)
        self.plot.scene().sigMouseMoved.connect(lambda point: self.hovered.emit(self._offset(point)))
        self.plot.scene().sigMouseClicked.connect(self._pick)
        self._colour()

    def _colour(self) -> None:
        colours = theme.current
        for widget in self.plot, self.histogram:
            widget.setBackground(colours.base)
            for side in "left", "bottom":
                widget.getAxis(side).setPen(colours.line)
                widget.getAxis(side).setTextPen(colours.dim)
        for place, (name, curve, bars) in enumerate(zip(_INKS, self.curves, self.bars, strict=True)):
            ink = QColor(colours.kinds[2] if place else getattr(colours, name))
            curve.setPen(ink)
            curve.setSymbolPen(ink)
            curve.setSymbolBrush(ink if place else None)
            curve.setSymbolSize(5 if place else 10)  # a dot inside a ring, where both agree
            bars.setPen(ink)
            bars.setBrush(ink.red(), ink.green(), ink.blue(), 70)
        self._marks.setBrush(colours.bad)
        self._cursor.setPen(colours.dim, style=Qt.PenStyle.DashLine)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self.layout():
            self._colour()

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None)

    def show_subject(self, subject: Subject) -> None:
        self.subject, choices = subject, series.series_choices(subject.format)
        self.series.offer(choices, self.series.value)
        self.series.setVisible(len(choices) > 1)
        names = [side.name for side in subject.sides]
        entries = list(zip(("accent", "read"), names, strict=False))
        if len(names) > 1:
            entries.append(
                (
                    "divergence" if subject.difference and subject.difference.count else "",
                    f"Difference: {difference_text(subject)}",
                )
            )
        self.key.show_entries(*entries)
        self._drawn = range(0)
        if self._whole != range(subject.format.count):
            self._whole = range(subject.format.count)
            self.plot.setLimits(xMin=-1, xMax=len(self._whole), minXRange=min(4, len(self._whole)))
            self._fit()
        self._zoomed()
        if subject.format.count > series.POINTS**2:
            self.statistics.say(styled("dim", "Reading…"))
            for item in *self.curves, *self.bars, self._marks:
                item.clear()
        self._counter.run(partial(series.summarise, subject, self.series.value), partial(self._take_summary, names))

    def _fit(self) -> None:
        self.plot.setXRange(-1, len(self._whole), padding=0)

    def _zoomed(self) -> None:
        subject, chosen, (low, high) = self.subject, self.series.value, self.plot.viewRange()[0]
        seen = self._whole[max(math.floor(low), 0) : math.ceil(high) + 1]
        if subject and seen != self._drawn:
            self._drawn = seen
            self._tracer.run(
                lambda: (
                    [series.curve(subject.format, side, chosen, seen) for side in subject.sides],
                    series.differing(subject, seen),
                ),
                self._take_curves,
            )

    def _take_curves(self, result: tuple[list[Curve], Floats]) -> None:
        curves, marked = result
        for place, item in enumerate(self.curves):
            x, y = curves[place] if place < len(curves) else (np.zeros(0), np.zeros(0))
            held = np.isfinite(y).any()
            item.setData(x if held else [], y if held else [], symbol="o" if len(x) <= _DOTTED_UP_TO else None)
        values = np.concatenate([curve.y[np.isfinite(curve.y)] for curve in curves])
        low, high = (values.min(), values.max()) if len(values) else (0, 1)
        room = max((high - low) or abs(high) or 1, series.NARROWEST)
        self._marks.setData(marked, np.full(len(marked), low - 0.1 * room))
        self.plot.setYRange(low - (0.15 if len(marked) else 0.08) * room, high + 0.08 * room, padding=0)

    def _take_summary(self, names: list[str], summary: Summary) -> None:
        for place, item in enumerate(self.bars):
            item.setData(summary.edges, summary.histograms[place]) if place < len(names) else item.clear()
        texts = [each.texts() for each in summary.statistics]
        rows = [(styled("dim", name), *each.values()) for name, each in zip(names, texts, strict=True)]
        self.statistics.say(table(rows, ("", *texts[0]), right=range(1, len(texts[0]) + 1)))

    def _offset(self, point: QPointF) -> int | None:
        element = round(self.plot.getViewBox().mapSceneToView(point).x())
        return self.subject.format.offset_of(element) if self.subject and element in self._whole else None

    def _pick(self, event: Any) -> None:
        if (offset := self._offset(event.scenePos())) is not None:
            self.session.set_cursor(offset)

    def show_cursor(self, offset: int | None) -> None:
        element = self.subject.format.element_at(offset) if self.subject and offset is not None else None
        self._cursor.setVisible(element is not None)
        if element is not None:
            self._cursor.setValue(element)
            if element not in self._drawn:
                self.plot.setXRange(element - len(self._drawn) / 2, element + len(self._drawn) / 2, padding=0)
