"""Takes values from a run of a case, to put in place of the code that works them out."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cltrace.source import KernelFacts
from cltrace.source.reducing.changes import Replacement, applied, literal, replacing
from cltrace.source.reducing.expressions import is_read, values_of
from cltrace.source.tree import Form, Node, Syntax
from cltrace_replay.shrink.case import Case, buffer
from cltrace_replay.stepping.difference import Difference, group_of, result_difference, search, suspect_item
from cltrace_replay.stepping.log import Box, Log, Probe
from cltrace_replay.stepping.sides import Launch, WorkItem

_ROOM = 1 << 18

Lanes = list[Any]  # numpy scalars


def failing_item(launches: Sequence[Launch]) -> WorkItem | None:
    found = result_difference(*launches)
    return suspect_item(launches[::-1], found) if found else None


def _values(log: Log, nodes: Collection[Node]) -> Iterator[tuple[int, Node, Lanes]]:
    """Each evaluation of one of the nodes, with how many other records came before it."""
    others, unit = 0, log.probe.launch.kernel.unit
    logged = [
        each.node in nodes and each.type is each.node.type and each.name == unit.spelled(each.node)
        for each in log.probe.entries
    ]
    for position, number in enumerate(log.numbers[0].tolist()):
        if not number or not logged[number - 1]:
            others += 1
        elif (entry := log.probe.entries[number - 1]).lane == entry.type.lanes - 1:
            yield others, entry.node, [log.scalar(0, at) for at in range(position - entry.lane, position + 1)]


def literals(reference: Launch, item: WorkItem) -> dict[Node, str]:
    """The first value of each expression of `reference.kernel` in that work-item."""
    nodes, found = set(values_of(reference.kernel)), dict[Node, Lanes]()
    for _, node, lanes in _values(Probe(reference, (), nodes).run(Box(item), _ROOM), nodes):
        found.setdefault(node, lanes)
    return {node: text for node, lanes in found.items() if (text := literal(node.type, lanes))}


def isolated(case: Case, launches: Sequence[Launch], item: WorkItem) -> Case | None:
    """A kernel of just the first expression that differs, with the values of its operands as arguments."""
    reference, kernel = launches[1], launches[1].kernel
    searched = search(launches[::-1], group_of(reference.call, kernel, item), item)
    first = searched.first
    value = _expression_of(first) if first and not searched.watch.unwatched else None
    inputs = list(_inputs(kernel, value)) if value else []
    if not first or not value or value in inputs or not all(each.type.is_number for each in (value, *inputs)):
        return None
    log = Probe(reference, None, set(inputs)).run(Box(first.work_item), _ROOM)
    last = {node: lanes for before, node, lanes in _values(log, set(inputs)) if before <= first.position}
    names: dict[str, str] = {}
    parameters, arguments = [f"__global {value.type.name} *result"], list[Any]()
    for node in inputs:
        text = kernel.unit.spelled(node)
        if text not in names:
            names[text] = text if text.isidentifier() and text != "result" else f"input{len(names) + 1}"
            parameters.append(f"{node.type.name} {names[text]}")
            arguments.append(np.array(last.get(node, [])).tobytes().ljust(node.type.size, b"\0"))
    renamed = [replacing(each, names[kernel.unit.spelled(each)]) for each in inputs]
    expression = applied(kernel.unit.text, renamed, value.start, value.end)
    head = kernel.function.heads[-1]
    text = f"__kernel void {case.name}({', '.join(parameters)}) {{ result[0] = {expression}; }}"
    source = applied(kernel.unit.text, [Replacement(head.start, head.end, text)])
    result = buffer("result", np.zeros(value.type.size, np.uint8))
    return replace(case, source=source, arguments=(result, *arguments), global_size=(1,), local_size=None, offset=None)


def _expression_of(first: Difference) -> Node | None:
    """What the statement works out. None for the arguments of a call."""
    entry = next((each for each in first.step.entries if each.name in first.differing), None)
    if entry is None or entry.node.kind is Syntax.INCREMENT or entry.node.type.form is Form.VOID:
        return None
    return entry.node.children[-1] if entry.node.kind in (Syntax.ASSIGNMENT, Syntax.VARIABLE) else entry.node


def _inputs(kernel: KernelFacts, node: Node) -> Iterator[Node]:
    """The largest parts of an expression that need more than numbers and built-in functions."""
    takes_handle = any(not each.type.is_number for each in node.children)
    is_opaque = node.name in kernel.reached or node.name.startswith("get_") or takes_handle
    if is_read(node) or (node.kind is Syntax.CALL and is_opaque):
        yield node
    else:
        for child in node.children:
            yield from _inputs(kernel, child)
