"""Rules over a trace alone. They run nothing from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from cltrace.checks.causes import traced_to_causes
from cltrace.checks.finding import KINDS, Finding, KernelLine, ranked
from cltrace.checks.rules import (
    aliases,
    argument_types,
    dependencies,
    failures,
    features,
    lent_memory,
    limits,
    maps,
    nans,
    transfers,
    unwritten,
)
from cltrace.checks.survey import Survey
from cltrace.checks.target import Target
from cltrace.model.device import Device
from cltrace.model.trace import Trace
from cltrace.store.frames import DamagedError

__all__ = ["KINDS", "Finding", "KernelLine", "check"]

Progress = Callable[[str, int, int], None]

RULES: tuple[Callable[[Survey], Iterable[Finding]], ...] = (
    failures.failed_calls,
    failures.crash,
    argument_types.scalars,
    argument_types.arrays,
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
DEVICE_RULES: tuple[Callable[[Survey, Target], Iterable[Finding]], ...] = (
    limits.allocations,
    limits.sub_buffers,
    limits.launches,
    features.features,
)


def check(trace: Trace, against: Sequence[Device] | None = None, progress: Progress | None = None) -> list[Finding]:
    """The findings, most important first. With `against`, also whether the program fits those devices."""
    survey = Survey(trace)
    found = apply_rules(survey, progress)
    for device in against or ():
        if not any(device.same_as(own) and device.properties == own.properties for own in trace.devices):
            found += fit(survey, Target(device, None))
    return ranked(traced_to_causes(found))


def apply_rules(survey: Survey, progress: Progress | None = None) -> list[Finding]:
    found = list(fit(survey, Target(None, survey.trace)))
    for done, rule in enumerate(RULES):
        if progress:
            progress("Checking", done, len(RULES))
        try:
            found.extend(rule(survey))
        except DamagedError:
            survey.trace.verify()  # the trace now says that it is incomplete; other rules may not need that data
    return found


def fit(survey: Survey, target: Target) -> Iterator[Finding]:
    for rule in DEVICE_RULES:
        for finding in rule(survey, target):
            call = finding.call
            device = target.device_for(call) if call else None
            if call and survey.is_probe(call):
                message = f"{finding.message} The program seems to be trying out what the device can do."
                yield replace(finding, device=device.name if device else None, severity="warning", message=message)
            else:
                yield replace(finding, device=device.name if device else None)
