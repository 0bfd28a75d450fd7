"""Findings as a compiler would print them."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Sequence

from cltrace.checks.finding import SEVERITIES, Finding, has_error
from cltrace.model.trace import Trace
from cltrace.text import counted, printable


def _lines(finding: Finding) -> list[str]:
    call, heading = finding.call, f"{finding.severity}: {finding.kind}"
    site = call.site if call else None
    if call:
        kernel = f" {call.kernel.name}" if call.kernel else ""
        heading += f" at call {call.index}, {call.name}{kernel}" + f" ({finding.count:,} times)" * (finding.count > 1)
    lines = [f"{site}: {heading}" if site else heading]
    if site and site.text:
        lines.append(f"    {site.text}")
    lines.append(f"  {finding.message}")
    if finding.kernel_line:
        lines.append(f"  kernel source, line {finding.kernel_line.line}: {finding.kernel_line.text[:200]}")
    return [*lines, f"  Try: {finding.fix}", ""]


def tally(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(counted(counts[each], each) for each in SEVERITIES if counts[each]) or "No findings"


def wrapped(text: str, width: int | None) -> str:
    """A report for a terminal. Quoted source, which is indented most, and paths stay whole."""

    def fold(line: str) -> str:
        if not width or line.startswith("    "):
            return line
        indent = "  " * (1 + line.startswith(("  Try", "  kernel")))
        return textwrap.fill(line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)

    return "\n".join(map(fold, text.split("\n")))


def report(findings: Sequence[Finding], ending: str, not_reached: Sequence[str], details: Sequence[str] = ()) -> str:
    lines = [line for finding in findings for line in _lines(finding)]
    lines += [f"{tally(findings)}; {ending}", *details, *(f"Not reached: {each}" for each in not_reached)]
    return "\n".join(map(printable, lines))


def blind_spots(trace: Trace) -> list[str]:
    """What the rules could not look at."""
    spots = [f"part of the trace is lost ({each})" for each in trace.damage]
    if missing := int((trace.snapshots.count == 0).sum()):
        spots.append(f"the trace holds no data for {counted(missing, 'snapshot')}")
    kernels = dict.fromkeys(each.name for each in trace.kernels if each.facts.get("num_args") and not each.parameters)
    if kernels:
        spots.append(f"the parameter types of {', '.join(list(kernels)[:8])} are not known")
    return spots


def exit_status(findings: Sequence[Finding], trace: Trace) -> int:
    """A damaged trace can prove a fault, but not that there is none."""
    return 1 if has_error(findings) else 0 if trace.complete else 2
