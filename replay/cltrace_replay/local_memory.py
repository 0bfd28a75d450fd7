"""Rewrites a kernel so that its local memory starts with known bytes. No call can do that."""

from __future__ import annotations

from dataclasses import replace

from cltrace.model.call import Call
from cltrace.model.device import Device
from cltrace.source import Unrewritable, filled
from cltrace.source.tree import Space
from cltrace_replay.edits import Edits


def with_local_bytes(call: Call, byte: int, edits: Edits = Edits(), device: Device | None = None) -> Edits | None:
    """For `device`, or else the call's own. None if the kernel shows no local memory, or can't be rewritten."""
    if call.kernel is None:
        return None
    program = call.kernel.source.program
    kernel = call.kernel.source_on(device or call.device, edits.sources.get(program), edits.options.get(program))
    if not kernel.has_local_memory:
        return None
    try:
        source = filled(kernel, byte, call.local_sizes, [Space.LOCAL])
    except Unrewritable:
        return None
    return replace(edits, sources={**edits.sources, program: source})
