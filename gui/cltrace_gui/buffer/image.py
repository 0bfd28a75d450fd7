"""A buffer as pictures: one side, or two with their difference, under one zoom."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QPointF, QSizeF, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QLineEdit, QSlider, QWidget

from cltrace.store.output import replacing, unwritable
from cltrace_gui.buffer.canvas import Camera, Canvas, Picture
from cltrace_gui.buffer.view import View
from cltrace_gui.controls import Choice, Key, Line, button, column, explaining, field, holding, label, restyle, row
from cltrace_gui.models import pictures
from cltrace_gui.models.colours import INFINITY, NAN
from cltrace_gui.models.pictures import Drawing, Look, Plane, Tile
from cltrace_gui.models.subject import Subject, difference_text
from cltrace_gui.session import Session


def _drawn(subject: Subject, look: Look, tile: Tile | None = None) -> tuple[Drawing, list[Picture]]:
    drawing = pictures.draw(subject, look, tile)
    return drawing._replace(layers=[]), [Picture.of(drawing.tile, layer) for layer in drawing.layers]


class Panel(QWidget):
    def __init__(self, camera: Camera) -> None:
        super().__init__()
        self.title, self.canvas = Line(), Canvas(camera)
        self.setLayout(column(self.title, self.canvas, spacing=2))


class ImageView(View):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._painter, self._detailer = self.worker(), self.worker()
        self._looks: dict[str, Look] = {}
        self._plane: Plane | None = None
        self._drawing: Drawing | None = None
        self._cursor: int | None = None
        self._across = 0, 0
        self.camera = Camera(self)
        self.panels = [Panel(self.camera) for _ in range(3)]
        self.channels = Choice("Which channels to show")
        self.colours = Choice("The colour map", pictures.COLOUR_MAPS.items())
        self.low, self.high = (
            field("", 8, f"The value shown as {end}. Empty: from the data") for end in ("darkest", "brightest")
        )
        self.slice = explaining(QSlider(Qt.Orientation.Horizontal), "Which slice of the volume to show")
        self.slice.setFixedWidth(120)
        self._slice_name = label(look="dim")
        self.key = Key()
        self.fit = button("Fit", self.camera.look, "Show the whole picture (F). The wheel zooms, and dragging pans.")
        actual = button(
            "1:1", lambda: self.camera.look(self._focus(), 1 / self.devicePixelRatioF()), "One element to a pixel"
        )
        self._grid = QGridLayout()
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._stage = holding(self._grid)
        controls = row(
            self.channels,
            self.colours,
            label("Range", "dim"),
            self.low,
            self.high,
            self.slice,
            self._slice_name,
            self.key,
            self.fit,
            actual,
        )
        self.setLayout(column(controls, self._stage))
        self.channels.chosen.connect(lambda channels: self._change(channels=channels, low=None, high=None))
        self.colours.chosen.connect(lambda colours: self._change(colours=colours))
        self.slice.valueChanged.connect(lambda number: self._change(slice=number))
        for name, entry in ("low", self.low), ("high", self.high):
            entry.editingFinished.connect(partial(self._set_limit, name, entry))
        for panel in self.panels:
            panel.canvas.picked.connect(self._pick)
            panel.canvas.hovered.connect(lambda x, y: self.hovered.emit(self._offset(x, y)))
            self._grid.addWidget(panel)
        self.setFocusProxy(self.panels[0].canvas)
        self.camera.moved.connect(self._draw_detail)

    def look_of(self, subject: Subject) -> Look:
        return self._looks.get(subject.key, Look())

    @property
    def look(self) -> Look:
        return self.look_of(self.subject) if self.subject else Look()

    def _change(self, **changes: Any) -> None:
        if self.subject and replace(self.look, **changes) != self.look:
            self._looks[self.subject.key] = replace(self.look, **changes)
            self.show_subject(self.subject)

    def _set_limit(self, name: str, entry: QLineEdit) -> None:
        try:
            limit = float(entry.text()) if entry.text().strip() else None
        except ValueError:
            limit = math.nan
        wrong = limit is not None and not math.isfinite(limit)
        restyle(entry, "wrong", wrong)
        if not wrong:
            self._change(**{name: limit})

    def show_subject(self, subject: Subject) -> None:
        if self.subject and self.subject.key != subject.key:
            self._cursor = None
        self.subject = subject
        self._detailer.cancel()
        self._painter.run(partial(_drawn, subject, self.look), partial(self._take, subject))

    def _take(self, subject: Subject, result: tuple[Drawing, list[Picture]]) -> None:
        (self._drawing, drawn), plane = result, Plane(subject.format)
        self._plane = plane
        titles = [side.label for side in subject.sides] + [
            f"{'Difference' if subject.limit else 'Change'}: {difference_text(subject)}"
        ]
        notes = ["Not recorded" if side.state.blank else "" for side in subject.sides] + [""]
        for place, panel in enumerate(self.panels):
            panel.setVisible(place < len(drawn))
            panel.canvas.pictures = drawn[place : place + 1]
            if place < len(drawn):
                panel.title.say(titles[place])
                panel.title.setVisible(len(drawn) > 1)
                panel.canvas.note = notes[place]
                panel.canvas.setAccessibleName(titles[place])
        self._show_controls(subject, plane, self._drawing)
        if QSizeF(plane.width, plane.height) != self.camera.size:
            self.camera.size, self.camera.scale = QSizeF(plane.width, plane.height), None
        self._arrange()
        self._place_cursor()
        self.camera.look(self.camera.centre, self.camera.scale)

    def _show_controls(self, subject: Subject, plane: Plane, drawing: Drawing) -> None:
        look, choices = self.look, pictures.channel_choices(subject.format)
        self.channels.offer(choices, pictures.channels_of(subject.format, look))
        self.channels.setVisible(len(choices) > 1)
        self.colours.choose(look.colours)
        self.colours.setVisible(not self.channels.value.startswith("rgb"))
        for entry, chosen, used in zip((self.low, self.high), (look.low, look.high), drawing.range, strict=True):
            entry.setPlaceholderText(f"{used:.4g}")
            entry.setText("" if chosen is None else f"{chosen:g}")
        self.slice.blockSignals(True)
        self.slice.setRange(0, min(plane.slices - 1, 2**31 - 1))
        self.slice.setValue(plane.slice_of(look))
        self._slice_name.setText(f"slice {plane.slice_of(look)} of {plane.slices}" if plane.slices > 1 else "")
        self.slice.blockSignals(False)
        self.slice.setVisible(plane.slices > 1)
        difference, step = subject.difference, drawing.tile.rows.step
        entries = [
            (drawing.special["NaN"], NAN, "NaN"),
            (drawing.special["infinity"], INFINITY, "infinite"),
            (
                difference and difference.count,
                pictures.LEAST,
                "differs" if subject.limit else "changed",
            ),
            (
                difference and difference.largest,
                pictures.MOST,
                f"by up to {difference.largest if difference else 0:.3g}",
            ),
            (difference and difference.unequal > difference.count, pictures.ROUNDING, "rounding"),
            (step > 1, None, f"1 in {step} shown; zoom in for all"),
            (plane.wrapped, None, f"wrapped at {plane.width}"),
            (not all(side.state.complete for side in subject.sides), None, "hatched: not recorded"),
        ]
        self.key.show_entries(
            *(
                ("#{:02x}{:02x}{:02x}".format(*colour) if colour else "", words)
                for wanted, colour, words in entries
                if wanted
            )
        )

    def _arrange(self) -> None:
        """Lays the pictures out in a row, a column or a square, whichever shows them largest."""
        count, size = sum(bool(panel.canvas.pictures) for panel in self.panels) or 1, self.camera.size

        def scale(across: int) -> float:
            height = self._stage.height() / math.ceil(count / across) - 2 * self.fontMetrics().height()
            return min(self._stage.width() / across / size.width(), height / size.height()) * (
                1 if across == count else 0.8
            )

        across = max(range(count, 0, -1), key=scale)
        if (across, count) != self._across:
            self._across = across, count
            # Each takes two columns, so that a third picture can stand in the middle below two.
            for place, panel in enumerate(self.panels):
                down, along = divmod(place, across)
                self._grid.removeWidget(panel)
                self._grid.addWidget(panel, down, 2 * along + (down > 0 and across == 2), 1, 2)
            for line in range(2 * len(self.panels)):
                self._grid.setColumnStretch(line, int(line < 2 * across))
                self._grid.setRowStretch(line, int(line * across < count))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _draw_detail(self) -> None:
        subject, plane, drawing, seen = self.subject, self._plane, self._drawing, self.panels[0].canvas.seen
        if subject and plane and drawing and drawing.tile.rows.step > 1 and not self._painter.busy:
            tile = plane.tile(int(seen.top()), int(seen.left()), math.ceil(seen.bottom()), math.ceil(seen.right()))
            if tile.rows and tile.columns and tile.rows.step < drawing.tile.rows.step:
                look = replace(self.look, low=drawing.range[0], high=drawing.range[1])
                self._detailer.run(partial(_drawn, subject, look, tile), self._take_detail)

    def _take_detail(self, result: tuple[Drawing, list[Picture]]) -> None:
        for panel, picture in zip(self.panels, result[1], strict=False):
            panel.canvas.pictures[1:] = [picture]
            panel.canvas.update()

    def _offset(self, x: int, y: int) -> int | None:
        element = self._plane.element(self.slice.value(), y, x) if self._plane else None
        return self._plane.format.offset_of(element) if self._plane and element is not None else None

    def _pick(self, x: int, y: int) -> None:
        if (offset := self._offset(x, y)) is not None:
            self.session.set_cursor(offset)

    def _focus(self) -> QPointF:
        return QPointF(*self.camera.cursor) if self.camera.cursor else self.camera.centre

    def _cursor_place(self, plane: Plane | None) -> tuple[int, int, int] | None:
        element = plane.format.element_at(self._cursor) if plane and self._cursor is not None else None
        return plane.place(element) if plane and element is not None else None

    def _place_cursor(self) -> None:
        place = self._cursor_place(self._plane)
        self.camera.cursor = (place[2], place[1]) if place and place[0] == self.slice.value() else None

    def show_cursor(self, offset: int | None) -> None:
        moved, self._cursor = offset != self._cursor, offset
        if moved and self.subject and (place := self._cursor_place(Plane(self.subject.format))):
            self._change(slice=place[0])
        self._place_cursor()
        hidden = moved and self.camera.cursor and not self.panels[0].canvas.seen.contains(self._focus())
        self.camera.look(self._focus() if hidden else self.camera.centre, self.camera.scale)


def save_picture(subject: Subject, look: Look, place: int, path: Path) -> None:
    """Saves the picture at `place` as a PNG. The sides come first, and then their difference."""
    image = _drawn(subject, look)[1][place].levels[0]
    with replacing(path) as partial_file:
        if not image.save(str(partial_file), "PNG"):  # type: ignore[call-overload]
            raise unwritable(path, "the picture could not be saved")
