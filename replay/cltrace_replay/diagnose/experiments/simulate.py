"""Races and accesses out of bounds, seen by Oclgrind, or else by guard zones on a real device."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from cltrace.checks.evidence import exact_size
from cltrace.checks.finding import Finding, Kind, Severity, ranked
from cltrace.checks.rules.aliases import aliased_pairs
from cltrace.model.call import Call
from cltrace_replay.diagnose.experiments.guards import BOUND_IT, guard
from cltrace_replay.diagnose.investigation import Investigation
from cltrace_replay.diagnose.oclgrind import Report, Simulation, accessed, kernel_line

_PER_LAUNCH = 4
_MORE_LAUNCHES, _CHEAP_SECONDS = 64, 0.05


def simulate(investigation: Investigation) -> Iterator[Call]:
    """Large launches first get only their first and last groups, where most bad accesses are."""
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
        if all(each and each.clean and not each.quick and each.seconds < _CHEAP_SECONDS for each in seen):
            launches = np.flatnonzero(calls.mask("launch") & (calls.status == 0) & (calls.kernel == kernel))
            for call in (calls[at] for at in launches[:_MORE_LAUNCHES].tolist()):
                if call not in investigation.examined and not investigation.oclgrind.is_large(call):
                    yield call


def examine(investigation: Investigation, call: Call) -> Simulation | None:
    """As much of the launch as Oclgrind can run, and guard zones if that is not all."""
    if call not in investigation.examined:
        sample = _look(investigation, call, quick=True) if investigation.oclgrind.is_large(call) else None
        whole = _look(investigation, call, quick=False)
        if isinstance(whole, str):
            part = "races outside the first and last work-groups" if isinstance(sample, Simulation) else "races"
            investigation.miss(part, whole, call)
            _report(investigation, call, investigation.oclgrind.first_group(call), {})
            guard(investigation, call)
        found = investigation.examined[call] = next(
            (each for each in (whole, sample) if isinstance(each, Simulation)), None
        )
        if found and found.clean:
            investigation.evidence[call.index].append(f"{found.clean}.")
    return investigation.examined[call]


def _look(investigation: Investigation, call: Call, quick: bool) -> Simulation | str:
    # What only aliasing brings about is left to the experiment on aliases. A sub-buffer's bounds are not checked.
    views = any(each.memory and each.memory.parent for each in call.arguments)
    separate = views or any(aliased_pairs(call))
    found = investigation.oclgrind.run(call, quick=quick, separate=separate)
    if isinstance(found, Simulation):
        _report(investigation, call, found.reports, investigation.oclgrind.only_unfenced(call, found, separate))
    return found


def _report(investigation: Investigation, call: Call, reports: list[Report], unfenced: Mapping[Report, bool]) -> None:
    """One finding of a kind for each array: a missing barrier sets off every line that uses it."""
    distinct: dict[object, Report] = {}
    for report in reports:
        what = report.is_race or report.what, report.atomic, report in unfenced
        distinct.setdefault((what, report.space, report.places[-1:]), report)
    known = {_subject(each) for each in investigation.findings if each.call == call and each.kernel_line}
    for finding in ranked(filter(None, (_finding(call, each, unfenced) for each in distinct.values()))):
        if _subject(finding) not in known and len(known) < _PER_LAUNCH:
            known.add(_subject(finding))
            investigation.findings.append(finding)


def _subject(finding: Finding) -> object:
    return finding.kind, finding.severity, finding.arg or finding.kernel_line


def _item(call: Call, item: tuple[int, ...]) -> str:
    shown = item[: len(call.args["global_work_size"] or (0,))]
    return str(shown if len(shown) > 1 else shown[0])


def _array(name: str | None, report: Report) -> str:
    return repr(name) if name else f"an array in {report.space} memory"


def race_words(call: Call, report: Report) -> str:
    """`work-items 3 and 4 read and write element 4 of tile`."""
    name, argument = accessed(call, report)
    who = (
        " and ".join(_item(call, each) for each in sorted(report.items))
        if len(report.items) == 2
        else "of different groups"
    )
    unit = argument.dtype.itemsize if argument and argument.dtype is not None else 0
    place = f"element {report.offset // unit:,}" if unit else f"byte {report.offset:,}"
    verb = "both write" if report.what == "Write-write" else "read and write"
    return f"work-items {who} {verb} {place} of {_array(name, report)}"


def _finding(call: Call, report: Report, unfenced: Mapping[Report, bool]) -> Finding | None:
    name, argument = accessed(call, report)
    memory, line = argument.memory if argument else None, kernel_line(call, report)
    lines = sorted({number for number, _ in report.places})
    where = f", at line{'s' * (len(lines) > 1)} {' and '.join(map(str, lines))} of the kernel's source" * bool(lines)
    severity: Severity = "error"
    if report in unfenced:
        kind, severity, flag = Kind.DATA_RACE, "warning", f"CLK_{report.space.upper()}_MEM_FENCE"
        barrier = "The barrier between them" if unfenced[report] else "If there is a barrier between them, it"
        message = (
            f"On Oclgrind, {race_words(call, report)}{where}. {barrier} does not fence {report.space} memory, "
            "though on most devices it has that effect."
        )
        fix = f"Add {flag} to the barrier's flags."
    elif report.is_race:
        kind, message = Kind.DATA_RACE, f"On Oclgrind, {race_words(call, report)} in no fixed order{where}."
        if report.what == "Read-write" and report.atomic in ("min", "max"):
            severity = "warning"
            message += f" That is harmless if the read only decides whether atomic_{report.atomic} is worth calling."
        fix = (
            "Put barrier(CLK_LOCAL_MEM_FENCE) between the two accesses."
            if report.space == "local"
            else "Use atomics, or give each work-item its own element. Within a group, "
            "barrier(CLK_GLOBAL_MEM_FENCE) will do; between groups, only a second launch."
        )
    elif report.what.startswith("Work-group divergence"):
        kind, name = Kind.DATA_RACE, None
        message = f"On Oclgrind, only some work-items of a group reach the barrier or group copy{where}."
        fix = "Move it out of the branch or loop, or remove the early return before it."
    elif report.what in ("read", "write"):
        size = memory.size if memory else argument.raw[1] if argument else None
        array = _array(name, report)
        who = f"work-item {_item(call, report.items[0])}" if report.items else "a work-group"
        kind, fix = Kind.OUT_OF_BOUNDS, BOUND_IT
        message = (
            f"On Oclgrind, {who} {report.what}s {report.size} bytes at offset {report.offset:,} of {array}"
            f"{f', which has {exact_size(size)}' if size else ''}{where}."
        )
    else:
        return None
    return Finding(call, kind, severity, message, fix, name, memory.id if memory else None, kernel_line=line)
