"""`cltrace inspect`."""

from __future__ import annotations

import re
from typing import Annotated

import typer

from cltrace.cli import options, output
from cltrace.errors import CltraceError

_NUMBERS = r"\s*(\d{1,18}(?:\s*,\s*\d{1,18})*)\s*"


def command(
    file: options.TraceFile,
    call: options.Launch,
    item: Annotated[str | None, typer.Option(metavar="X[,Y,Z]", help="The work-item, by its global id.")] = None,
    element: Annotated[
        str | None, typer.Option(metavar="ARG:I", help="The work-item that wrote this element of an argument.")
    ] = None,
    device: options.TwoDevices = None,
    build_options: options.SecondOptions = "",
    steps: Annotated[int, typer.Option(metavar="N", min=1, help="Keep at most this many steps.")] = 10_000,
    unfolded: Annotated[bool, typer.Option("--all", help="Print every round of each loop.")] = False,
    exact: Annotated[bool, typer.Option("--exact", help="Count rounding as a difference.")] = False,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
    as_json: options.AsJson = False,
) -> None:
    """Show what one work-item did, statement by statement; on two devices, up to the first that differs."""
    import cltrace

    ids, target = _item(item) if item is not None else None, _element(element) if element is not None else None
    with cltrace.open(file) as trace:
        with output.progress_bar() as progress:
            found = cltrace.inspect(
                trace,
                call,
                device or (),
                item=ids,
                element=target,
                options=build_options,
                max_steps=steps,
                exact=exact,
                timeout=timeout,
                progress=progress,
            )
        if as_json:
            output.show_json(found.to_json())
        else:
            output.show(found.text(fold=not unfolded))
    raise typer.Exit(found.exit_status)


def _item(text: str) -> list[int]:
    if not (found := re.fullmatch(_NUMBERS, text.strip("()[]"))):
        raise CltraceError(f"--item takes a global id such as 17 or 3,5, not {text!r}.")
    return [int(each) for each in found[1].split(",")]


def _element(text: str) -> tuple[str, list[int]]:
    if not (found := re.fullmatch(rf"\s*(\w+)\s*(?::\[?|\[){_NUMBERS}\]?", text)):
        raise CltraceError(f"--element takes an argument and an index, such as out:17 or out:3,5, not {text!r}.")
    return found[1], [int(each) for each in found[2].split(",")]
