"""Puts `cltrace record` in the list of commands. It reads its own options."""

from __future__ import annotations

import typer

from cltrace.cli import record

SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True, "allow_interspersed_args": False}


def command(context: typer.Context) -> None:
    record.run(context.args)


command.__doc__ = record.SUMMARY
