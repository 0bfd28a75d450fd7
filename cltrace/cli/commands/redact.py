from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cltrace.cli.options import TraceFile
from cltrace.cli.output import say


def command(
    file: TraceFile,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The trace to write.", readable=False)],
    data: Annotated[bool, typer.Option("--data", help="Leave out buffer contents too.")] = False,
) -> None:
    """Make a trace fit to send: without paths and Python source, or without data too."""
    from cltrace.derive import redact
    from cltrace.model.trace import open as open_trace

    with open_trace(file) as trace:
        for warning in redact(trace, output, data):
            say(warning)
    kept = "and scalar arguments" if data else "scalar arguments and buffer contents"
    say(f"Wrote {output}. It still holds the kernels' source, the devices' properties{' ' if data else ', '}{kept}.")
