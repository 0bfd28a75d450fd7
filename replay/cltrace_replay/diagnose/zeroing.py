"""Unset variables make a launch follow any change around it. An experiment rules them out before it blames that."""

from __future__ import annotations

from collections.abc import Sequence

from cltrace.model.call import Call
from cltrace.model.device import Device
from cltrace.source import Unrewritable, filled
from cltrace.source.tree import Space
from cltrace_replay.edits import Edits


def zeroed(call: Call, device: Device, spaces: Sequence[Space] = (Space.PRIVATE, Space.LOCAL)) -> Edits | None:
    """Edits after which the kernel's variables in those spaces start as zero. None if it can't be rewritten."""
    assert call.kernel
    source = call.kernel.source_on(device)
    try:
        return Edits(sources={source.program: filled(source, 0, call.local_sizes, spaces)})
    except Unrewritable:
        return None
