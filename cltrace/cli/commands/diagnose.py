from __future__ import annotations

from pathlib import Path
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
    keep: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Keep the diagnosis in a copy of the trace.", readable=False
        ),
    ] = None,
    source: options.Sources = None,
    build_options: options.BuildOptions = None,
    scalar: options.Scalars = None,
    local_size: options.LocalSizes = None,
    timeout: options.Timeout = 30.0,
    allow_binaries: options.AllowBinaries = False,
    fail_on: options.FailOnWords = None,
    config_file: options.ConfigFile = None,
    no_config: options.NoConfig = False,
    as_json: options.AsJson = False,
) -> None:
    """Say why: check, replay, and experiment on the launches.

    With edits, also say which findings went, stayed and came.
    """
    import cltrace
    from cltrace import policy
    from cltrace.checks.report import wrapped
    from cltrace_replay.diagnose import diagnose
    from cltrace_replay.edit_options import parse_edits

    if not budget >= 0:
        raise CltraceError("--budget takes a number of seconds, 0 or more.")
    config = options.configured(config_file, no_config, fail_on)
    with cltrace.open(file) as trace:
        edits = parse_edits(trace, source or (), build_options or (), scalar or (), local_size or ())
        with output.progress_bar() as progress:
            found = diagnose(
                trace,
                device,
                budget=budget,
                timeout=timeout,
                tolerance=config.tolerance,
                allow_binaries=allow_binaries,
                edits=edits,
                output=keep,
                progress=progress,
            )
        decision = policy.on_findings(config, found, found.comparison)
        if as_json:
            output.show_json({**found.to_json(), **decision.to_json()})
        else:
            output.show(wrapped(decision.after(str(found)), output.width()))
        if keep:
            output.say(f"cltrace: Wrote {keep}. cltrace check, info and view show its diagnosis.")
        raise typer.Exit(decision.exit_status)
