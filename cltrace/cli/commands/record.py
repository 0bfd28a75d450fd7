"""`cltrace record`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cltrace.cli.options import parse_range
from cltrace.cli.output import say
from cltrace.errors import CltraceError

if TYPE_CHECKING:
    from cltrace_recorder.collector import Written

SETTINGS = {"allow_interspersed_args": False}


def command(
    words: Annotated[
        list[str], typer.Argument(metavar="COMMAND...", help="Such as: python app.py", show_default=False)
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Replace this file.", readable=False)
    ] = None,
    snapshots: Annotated[str, typer.Option(metavar="all|none", help="none keeps only calls and host inputs.")] = "all",
    kernel: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Keep results only of these kernels. Repeatable.")
    ] = None,
    launches: Annotated[
        str | None, typer.Option(metavar="A:B", help="Keep results only of these launches, counted from 0.")
    ] = None,
    max_size: Annotated[str | None, typer.Option(metavar="SIZE", help="Keep each trace under this, say 500MB.")] = None,
    limit: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=SIZE", help="Report a smaller device limit, say max_work_group_size=256."),
    ] = None,
    limits_of: Annotated[
        Path | None,
        typer.Option(metavar="DEVICES.json", help="Report limits that fit these devices.", readable=False),
    ] = None,
    device_times: Annotated[bool, typer.Option(help="Turn on profiling, which slows a GPU's short launches.")] = True,
) -> None:
    """Run a command, and write a trace of each process that uses pyopencl."""
    from cltrace.capture.spool_paths import new_prefix
    from cltrace.store.output import check_writable
    from cltrace_recorder.choices import Choices, parse_size
    from cltrace_recorder.launcher import Program, default_name

    limits = _smallest_limits(limits_of) if limits_of else {}
    for name, _, value in (each.partition("=") for each in limit or ()):
        limits[name.strip().lower().removeprefix("cl_device_")] = parse_size(value, f"--limit {name}=")
    cap = None if max_size is None else parse_size(max_size, "--max-size")
    choices = Choices(snapshots, kernel or (), parse_range(launches, "--launches"), cap, limits, device_times)
    path = output or default_name(words)
    check_writable(path, replace=output is not None)
    prefix = new_prefix()
    program = Program(words, choices.settings(prefix, children=True))

    from cltrace_recorder.collector import Collector  # slow to load, so after the program has started

    collector = Collector(prefix, path, output is not None, cap)
    written = collector.run(program.ending_of, program.is_over, lambda: program.stop_waiting)
    for each in written:
        say(f"cltrace: {_summary(each)}")
    if not written:
        isolated = any(word in ("-I", "-E", "-S") for word in words)
        cause = "Python's -I, -E and -S keep the recorder out" if isolated else "Only calls through pyopencl are seen"
        say(f"cltrace: The program made no OpenCL call that could be recorded, so no trace was written. {cause}.")
    program.exit_as_it_did()


def _smallest_limits(path: Path) -> dict[str, Any]:
    from cltrace.checks.against import load_devices
    from cltrace_recorder.choices import LIMITS

    limits, devices = {}, load_devices(path)
    for name in LIMITS:
        values = [device.properties[name] for device in devices if device.properties.get(name)]
        if values:
            limits[name] = (
                min(values) if isinstance(values[0], int) else [min(each) for each in zip(*values, strict=False)]
            )
    if not limits:
        raise CltraceError(f"{path} gives no limits. Make it with: cltrace devices --json")
    return limits


def _summary(written: Written) -> str:
    from cltrace.text import byte_size, counted

    if not written.calls and written.problem:
        return f"Can't write {written.path}: {written.problem}."
    size = byte_size(written.path.stat().st_size) if written.path.exists() else "since removed"
    state = f" It is incomplete: {written.problem}." if written.problem else ""
    made = f"Wrote {written.path} ({size}, {counted(written.calls, 'call')})."
    return f"{made}{state} Next: cltrace view {shlex.quote(str(written.path))}"
