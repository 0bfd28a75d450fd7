"""Arguments and options that several commands take."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from cltrace.cli.ranges import parse_range
from cltrace.errors import CltraceError

TraceFile = Annotated[Path, typer.Argument(metavar="FILE", help="A .cltrace file.", show_default=False, readable=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DEVICE_HELP = "0:1 as in PYOPENCL_CTX, gpu, cpu, or part of a platform's or device's name."
OneDevice = Annotated[str | None, typer.Option("--device", "-d", metavar="D", help=DEVICE_HELP)]
Timeout = Annotated[
    float,
    typer.Option(metavar="SECONDS", min=0, help="Call it a hang after this long with no progress; 0 never does."),
]
AllowBinaries = Annotated[
    bool, typer.Option("--allow-binaries", help="Also run programs that the trace holds only as binaries.")
]
Exact = Annotated[bool, typer.Option("--exact", help="Allow no rounding.")]
PastFirst = Annotated[bool, typer.Option("--all", help="Go on past the first divergence.")]
Rtol = Annotated[float | None, typer.Option(min=0, help="Tolerance as a share of each value (float32: 1e-4).")]
Atol = Annotated[float, typer.Option(min=0, help="Absolute tolerance, added to the others.")]
RmsTol = Annotated[
    float | None,
    typer.Option(min=0, help="Tolerance as a share of the buffer's typical size (float32: 1e-3)."),
]
DEFAULT_TIMEOUT = 120.0
OneCall = Annotated[int | None, typer.Option("--call", metavar="N", help="One call, as cltrace dump numbers it.")]
CallRange = Annotated[str | None, typer.Option("--range", metavar="A:B", help="The calls from A up to, not with, B.")]


def chosen_calls(call: int | None, span: str | None) -> range | None:
    if call is not None and span is not None:
        raise CltraceError("Give either --call or --range, not both.")
    return parse_range(span) if call is None else range(call, call + 1)
