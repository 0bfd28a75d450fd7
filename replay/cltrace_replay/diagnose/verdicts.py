"""Turns what the replay showed into findings, and drops effects whose cause is known."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cltrace.analysis.races import is_raced
from cltrace.checks import fit
from cltrace.checks.checked_device import CheckedDevice
from cltrace.checks.evidence import reproducer
from cltrace.checks.finding import Finding, Kind
from cltrace.checks.rules.failures import failure
from cltrace.checks.rules.transfers import transfers
from cltrace.compare import Comparison, Divergence, Outcome
from cltrace.model.call import Call
from cltrace.model.device import Device
from cltrace.model.trace import Trace
from cltrace_replay.diagnose.experiments.repeat import ORDER_FIX
from cltrace_replay.diagnose.investigation import Investigation
from cltrace_replay.diagnose.outputs import output_difference, recorded

_SYMPTOMS = (Kind.IGNORED_ERROR, Kind.FAILED_CALL, Kind.CRASH, Kind.FIRST_NAN, Kind.NONDETERMINISTIC, Kind.ROUNDING)
_UNDEFINED = (
    Kind.MISSING_DEPENDENCY,
    Kind.ALIASED_ARGUMENTS,
    Kind.OUT_OF_BOUNDS,
    Kind.DATA_RACE,
    Kind.UNINITIALISED_READ,
)
_FIRST_FEW = 64


def _wherever(finding: Finding) -> Finding:
    return replace(finding, device=None, message=finding.message.replace(finding.device or "", ""))


def on_target(trace: Trace, device: Device, comparison: Comparison | None, known: list[Finding]) -> Iterator[Finding]:
    """The rules again, for the device that the replay ran on, less what is `known` of the recording's."""
    on_recording_device = set(map(_wherever, known))
    there = fit(trace, CheckedDevice(device, comparison.b if comparison else None))
    yield from (each for each in there if _wherever(each) not in on_recording_device)
    for finding in transfers(comparison.b) if comparison else ():
        call = trace.find(finding.call.index) if finding.call else None
        if call and finding.kind == Kind.TRANSFER_MISMATCH:
            yield replace(finding, call=call, message=f"In the replay on {device.name}: {finding.message}")


def settle(investigation: Investigation) -> list[Finding]:
    findings, comparison = list(investigation.findings), investigation.comparison
    if comparison:
        unsteady = np.flatnonzero(comparison.outcomes == Outcome.NONDETERMINISTIC)
        findings += filter(
            None, (_unsteady(investigation, comparison, each) for each in unsteady[:_FIRST_FEW].tolist())
        )
        for divergence in comparison.divergences:
            _account_for(investigation, divergence, findings)
    findings = [_located(investigation, each) for each in findings]
    undefined = {_kernel(each.call) for each in findings if each.kind in _UNDEFINED and each.severity == "error"}
    effects = Kind.OPTIMISATION_DEPENDENT, Kind.NONDETERMINISTIC, Kind.ROUNDING
    findings = [
        each
        for each in findings
        if _kernel(each.call) not in undefined or not (each.kind in effects or _is_unset_local(each))
    ]
    miscompiled = {_kernel(each.call) for each in findings if each.kind == effects[0]}
    return [each for each in findings if each.kind not in effects[1:] or _kernel(each.call) not in miscompiled]


def _located(investigation: Investigation, finding: Finding) -> Finding:
    found = investigation.located.get(finding.call) if finding.call else None
    if found is None or finding.kind not in (Kind.DIVERGENCE, Kind.OPTIMISATION_DEPENDENT):
        return finding
    message = f"{finding.message} {found.evidence}".strip()
    return replace(
        finding, message=message, kernel_line=found.kernel_line, work_item=found.work_item, values=found.values
    )


def _is_unset_local(finding: Finding) -> bool:
    """A read that overtakes its write looks like that too."""
    return (finding.kind, finding.severity, finding.memory) == (Kind.UNINITIALISED_READ, "warning", None)


def _kernel(call: Call | None) -> object:
    return (call.kernel.name, call.kernel.program.source) if call and call.kernel else call


def _unsteady(investigation: Investigation, comparison: Comparison, position: int) -> Finding | None:
    call = investigation.trace.calls[position]
    remark = comparison.remark(call) or ""
    known = any(
        each.kind == Kind.NONDETERMINISTIC and _kernel(each.call) == _kernel(call) for each in investigation.findings
    )
    if known or call.category != "launch" or is_raced(call) or not remark.startswith("it "):
        return None
    ours, theirs = recorded(investigation.trace, call), recorded(comparison.b, call)
    varied = output_difference(call, ours, theirs) if ours and theirs else None
    message = f"The replay differs in {varied or 'its result'}, which may be no fault: {remark}."
    return Finding(call, Kind.NONDETERMINISTIC, "note", message, ORDER_FIX, varied.argument.name if varied else None)


def _explains(finding: Finding, divergence: Divergence) -> bool:
    call, memory = divergence.call, divergence.memory
    if finding.severity == "note" or finding.call is None:
        return False
    if finding.kind in _SYMPTOMS:
        if divergence.reason == "data":
            return finding.kind == Kind.ROUNDING and "contraction off" in finding.message and finding.call == call
        return finding.call == call and bool(call.status or finding.kind == Kind.CRASH)
    if finding.call == call or call.index in finding.related:
        return True
    spoilt = call.trace.objects.memory(finding.memory).root if finding.memory and finding.severity == "error" else None
    if memory and memory.root is spoilt and call.category != "launch":
        return True
    same_line = (finding.call.name, finding.call.site) == (call.name, call.site)
    return _kernel(finding.call) == _kernel(call) or (same_line and not call.kernel)


def _account_for(investigation: Investigation, divergence: Divergence, findings: list[Finding]) -> None:
    """A suspicion that the replay bears out is proved."""
    causes = [each for each in findings if each.kind != Kind.DIVERGENCE and _explains(each, divergence)]
    if not causes:
        findings.append(_unexplained(investigation, divergence))
        return
    cause = min(causes, key=lambda each: each.rank)
    # Devices differ in what such a map starts with, also where the host goes on to clear it.
    telling = cause.kind not in (*_SYMPTOMS, Kind.INVALIDATED_MAP_READ) and divergence.reason != "status"
    if cause.severity != "error" and telling:
        message = f"{cause.message} The replay diverges at {divergence.where}: {divergence.message}."
        findings[findings.index(cause)] = replace(cause, severity="error", message=message)


def _unexplained(investigation: Investigation, divergence: Divergence) -> Finding:
    call, name = divergence.call, investigation.target.name
    export = f"For a reproducer: {reproducer(call, False)}."
    if divergence.reason == "status" and divergence.other.status:
        fix = "Compare the two devices' limits with cltrace info and cltrace devices."
        return Finding(call, Kind.FAILED_CALL, "error", f"On {name}, {failure(divergence.other)}.", fix, device=name)
    told = [
        f"In the replay on {name}: {divergence.message}.",
        *divergence.notes,
        *investigation.evidence.get(call.index, ()),
    ]
    return Finding(
        call,
        Kind.CRASH if divergence.reason in ("crash", "timeout") else Kind.DIVERGENCE,
        "warning" if divergence.reason == "timeout" else "error",
        " ".join(dict.fromkeys(told)),
        "Raise --timeout if the device is only slow."
        if divergence.reason == "timeout"
        else f"Replay on a third device to see which is the odd one out. {export}",
        divergence.arg,
        divergence.memory.id if divergence.memory else None,
        device=name,
    )
