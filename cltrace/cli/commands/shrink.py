"""`cltrace shrink`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cltrace.cli import options, output


def command(
    file: options.TraceFile,
    call: options.Launch,
    folder: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FOLDER", help="For kernel.cl and reproduce.py.", readable=False),
    ],
    device: options.TwoDevices = None,
    build_options: options.SecondOptions = "",
    budget: Annotated[float, typer.Option(metavar="SECONDS", min=0, help="How long the search may take.")] = 480.0,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
    as_json: options.AsJson = False,
) -> None:
    """Make the smallest kernel on which two devices still disagree. Ctrl-C keeps the best so far."""
    from cltrace_replay.shrink import Ending, shrink

    with output.progress_bar(logged=True) as progress:
        shrunk = shrink(
            file, call, device or (), folder, options=build_options, budget=budget, timeout=timeout, progress=progress
        )
    if as_json:
        output.show_json(shrunk.to_json())
    else:
        output.show(str(shrunk))
    raise typer.Exit(output.INTERRUPTED if shrunk.ending is Ending.INTERRUPTED else output.CLEAN)
