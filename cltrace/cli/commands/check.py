from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cltrace.cli import options, output
from cltrace.errors import CltraceError


def command(
    file: options.TraceFile,
    against: Annotated[
        Path | None,
        typer.Option(
            metavar="DEVICES.json",
            readable=False,
            help="Also check that the program fits the devices in this output of cltrace devices --json.",
        ),
    ] = None,
    device: Annotated[
        str | None, typer.Option("--device", "-d", metavar="D", help=f"Of those, only this one: {options.DEVICE_HELP}")
    ] = None,
    fail_on: options.FailOnWords = None,
    config_file: options.ConfigFile = None,
    no_config: options.NoConfig = False,
    as_json: options.AsJson = False,
) -> None:
    """Find faults from the trace alone. Runs nothing."""
    import cltrace
    from cltrace import policy
    from cltrace.checks.against import load_devices
    from cltrace.checks.check_report import CheckReport
    from cltrace.checks.report import wrapped

    if device and not against:
        raise CltraceError("--device chooses among the devices of --against. To run on one, use cltrace diagnose.")
    devices = load_devices(against, device) if against else []
    config = options.configured(config_file, no_config, fail_on)
    with cltrace.open(file) as trace:
        with output.progress_bar() as progress:
            findings = cltrace.check(trace, devices, progress)
        report = CheckReport(trace, findings, devices)
        decision = policy.on_findings(config, report)
        if as_json:
            output.show_json({**report.to_json(), **decision.to_json()})
        else:
            output.show(wrapped(decision.after(str(report)), output.width()))
        raise typer.Exit(decision.exit_status)
