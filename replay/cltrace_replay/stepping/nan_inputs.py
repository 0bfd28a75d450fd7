"""Tells whether a difference follows from NaN in a launch's inputs, on which built-ins and compilers disagree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from cltrace.compare.elements import fields_of
from cltrace.model.call import Argument
from cltrace.opencl.geometry import Bytes
from cltrace_replay.outputs import EXACT, OutputDifference, Outputs, dtype_of, output_difference
from cltrace_replay.stepping.sides import Launch

_STAND_INS = 1.0, 1e4, -1e4


def nan_inputs(launch: Launch) -> dict[str, int]:
    """How many NaNs each argument that the kernel reads holds."""
    counts = {argument.name: count for argument, _, count in _replaced(launch, 0.0)}
    return {name: count for name, count in counts.items() if count}


def cured_without_nans(launches: Sequence[Launch]) -> bool:
    """Whether two sides agree once the NaNs are numbers."""
    ours, theirs = (_run_with(each, _STAND_INS[0]) for each in launches)
    return not output_difference(launches[0].call, ours, theirs)


def depends_on_nans(launch: Launch, found: OutputDifference) -> bool:
    """For when only one side is here: whether each element that differs changes with what stands in for the NaNs."""
    slot, mask = found.argument.slot, found.difference.mask
    if mask is None:
        return False
    unexplained, plain = mask.copy(), {slot: launch.outputs[slot]}
    for value in _STAND_INS:
        moved = output_difference(launch.call, plain, _run_with(launch, value), EXACT)
        if moved and moved.difference.mask is not None:
            unexplained &= ~moved.difference.mask
    return not unexplained.any()


def _run_with(launch: Launch, value: float) -> Outputs:
    contents = {argument.memory.root.id: data for argument, data, _ in _replaced(launch, value) if argument.memory}
    return launch.run(contents=contents).outputs


def _replaced(launch: Launch, value: float) -> Iterator[tuple[Argument, Bytes, int]]:
    """Each input, its whole allocation with the value in place of its NaNs, and how many those were."""
    call, allocations = launch.call, dict[int, Bytes]()
    for argument in call.arguments:
        if (memory := argument.memory) and launch.kernel.usage(argument.slot).reads:
            if memory.root.id not in allocations:
                allocations[memory.root.id] = call.trace.history.state(memory.root, call.index, "before").read().copy()
            size, count = dtype_of(call, memory).itemsize, 0
            part = allocations[memory.root.id][memory.extent.origin :][: memory.size - memory.size % size]
            for field in (each for each in fields_of(dtype_of(call, memory)) if each.dtype.kind == "f"):
                numbers = field.of(part, size)
                count += int(np.count_nonzero(nans := np.isnan(numbers)))
                numbers[nans] = value
            yield argument, allocations[memory.root.id], count
