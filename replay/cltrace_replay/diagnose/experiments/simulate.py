"""Races and accesses out of bounds, seen by Oclgrind, or else by guard zones on a real device."""

from __future__ import annotations

from collections.abc import Iterator

from cltrace.checks.evidence import exact_size
from cltrace.checks.finding import Finding, ranked
from cltrace.checks.rules.aliases import aliased_pairs
from cltrace.model.call import Call
from cltrace_replay.diagnose.bench import Bench
from cltrace_replay.diagnose.experiments.guards import BOUND_IT, guard
from cltrace_replay.diagnose.oclgrind import Report, Simulation, accessed, kernel_line

_PER_LAUNCH = 4


def simulate(bench: Bench) -> Iterator[Call]:
    """Large launches first get only their first and last groups, where most bad accesses are."""
    large = []
    for call in bench.sweep:
        yield call
        if bench.oclgrind.is_large(call) and call not in bench.suspects:
            large.append(call)
            _look(bench, call, quick=True)
        else:
            examine(bench, call)
    for call in large:
        yield call
        examine(bench, call)


def examine(bench: Bench, call: Call) -> Simulation | None:
    """As much of the launch as Oclgrind can run, and guard zones if that is not all."""
    if call not in bench.examined:
        sample = _look(bench, call, quick=True) if bench.oclgrind.is_large(call) else None
        whole = _look(bench, call, quick=False)
        if isinstance(whole, str):
            part = "races" if not isinstance(sample, Simulation) else "races outside the first and last work-groups"
            bench.miss(f"{part}, for Oclgrind can't run the launch ({whole})", call)
            guard(bench, call)
        found = bench.examined[call] = next((each for each in (whole, sample) if isinstance(each, Simulation)), None)
        if found and found.clean:
            bench.evidence[call.index].append(f"{found.clean}.")
    return bench.examined[call]


def _look(bench: Bench, call: Call, quick: bool) -> Simulation | str:
    # What only aliasing brings about is left to the experiment on aliases.
    found = bench.oclgrind.run(call, quick=quick, separate=any(aliased_pairs(call)))
    if isinstance(found, Simulation):
        distinct: dict[object, Report] = {}
        for report in found.reports:
            distinct.setdefault((report.is_race or report.what, report.space, report.places[-1:]), report)
        bench.findings += ranked(filter(None, (_finding(call, each) for each in distinct.values())))[:_PER_LAUNCH]
    return found


def _item(call: Call, item: tuple[int, ...]) -> str:
    shown = item[: len(call.args["global_work_size"] or (0,))]
    return str(shown if len(shown) > 1 else shown[0])


def race_words(call: Call, report: Report) -> str:
    """`work-items 3 and 4 read and write element 4 of tile`."""
    name, argument = accessed(call, report)
    who = " and ".join(_item(call, each) for each in report.items) if len(report.items) == 2 else "of different groups"
    unit = argument.dtype.itemsize if argument and argument.dtype is not None else 0
    place = f"element {report.offset // unit:,}" if unit else f"byte {report.offset:,}"
    verb = "both write" if report.what == "Write-write" else "read and write"
    return f"work-items {who} {verb} {place} of {name or f'an array in {report.space} memory'}"


def _finding(call: Call, report: Report) -> Finding | None:
    name, argument = accessed(call, report)
    memory, line = argument.memory if argument else None, kernel_line(call, report)
    lines = sorted({number for number, _ in report.places})
    where = f", at line{'s' * (len(lines) > 1)} {' and '.join(map(str, lines))} of the kernel's source" * bool(lines)
    if report.is_race:
        kind, message = "data-race", f"On Oclgrind, {race_words(call, report)} with nothing between{where}."
        fix = (
            "Put barrier(CLK_LOCAL_MEM_FENCE) between the two accesses."
            if report.space == "local"
            else "Use atomics, or give each work-item its own element. Within a group, "
            "barrier(CLK_GLOBAL_MEM_FENCE) will do; between groups, only a second launch."
        )
    elif report.what.startswith("Work-group divergence"):
        kind, name = "data-race", None
        message = f"On Oclgrind, only some work-items of a group reach the barrier or group copy{where}."
        fix = "Move it out of the branch or loop, or remove the early return before it."
    elif report.what in ("read", "write"):
        size = memory.size if memory else argument.raw[1] if argument else None
        array = name or f"an array in {report.space} memory"
        who = f"work-item {_item(call, report.items[0])}" if report.items else "a work-group"
        kind, fix = "out-of-bounds", BOUND_IT
        message = (
            f"On Oclgrind, {who} {report.what}s {report.size} bytes at offset {report.offset:,} of {array}"
            f"{f', which has {exact_size(size)}' if size else ''}{where}."
        )
    else:
        return None
    return Finding(call, kind, "error", message, fix, name, memory.id if memory else None, kernel_line=line)
