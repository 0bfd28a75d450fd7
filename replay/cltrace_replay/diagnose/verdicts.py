"""Turns what the rules, the replay and the experiments showed into one list, without effects whose cause is known."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from cltrace.checks import fit
from cltrace.checks.causes import traced_to_causes
from cltrace.checks.checked_device import CheckedDevice
from cltrace.checks.finding import UNDEFINED, Finding, Kind, ranked
from cltrace.checks.merging import kernel_key, merged
from cltrace.checks.rules.transfers import transfers
from cltrace.compare import Comparison, Excuse, Outcome
from cltrace.model.device import Device
from cltrace.model.trace import Trace
from cltrace_replay.diagnose.divergences import Attribution
from cltrace_replay.diagnose.experiments.repeat import ORDER_FIX
from cltrace_replay.diagnose.investigation import Investigation
from cltrace_replay.outputs import output_difference, recorded

_FIRST_FEW = 64


def _on_any_device(finding: Finding) -> Hashable:
    return finding.kind, finding.severity, finding.call, finding.arg, finding.memory, finding.tolerated


def on_target(trace: Trace, device: Device, comparison: Comparison | None, known: list[Finding]) -> Iterator[Finding]:
    """The rules again, for the device that the replay ran on, less what is `known` of the recording's."""
    seen = set(map(_on_any_device, known))
    there = fit(trace, CheckedDevice(device, comparison.b if comparison else None))
    yield from (each for each in there if _on_any_device(each) not in seen)
    for finding in transfers(comparison.b) if comparison else ():
        call = trace.find(finding.call.index) if finding.call else None
        if call and finding.kind == Kind.TRANSFER_MISMATCH:
            yield replace(finding, call=call, message=f"In the replay on {device.name}: {finding.message}")


def settle(investigation: Investigation) -> list[Finding]:
    """The final findings, most important first."""
    findings, comparison = merged(investigation.findings), investigation.comparison
    if comparison:
        unsteady = np.flatnonzero(comparison.outcomes == Outcome.NONDETERMINISTIC)[:_FIRST_FEW].tolist()
        findings += filter(None, (_nondeterministic(investigation, comparison, each) for each in unsteady))
    attribution = Attribution(investigation, _without_effects(findings))
    for divergence in comparison.divergences if comparison else ():
        attribution.account_for(divergence)
    return ranked(traced_to_causes([_located(investigation, each) for each in attribution.findings]))


def _without_effects(findings: list[Finding]) -> list[Finding]:
    by_kernel: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        by_kernel.setdefault(kernel_key(finding.call), []).append(finding)
    return [each for each in findings if not any(_follows(each, cause) for cause in by_kernel[kernel_key(each.call)])]


def _follows(finding: Finding, cause: Finding) -> bool:
    """Whether it only tells how the other fault of the same kernel shows."""
    varies = finding.kind is Kind.NONDETERMINISTIC or (finding.kind, finding.severity) == (Kind.ROUNDING, "note")
    if cause.kind is Kind.OPTIMISATION_DEPENDENT:
        return varies
    if cause.severity != "error" or cause.kind not in UNDEFINED | {Kind.MISSING_DEPENDENCY}:
        return False
    if cause.kind is Kind.UNAWAITED_COPY and finding.kind is Kind.DATA_RACE and finding.arg:
        return cause.arg in (None, finding.arg)
    # To the experiment on local memory, a read that overtakes its write looks like a read of what nothing wrote.
    unset_local = (finding.kind, finding.severity, finding.memory) == (Kind.UNINITIALISED_READ, "warning", None)
    return (
        varies or unset_local or (finding.kind is Kind.OPTIMISATION_DEPENDENT and cause.kind is not Kind.ACCESS_FLAGS)
    )


def _located(investigation: Investigation, finding: Finding) -> Finding:
    found = investigation.located.get(finding.call) if finding.call else None
    if found is None or finding.kind not in (Kind.DIVERGENCE, Kind.OPTIMISATION_DEPENDENT):
        return finding
    message = f"{finding.message} {found.evidence}".strip()
    return replace(
        finding, message=message, kernel_line=found.kernel_line, work_item=found.work_item, values=found.values
    )


def _nondeterministic(investigation: Investigation, comparison: Comparison, position: int) -> Finding | None:
    call = investigation.trace.calls[position]
    remark = comparison.remark(call) or ""
    known = (each.call for each in investigation.findings if each.kind is Kind.NONDETERMINISTIC)
    if comparison.excuse(call) not in (Excuse.PERMUTED, Excuse.VARIES):
        return None
    if kernel_key(call) in map(kernel_key, known):
        return None
    ours, theirs = recorded(investigation.trace, call), recorded(comparison.b, call)
    varied = output_difference(call, ours, theirs) if ours and theirs else None
    message = f"The replay differs in {varied or 'its result'}, which may be no fault: {remark}."
    return Finding(call, Kind.NONDETERMINISTIC, "note", message, ORDER_FIX, varied.argument.name if varied else None)
