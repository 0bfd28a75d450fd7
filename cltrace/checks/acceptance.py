"""Findings that a project knows of and lets pass."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from cltrace.checks.finding import Finding


@dataclass(frozen=True)
class Accepted:
    """Accepts the findings of one kind. `kernel`, `arg` and `file` are shell patterns that narrow it.

    `file` is the end of a path: that of the program's line, or of the kernel's.
    """

    kind: str
    kernel: str | None = None
    arg: str | None = None
    file: str | None = None
    reason: str = ""

    def matches(self, finding: Finding) -> bool:
        call = finding.call
        kernel = call.kernel.name if call and call.kernel else None
        return (
            finding.kind == self.kind
            and _fits(kernel, self.kernel)
            and _fits(finding.arg, self.arg)
            and (self.file is None or any(_fits(f"/{each}", f"*/{self.file.lstrip('/')}") for each in _files(finding)))
        )


def _fits(name: str | None, pattern: str | None) -> bool:
    return pattern is None or (name is not None and fnmatchcase(name, pattern))


def _files(finding: Finding) -> list[str]:
    places = finding.call and finding.call.site, finding.kernel_line
    return [place.file.replace("\\", "/") for place in places if place and place.file]


def accept(findings: Iterable[Finding], rules: Sequence[Accepted]) -> list[Finding]:
    """Gives each finding that a rule matches that rule's reason, and moves it to the end."""
    marked = []
    for finding in findings:
        rule = next((each for each in rules if each.matches(finding)), None)
        marked.append(replace(finding, accepted=rule.reason) if rule else finding)
    return sorted(marked, key=lambda finding: finding.accepted is not None)
