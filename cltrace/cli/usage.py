"""Words for a wrong flag. typer's own come from its validator, and change with its version."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import Any, get_args, get_type_hints

import typer

USAGE_ERRORS: tuple[type[typer.BadParameter], ...] = typer.BadParameter.__bases__  # typer exports no name for them


def explain(error: typer.BadParameter, command: Callable[..., Any] | None, args: Sequence[str]) -> str:
    """A sentence. For a wrong value it says what the option takes, from the command's annotations."""
    parameter = error.param if type(error) is typer.BadParameter else None  # its subclass is for a missing one
    if command and parameter and parameter.name:
        wanted = _wanted(list(_parts(get_type_hints(command, include_extras=True)[parameter.name])))
        flag, value = _last_given(parameter.opts, args)
        if wanted:
            return f"{flag} takes {wanted}." if value is None else f"{flag} takes {wanted}, not {value!r}."
    reason = " ".join(error.format_message().split())
    return reason if reason.endswith((".", "?")) else f"{reason}."


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for inner in get_args(annotation):
        yield from _parts(inner)


def _wanted(parts: list[Any]) -> str | None:
    from cltrace.text import listed  # it loads numpy, which --help does without

    least = next((each.min for each in parts if isinstance(each, typer.models.ParameterInfo)), None)
    bound = "" if least is None else f", {least:g} or more"
    for each in parts:
        if each is int or each is float:
            return f"a whole number{bound}" if each is int else f"a number{bound}"
        if isinstance(each, type) and not get_args(each) and issubclass(each, Enum):
            return listed([member.value for member in each], "or")
    return None


def _last_given(flags: Sequence[str], args: Sequence[str]) -> tuple[str, str | None]:
    for word, following in reversed(list(zip(args, [*args[1:], None], strict=True))):
        flag, equals, value = word.partition("=")
        if flag in flags:
            return flag, value if equals else following
    return flags[0], None
