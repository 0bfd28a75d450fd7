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
    exact: options.Exact = False,
    past_first: options.PastFirst = False,
    calls: Annotated[str | None, typer.Option("--range", metavar="FROM:TO", help="Only these calls of A.")] = None,
    rtol: options.Rtol = None,
    atol: options.Atol = 0.0,
    rms: options.RmsTol = None,
    as_json: options.AsJson = False,
) -> None:
    """Compare two traces, with no device."""
    from cltrace.compare import Tolerance, diff
    from cltrace.compare.report import report

    tolerance, within = Tolerance(exact, rtol, atol, rms), parse_range(calls)
    with progress_bar() as progress:
        comparison = diff(a, b, tolerance, past_first=past_first, within=within, progress=progress)
    with comparison.a, comparison.b:
        if as_json:
            show_json(comparison.to_json())
        else:
            show(report(comparison))
    raise typer.Exit(comparison.exit_status)
