from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cltrace.cli.options import CallRange, OneCall, TraceFile, chosen_calls
from cltrace.cli.output import say
from cltrace.errors import CltraceError


def command(
    file: TraceFile,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The trace to write.", readable=False)],
    call: OneCall = None,
    span: CallRange = None,
) -> None:
    """Cut a trace down to one call or a range, with just the state that it needs to replay."""
    from cltrace.derive import trim
    from cltrace.model.trace import open as open_trace
    from cltrace.text import byte_size, counted

    calls = chosen_calls(call, span)
    if calls is None:
        raise CltraceError("Say what to keep, with --call N or --range A:B. cltrace dump lists the calls.")
    with open_trace(file) as trace:
        lacking = trim(trace, calls, output)
    for each in lacking:
        say(f"{each} A replay can't compare what depends on it.")
    with open_trace(output) as trimmed:
        say(f"Wrote {output}: {counted(len(trimmed.calls), 'call')}, {byte_size(output.stat().st_size)}.")
