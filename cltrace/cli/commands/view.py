from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer


def command(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A .cltrace file.", show_default=False, readable=False)
    ] = None,
    other: Annotated[
        Path | None,
        typer.Argument(metavar="[OTHER]", help="A second one, to compare with it.", show_default=False, readable=False),
    ] = None,
    call: Annotated[int | None, typer.Option(metavar="N", help="Select this call.")] = None,
    screenshot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Save a picture of the window instead. Needs no display.")
    ] = None,
) -> None:
    """Open the desktop app. `cltrace FILE` does the same."""
    from cltrace_gui.app import run

    raise typer.Exit(run(file, other, call, screenshot))
