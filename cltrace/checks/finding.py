"""What a rule or an experiment found, and how findings are folded and ranked."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from cltrace.model.call import NOWHERE, Call

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")

# Causes come before the kinds that they can bring about.
KINDS = (
    "over-allocation-limit",
    "missing-feature",
    "work-group-limit",
    "local-memory-limit",
    "sub-buffer-alignment",
    "argument-type",
    "invalidated-map-read",
    "host-memory-race",
    "unmapped-host-access",
    "missing-dependency",
    "late-arguments",
    "transfer-mismatch",
    "aliased-arguments",
    "out-of-bounds",
    "data-race",
    "uninitialised-read",
    "ignored-error",
    "failed-call",
    "crash",
    "optimisation-dependent",
    "divergence",
    "first-nan",
    "nondeterministic",
    "rounding",
)


class KernelLine(NamedTuple):
    """A line of the source of the program with this id."""

    program: int
    line: int
    text: str


@dataclass(frozen=True)
class Finding:
    """`error` is for what is proved. The texts quote a stranger's trace: escape them for wherever they go."""

    call: Call | None
    kind: str
    severity: Severity
    message: str
    fix: str
    arg: str | None = None  # the kernel's parameter
    memory: int | None = None  # the id of the memory object that it is about
    related: tuple[int, ...] = ()  # the indices of other calls that it names
    kernel_line: KernelLine | None = None
    count: int = 1  # how many calls have it
    device: str | None = None  # the name of the device, for what holds only there

    def to_json(self) -> dict[str, Any]:
        return {
            **(self.call.place() if self.call else NOWHERE),
            "kind": self.kind,
            "severity": self.severity,
            "arg": self.arg,
            "message": self.message,
            "fix": self.fix,
            "count": self.count,
            "device": self.device,
            "related": self.related,
            "kernel_line": self.kernel_line and self.kernel_line._asdict(),
        }

    @property
    def rank(self) -> tuple[int, int, int]:
        return SEVERITIES.index(self.severity), KINDS.index(self.kind), self.call.index if self.call else -1

    @property
    def identity(self) -> Hashable:
        """The same for repeats of one fault: those of one line of the program, or of one line of a kernel."""
        if self.call is None:
            return self.kind, self.message
        site, kernel = self.call.site, self.call.kernel
        where = self.kernel_line[1:] if self.kernel_line else site and (site.file, site.line)
        return self.kind, self.call.name, kernel and kernel.name, self.arg, where, self.device


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Most important first, with repeats folded into the gravest and earliest."""
    kept: dict[Hashable, Finding] = {}
    counts: dict[Hashable, dict[Call | None, int]] = {}
    for finding in sorted(findings, key=lambda finding: finding.rank):
        identity = finding.identity
        kept.setdefault(identity, finding)
        counts.setdefault(identity, {}).setdefault(finding.call, finding.count)
    folded = [replace(finding, count=sum(counts[identity].values())) for identity, finding in kept.items()]
    errors = {finding.call: KINDS.index(finding.kind) for finding in folded if finding.severity == "error"}

    def with_causes_first(finding: Finding) -> tuple[int, int, int]:
        severity, kind, index = finding.rank
        return 0 if finding.severity == "warning" and kind < errors.get(finding.call, -1) else severity, kind, index

    return sorted(folded, key=with_causes_first)


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)
