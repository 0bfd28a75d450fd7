"""One memory as both input and output of a kernel that reads other elements than it writes."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations

from cltrace.analysis.launches import launch_groups
from cltrace.analysis.usage import usage
from cltrace.checks.finding import Finding, Kind, Severity
from cltrace.model.call import Argument, Call
from cltrace.model.trace import Trace


def aliased_pairs(call: Call) -> Iterator[tuple[Argument, Argument]]:
    """An argument that may be read, and another over the same bytes that may be written."""
    roots: dict[int, list[tuple[Argument, int, int]]] = {}
    for each in call.arguments:
        if each.memory:
            root, origin, size = each.memory.extent[:3]
            roots.setdefault(root, []).append((each, origin, origin + size))
    for members in roots.values():
        for (source, start, stop), (target, low, high) in permutations(members[:16], 2):
            if start < high and low < stop and usage(call, source).reads and usage(call, target).writes:
                yield source, target


def aliases(trace: Trace) -> Iterator[Finding]:
    for call, _, times in launch_groups(trace):
        for source, target in aliased_pairs(call):
            if _orders_its_work_items(call):
                break
            loads, stores = usage(call, source).loads, usage(call, target).stores
            shift = source.memory.extent.origin - target.memory.extent.origin if source.memory and target.memory else 0
            others = loads if shift else loads - stores
            # Two pointers into one SVM allocation may well be to parts that don't meet.
            if stores and others and (source.raw == target.raw or source.kind == "memory"):
                evidence = f"They start {abs(shift):,} bytes apart. " if shift else ""
                evidence += f"The kernel reads {source.name}{min(others)} and writes {target.name}{min(stores)}."
                yield describe(call, source, target, "warning", evidence, times)


def _orders_its_work_items(call: Call) -> bool:
    """Whether it is one work-group with a barrier, which can read all before it writes any, as a scan does."""
    one_group = call.args["local_work_size"] == call.args["global_work_size"]
    return one_group and call.kernel is not None and "barrier" in call.kernel.source.builtins


def describe(
    call: Call, source: Argument, target: Argument, severity: Severity, evidence: str, times: int = 1
) -> Finding:
    memory = target.memory.root if target.memory else None
    known_as = f", {memory.name!r}" if memory and memory.name not in (source.name, target.name) else ""
    return Finding(
        call,
        Kind.ALIASED_ARGUMENTS,
        severity,
        f"{source.name!r} and {target.name!r} are the same memory{known_as}. {evidence}",
        f"Give {target.name!r} its own buffer, and swap the two between launches.",
        target.name,
        memory.id if memory else None,
        count=times,
    )
