"""Applies a project's configuration to a result, and says what that changed."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from cltrace.checks.acceptance import accept
from cltrace.checks.coverage import Omission
from cltrace.checks.finding import Finding, Kind, has_warning
from cltrace.compare import Comparison, Tolerance, ToleranceRule
from cltrace.conditions import FailOn
from cltrace.config import Config
from cltrace.model.trace import Trace
from cltrace.text import listed


class FindingsReport(Protocol):
    """What `check` and `diagnose` give."""

    trace: Trace
    findings: list[Finding]

    @property
    def left_out(self) -> Sequence[Omission]: ...

    @property
    def exit_status(self) -> int: ...


@dataclass
class Decision:
    """The exit status under a configuration. `notes` are sentences for the end of a report."""

    config: Config
    exit_status: int
    notes: list[str] = field(default_factory=list)
    failed_on: list[FailOn] = field(default_factory=list)

    def fail_on(self, met: Collection[FailOn]) -> None:
        """Fails if the configuration names any of these conditions, which the result meets."""
        self.failed_on = [each for each in FailOn if each in self.config.fail_on and each in met]
        if self.failed_on:
            self.exit_status = 1
            words = listed(each.value for each in self.failed_on)
            self.notes.append(f"Failed on {words}, as {self.config.fail_on_source} asks.")

    def after(self, report: str) -> str:
        """The report, followed by the notes."""
        return "\n".join([report, "", *self.notes]) if self.notes else report

    def to_json(self) -> dict[str, Any]:
        """The keys that a report's JSON gains."""
        config = {"file": str(self.config.path), "notes": self.notes} if self.config.path else None
        return {"failed_on": [each.value for each in self.failed_on], "config": config}


def on_comparison(config: Config, comparison: Comparison) -> Decision:
    """For a comparison that was made with the configuration's tolerance."""
    decision = Decision(config, comparison.exit_status, _tolerance_notes(config, comparison.a))
    decision.fail_on(_met_by(comparison))
    return decision


def on_findings(config: Config, report: FindingsReport, comparison: Comparison | None = None) -> Decision:
    """Marks the report's accepted findings first. `comparison` is that of a diagnosis's replay."""
    report.findings = accept(report.findings, config.accept)
    standing = [each for each in report.findings if each.accepted is None]
    met = {
        FailOn.WARNING: has_warning(standing),
        FailOn.NONDETERMINISTIC: any(each.kind == Kind.NONDETERMINISTIC for each in standing),
        FailOn.NOT_COMPARED: bool(report.left_out),
    }
    decision = Decision(config, report.exit_status, _tolerance_notes(config, report.trace) if comparison else [])
    decision.fail_on({each for each in met if met[each]} | _met_by(comparison))
    return decision


def _met_by(comparison: Comparison | None) -> set[FailOn]:
    return {each for each in FailOn if comparison and comparison.fails_on([each])}


def _tolerance_notes(config: Config, trace: Trace) -> list[str]:
    """A sentence for each rule that applies to a kernel's argument in the trace."""
    rules = config.tolerance.rules
    arguments = {
        (kernel.name, kernel.parameter_name(slot))
        for kernel in (trace.kernels if rules else ())
        for slot in range(kernel.num_args)
    }
    used = {next((rule for rule in rules if rule.matches(*argument)), None) for argument in arguments}
    return [
        f"Tolerance for {_target(rule)}: {_limits(rule.tolerance)}, from {config.path}."
        for rule in rules
        if rule in used
    ]


def _target(rule: ToleranceRule) -> str:
    kernel = "every kernel" if rule.kernel == "*" else f"kernel {rule.kernel}"
    return f"{kernel}, argument {rule.arg}" if rule.arg else kernel


def _limits(tolerance: Tolerance) -> str:
    numbers = {"rtol": tolerance.rtol, "atol": tolerance.atol or None, "rms": tolerance.rms}
    given = ", ".join(f"{name} {value:g}" for name, value in numbers.items() if value is not None)
    return "exact" if tolerance.exact else given or "the default"
