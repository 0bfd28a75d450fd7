from __future__ import annotations

from typing import Annotated

import typer

from cltrace.cli import options
from cltrace.cli.output import say, show
from cltrace.cli.ranges import parse_range

_ONLY_HELP = "Only these functions, such as 'clEnqueue*', or a category: launch, read, write, copy, map, build, wait."


def command(
    file: options.TraceFile,
    calls: Annotated[str | None, typer.Option("--range", metavar="A:B", help="Only calls A up to B.")] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="GLOB", help=_ONLY_HELP)] = None,
    kernel: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Only calls on these kernels.")] = None,
    buffer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only calls on this buffer, by name or id.")
    ] = None,
    errors: Annotated[bool, typer.Option("--errors", help="Only calls that failed or never returned.")] = False,
    times: Annotated[bool, typer.Option("--times", help="Show when each call was made, and its device time.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """List the calls, one a line."""
    import cltrace
    from cltrace import listing

    within = parse_range(calls)
    with cltrace.open(file) as trace:
        chosen = listing.select(trace, within, only or (), kernel or (), buffer, errors)
        for line in listing.lines(trace, chosen, as_json, times):
            show(line)
        if not chosen.any():
            say("No call passes these filters." if len(chosen) else "The trace has no calls.")
        for damage in trace.damage:
            say(f"The trace is incomplete: {damage}.")
