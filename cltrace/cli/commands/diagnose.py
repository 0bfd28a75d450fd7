from __future__ import annotations

from typing import Annotated

import typer

from cltrace.cli import options, output
from cltrace.errors import CltraceError


def command(
    file: options.TraceFile,
    device: options.OneDevice = None,
    budget: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="How long the replay and the experiments may take.")
    ] = 60.0,
    timeout: options.Timeout = 30.0,
    allow_binaries: options.AllowBinaries = False,
    as_json: options.AsJson = False,
) -> None:
    """Say why: check, replay, and experiment on the launches."""
    import cltrace
    from cltrace.checks.report import wrapped
    from cltrace_replay.diagnose import diagnose

    if not budget >= 0:
        raise CltraceError("--budget takes a number of seconds, 0 or more.")
    with cltrace.open(file) as trace:
        with output.progress_bar() as progress:
            found = diagnose(
                trace, device, budget=budget, timeout=timeout, allow_binaries=allow_binaries, progress=progress
            )
        if as_json:
            output.show_json(found.to_json())
        else:
            output.show(wrapped(str(found), output.width()))
        raise typer.Exit(found.exit_status)
