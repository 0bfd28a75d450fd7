"""Races and accesses out of bounds, seen by Oclgrind, or else by guard zones on a real device."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from cltrace.checks.finding import ranked
from cltrace.checks.merging import merged
from cltrace.checks.rules.aliases import aliased_pairs
from cltrace.model.call import Call
from cltrace_replay.diagnose.experiments.guards import guard
from cltrace_replay.diagnose.investigation import Investigation
from cltrace_replay.diagnose.oclgrind import NotSimulated, Setup, Simulation
from cltrace_replay.diagnose.oclgrind_findings import finding_of
from cltrace_replay.diagnose.oclgrind_log import Fault, Report
from cltrace_replay.diagnose.oclgrind_places import Places

_PER_LAUNCH = 6
_MORE_LAUNCHES, _CHEAP_SECONDS = 64, 0.1
# The optimiser moves a vector's load to where its lanes are used, and turns a walk over rows into one long index.
_BLURRED = Fault.MISALIGNED, Fault.PAST_ARRAY


def simulate(investigation: Investigation) -> Iterator[Call]:
    """Examines each launch. Large ones first get only their first and last groups, where most bad accesses are."""
    large = []
    for call in investigation.sweep:
        yield call
        if investigation.oclgrind.is_large(call) and call not in investigation.suspects:
            large.append(call)
            _look(investigation, call, quick=True)
        else:
            examine(investigation, call)
    for call in large:
        yield call
        examine(investigation, call)
    for call in _cheap_repeats(investigation):
        yield call
        examine(investigation, call)


def _cheap_repeats(investigation: Investigation) -> Iterator[Call]:
    """Further launches of kernels that Oclgrind ran in no time: a bad index may come with one round's data."""
    calls = investigation.trace.calls
    for kernel in dict.fromkeys(calls.kernel.item(each.position) for each in investigation.sweep):
        seen = [found for call, found in investigation.examined.items() if calls.kernel.item(call.position) == kernel]
        if all(each and each.clean and not each.quick and each.cpu_seconds < _CHEAP_SECONDS for each in seen):
            launches = np.flatnonzero(calls.mask("launch") & (calls.status == 0) & (calls.kernel == kernel))
            for call in (calls[at] for at in launches[:_MORE_LAUNCHES].tolist()):
                if call not in investigation.examined and not investigation.oclgrind.is_large(call):
                    yield call


def examine(investigation: Investigation, call: Call) -> Simulation | None:
    """As much of the launch as Oclgrind can run, and guard zones if that is not all."""
    if call not in investigation.examined:
        sample = _look(investigation, call, quick=True) if investigation.oclgrind.is_large(call) else None
        whole = _look(investigation, call, quick=False)
        if isinstance(whole, NotSimulated):
            part = "races outside the first and last work-groups" if isinstance(sample, Simulation) else "races"
            investigation.miss(part, whole.why, call)
            _report(investigation, call, investigation.oclgrind.first_group(call), {})
            guard(investigation, call)
        found = investigation.examined[call] = next(
            (each for each in (whole, sample) if isinstance(each, Simulation)), None
        )
        if found and found.clean:
            investigation.evidence[call.index].append(f"{found.clean}.")
    return investigation.examined[call]


def _look(investigation: Investigation, call: Call, quick: bool) -> Simulation | NotSimulated:
    # What only aliasing brings about is left to the experiment on aliases. A sub-buffer's bounds are not checked.
    views = any(each.memory and each.memory.parent for each in call.arguments)
    found = investigation.oclgrind.run(call, Setup(quick, separate=views or any(aliased_pairs(call))))
    if isinstance(found, Simulation):
        unfenced = investigation.oclgrind.only_unfenced(call, found)
        _report(investigation, call, _sharpened(investigation, call, found), unfenced)
        if found.saturated:
            investigation.miss("further races and bad accesses", "Oclgrind reached its limit of reports", call)
    return found


def _sharpened(investigation: Investigation, call: Call, found: Simulation) -> list[Report]:
    """Its reports, with those that the optimiser blurs taken from a run without it."""
    if not any(each.fault in _BLURRED for each in found.reports):
        return found.reports
    again = investigation.oclgrind.run(call, found.setup._replace(unoptimised=True))
    exact = [each for each in again.reports if each.fault in _BLURRED] if isinstance(again, Simulation) else []
    sharp = {Fault.PAST_ARRAY, *(each.fault for each in exact)}
    return [*(each for each in found.reports if each.fault not in sharp), *exact]


def _report(investigation: Investigation, call: Call, reports: list[Report], unfenced: Mapping[Report, bool]) -> None:
    if reports:
        places = Places(call, investigation.simulator)
        found = filter(None, (finding_of(call, places, each, unfenced.get(each)) for each in reports))
        investigation.findings += ranked(merged(found))[:_PER_LAUNCH]
