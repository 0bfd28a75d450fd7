from __future__ import annotations

from cltrace.cli import options
from cltrace.cli.output import show, show_json


def command(file: options.TraceFile, as_json: options.AsJson = False) -> None:
    """Show the program, its devices and drivers, its errors, and what the trace lacks."""
    import cltrace
    from cltrace.summary import Summary

    with cltrace.open(file) as trace:
        summary = Summary(trace)
        if as_json:
            show_json(summary.to_json())
        else:
            show(summary.text())
