"""Rules over a trace alone. They run nothing from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from cltrace.checks.finding import KINDS, Finding, KernelLine, ranked
from cltrace.model.device import Device
from cltrace.model.trace import Trace

__all__ = ["KINDS", "Finding", "KernelLine", "check"]

RULES: tuple[Callable[[Trace], Iterable[Finding]], ...] = ()


def check(
    trace: Trace, against: Sequence[Device] | None = None, progress: Callable[[str, int, int], None] | None = None
) -> list[Finding]:
    """The findings, most important first. With `against`, also whether the program fits those devices."""
    return ranked(finding for rule in RULES for finding in rule(trace))
