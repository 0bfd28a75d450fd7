"""`cltrace diff`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cltrace.cli import options
from cltrace.cli.output import progress_bar, show, show_json
from cltrace.cli.ranges import parse_range


def command(
    a: Annotated[Path, typer.Argument(metavar="A", help="The reference trace.", readable=False)],
    b: Annotated[Path, typer.Argument(metavar="B", help="Its replay, or another recording.", readable=False)],
    device: Annotated[
        str | None,
        typer.Option(
            "--device",
            "-d",
            metavar="D",
            help=f"Settle doubtful differences by experiment there. {options.DEVICE_HELP}",
        ),
    ] = None,
    exact: options.Exact = False,
    past_first: options.PastFirst = False,
    calls: Annotated[str | None, typer.Option("--range", metavar="FROM:TO", help="Only these calls of A.")] = None,
    rtol: options.Rtol = None,
    atol: options.Atol = None,
    rms: options.RmsTol = None,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
    allow_binaries: options.AllowBinaries = False,
    fail_on: options.FailOnWords = None,
    config_file: options.ConfigFile = None,
    no_config: options.NoConfig = False,
    as_json: options.AsJson = False,
) -> None:
    """Compare two traces.

    Nothing is run unless you give a device.
    """
    from cltrace import policy
    from cltrace.compare.report import report
    from cltrace_replay.diffing import diff

    config, within = options.configured(config_file, no_config, fail_on, exact, rtol, atol, rms), parse_range(calls)
    with progress_bar() as progress:
        comparison = diff(
            a,
            b,
            config.tolerance,
            past_first=past_first,
            within=within,
            progress=progress,
            device=device,
            timeout=timeout,
            allow_binaries=allow_binaries,
        )
    with comparison.a, comparison.b:
        decision = policy.on_comparison(config, comparison)
        if as_json:
            show_json({**comparison.to_json(), **decision.to_json()})
        else:
            show(decision.after(report(comparison)))
    raise typer.Exit(decision.exit_status)
