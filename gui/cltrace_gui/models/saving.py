"""Writes one side of a buffer to a file, a window at a time."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from cltrace.errors import NotRecordedError
from cltrace.store.output import replacing
from cltrace_gui.models.formats import Format
from cltrace_gui.models.interrupt import checkpoint
from cltrace_gui.models.subject import Side

_WINDOW = 8 << 20


def save_side(side: Side, layout: Format | None, path: Path) -> None:
    """Saves as .npy in the format `layout`, or with no format as the buffer's own bytes."""
    if not side.state.complete:
        raise NotRecordedError(
            "The trace holds only part of these bytes, so a file would have made-up ones. Save it after a launch."
        )
    written = layout or Format(np.dtype(np.uint8), (side.state.size,))
    with replacing(path) as partial, partial.open("wb") as file:
        if layout:
            header = np.lib.format.header_data_from_array_1_0(np.empty(0, layout.element.base))
            np.lib.format.write_array_header_2_0(file, header | {"shape": layout.shape + layout.element.shape})
        step = max(_WINDOW // written.size, 1)
        for first in range(0, written.count, step):
            checkpoint()
            file.write(written.read(side.state, first, min(step, written.count - first)).tobytes())
