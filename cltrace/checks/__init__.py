"""Rules over a trace alone. They run nothing from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from cltrace.analysis.probes import Probe, probe
from cltrace.checks.acceptance import Accepted, accept
from cltrace.checks.causes import traced_to_causes
from cltrace.checks.checked_device import CheckedDevice
from cltrace.checks.finding import KINDS, Finding, KernelLine, Kind, ranked
from cltrace.checks.kept import kept_diagnosis
from cltrace.checks.merging import kernel_key
from cltrace.checks.rules import (
    aliases,
    argument_types,
    dependencies,
    failures,
    features,
    layouts,
    lent_memory,
    limits,
    maps,
    nans,
    released,
    transfers,
    unwritten,
)
from cltrace.model.call import Call
from cltrace.model.device import Device
from cltrace.model.trace import Trace
from cltrace.store.frames import DamagedError

__all__ = ["KINDS", "Accepted", "Finding", "KernelLine", "Kind", "accept", "check"]

Progress = Callable[[str, int, int], None]

RULES: tuple[Callable[[Trace], Iterable[Finding]], ...] = (
    failures.failed_calls,
    failures.crash,
    argument_types.scalars,
    argument_types.arrays,
    layouts.array_layouts,
    released.released_arguments,
    dependencies.dependencies,
    aliases.aliases,
    maps.invalidated_reads,
    maps.launches_while_mapped,
    lent_memory.host_changes,
    lent_memory.device_changes,
    lent_memory.unfetched_results,
    transfers.transfers,
    unwritten.unwritten,
    nans.first_nans,
)
DEVICE_RULES: tuple[Callable[[Trace, CheckedDevice], Iterable[Finding]], ...] = (
    limits.allocations,
    limits.sub_buffers,
    limits.launches,
    features.features,
)


def check(trace: Trace, against: Sequence[Device] | None = None, progress: Progress | None = None) -> list[Finding]:
    """The findings, most important first. With `against`, also whether the program fits those devices.

    A trace that holds a diagnosis gives that one's findings.
    """
    found = apply_rules(trace, progress)
    if kept := kept_diagnosis(trace):
        # A diagnosis has withdrawn or proved the warnings. An error that it lacks comes from a rule that is newer.
        known = {(each.kind, kernel_key(each.call)) for each in kept.findings}
        newer = [each for each in traced_to_causes(found) if (each.kind, kernel_key(each.call)) not in known]
        found = [each for each in newer if each.severity == "error"]
    for device in against or ():
        if not any(device.same_as(own) and device.properties == own.properties for own in trace.devices):
            found += fit(trace, CheckedDevice(device, None))
    return ranked([*(kept.findings if kept else ()), *traced_to_causes(found)])


def apply_rules(trace: Trace, progress: Progress | None = None) -> list[Finding]:
    found = list(fit(trace, CheckedDevice(None, trace)))
    for done, rule in enumerate(RULES):
        if progress:
            progress("Checking", done, len(RULES))
        try:
            found.extend(rule(trace))
        except DamagedError:
            trace.verify()  # the trace now says that it is incomplete; other rules may not need that data
    return found


def _is_trying(call: Call) -> bool:
    """Whether the call only tries out the device. Giving up on a buffer is no such trial: the
    program lacks its data.
    """
    found = probe(call)
    return found is not None and not (found is Probe.GIVEN_UP and call.function.makes in ("buffer", "svm"))


def fit(trace: Trace, checked: CheckedDevice) -> Iterator[Finding]:
    """What the program asks of the device beyond its limits and features."""
    for rule in DEVICE_RULES:
        for finding in rule(trace, checked):
            call = finding.call
            device = checked.device_for(call) if call else None
            tolerated = bool(call and checked.accepted(call))
            finding = replace(finding, device=device.name if device else None, tolerated=tolerated)
            if call and _is_trying(call):
                message = f"{finding.message} The program seems to be trying out what the device can do."
                finding = replace(finding, severity="warning", message=message)
            yield finding
