"""Judges a launch's argument from the two traces alone."""

from __future__ import annotations

from collections.abc import Iterator

from cltrace.compare import nondeterminism
from cltrace.compare.cancellation import lost_its_digits
from cltrace.compare.context import Output, Result, excused
from cltrace.compare.difference import Difference
from cltrace.compare.elements import float_fields
from cltrace.compare.headline import call_words
from cltrace.compare.launch import Launch
from cltrace.compare.noise import is_noise
from cltrace.compare.pairs import Pair
from cltrace.compare.pattern import number
from cltrace.compare.results import Outcome
from cltrace.compare.tolerance import COARSE, Rounding
from cltrace.opencl.roles import Role
from cltrace.text import counted


def judge(launch: Launch, output: Output, pair: Pair, difference: Difference) -> Result:
    inherited, limit = launch.inherited, launch.limit(output)
    if inherited and inherited.outcome.spoils:
        remark = f"its inputs differ since call {inherited.since}"
        if inherited.outcome == Outcome.NONDETERMINISTIC and difference.is_finite and not launch.changes.edited:
            return excused(output, difference, Outcome.NONDETERMINISTIC, remark)
        if inherited.outcome == Outcome.NONDETERMINISTIC:
            return _unsettled(launch, output, difference)
        return Result(Outcome.NOT_COMPARED, difference.error, remark)
    in_doubt = inherited and inherited.outcome == Outcome.UNSETTLED
    if in_doubt and not launch.jumps(difference):
        return _unsettled(launch, output, difference)
    if isinstance(limit, Rounding) and difference.is_finite:
        if not launch.changes.edited and not in_doubt and is_noise(pair, launch.noise_rule(True)):
            return excused(output, difference)
        coarse = pair.judge(COARSE)
        cancelled = bool(coarse.count) and launch.has_large_input(coarse)
        if cancelled and not launch.changes.edited and not in_doubt and lost_its_digits(coarse, pair):
            return excused(output, difference)
        if not coarse.count or cancelled or _may_have_tipped(launch, coarse):
            return _unsettled(launch, output, difference)
    if not launch.changes.edited and (permuted := nondeterminism.permuted(launch, output, pair, difference)):
        return permuted
    if not launch.jumps(difference):
        return _unsettled(launch, output, difference)
    allowed = launch.limit_with_builtins(output)
    return launch.context.diverged(output, pair, difference, allowed, _notes(launch, output))


def _may_have_tipped(launch: Launch, difference: Difference) -> bool:
    """Whether whole numbers are one apart, as a cast or `floor` leaves floats that differ by rounding."""
    worst = difference.worst
    whole = difference.integers or bool(worst and worst.a % 1 == worst.b % 1 == 0)
    if not whole or difference.largest > 1 or not (launch.changes.driver or launch.changes.code or launch.inherited):
        return False
    return any(each.dtype is not None and float_fields(each.dtype) for each in launch.calls[0].arguments)


def _unsettled(launch: Launch, output: Output, difference: Difference) -> Result:
    size = f" by up to {number(difference.largest)}" if difference.largest else ""
    doubt = (
        f"at {call_words(launch.calls[0])}, argument {output.arg} differs{size} in "
        f"{counted(difference.count, 'element')}, and only an experiment can tell whether that is a fault. "
        f"{launch.context.settle}"
    )
    return Result(Outcome.UNSETTLED, difference.error, "it was not run alone", doubt=doubt, gap=difference.gap)


def _notes(launch: Launch, output: Output) -> Iterator[str]:
    for memory, ours, theirs in launch.inputs:
        if not ours.complete or not theirs.complete:
            yield f"The traces don't hold all of {memory.name} before this launch, so the cause may lie earlier."
        elif memory not in launch.differing_inputs:
            continue
        elif origin := launch.context.origin(memory):
            yield (
                f"{memory.name} already differed a little ({origin.error:.1e}), and a kernel can magnify that. "
                f"{launch.context.settle}."
            )
        elif all(piece.snapshot and piece.snapshot.role == Role.INITIAL for piece in ours.pieces):
            yield f"Nothing had written {memory.name}, and its leftovers differed. That matters if the kernel reads it."
        else:
            yield f"{memory.name} already differed, in bytes that no compared command wrote. The cause may lie there."
    yield from nondeterminism.order_note(launch, output)
