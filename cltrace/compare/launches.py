"""Judges a launch whose arguments differ afterwards."""

from __future__ import annotations

from contextlib import closing

from cltrace.analysis.states import differ
from cltrace.compare import measured, nondeterminism, unmeasured
from cltrace.compare.context import Context, Origin, Output, Result, excused, worst
from cltrace.compare.difference import Difference
from cltrace.compare.launch import Launch
from cltrace.compare.pairs import Pair
from cltrace.compare.results import Outcome
from cltrace.compare.tolerance import Rounding
from cltrace.model.call import Call

_ALWAYS_JUDGED = 32  # wrong launches of one kernel in a row; after those, one fault is not proved again and again


def judge_launch(context: Context, calls: tuple[Call, Call], outputs: list[Output]) -> list[Result]:
    name = calls[0].kernel.name if calls[0].kernel else ""
    streak = context.wrong_in_a_row[name]
    if streak >= _ALWAYS_JUDGED and streak.bit_count() > 1:
        context.wrong_in_a_row[name] += 1
        return _passed_over(context, calls[0], outputs)
    launch = Launch(context, calls)
    pairs = [launch.pair(each, *each.after, each.before) for each in outputs]
    differences = [pair.judge(launch.limit(each)) for each, pair in zip(outputs, pairs, strict=True)]
    beyond = [each.snapshots[0].slot for each, found in zip(outputs, differences, strict=True) if found.count]
    launch.allow_experiments(beyond)
    with closing(launch.experiments):
        results = [_judge(launch, *each) for each in zip(outputs, pairs, differences, strict=True)]
    context.wrong_in_a_row[name] = streak + 1 if any(each.divergence for each in results) else 0
    _mark(launch, outputs, results)
    return results


def _passed_over(context: Context, call: Call, outputs: list[Output]) -> list[Result]:
    for output in outputs:
        context.mark(output.memory, Origin(Outcome.NOT_COMPARED, call.index, 1.0))
    remark = f"this kernel had already diverged {_ALWAYS_JUDGED} times in a row"
    return [Result(Outcome.NOT_COMPARED, remark=remark)] * len(outputs)


def _judge(launch: Launch, output: Output, pair: Pair, difference: Difference) -> Result:
    if difference.count and difference.is_finite and isinstance(launch.limit(output), Rounding):
        allowed = launch.changes.rounding
        difference = difference if allowed == Rounding() else pair.judge(allowed)
    if not difference.count:
        return excused(output, difference)
    return (
        nondeterminism.unordered(launch, output, difference)
        or measured.judge(launch, output, pair, difference)
        or unmeasured.judge(launch, output, pair, difference)
    )


def _mark(launch: Launch, outputs: list[Output], results: list[Result]) -> None:
    """Notes why each argument now differs, for the commands that read it."""
    # Rounding has no lasting cause: only its latest size matters.
    lasting = launch.inherited if launch.inherited and launch.inherited.outcome > Outcome.DRIFT else None
    for output, result in zip(outputs, results, strict=True):
        if result.outcome > Outcome.IDENTICAL or differ(output.before[0], output.after[0]):
            own = Origin(max(result.outcome, Outcome.ROUNDING), launch.calls[0].index, result.error, result.gap)
            memory = output.memory
            fresh = bool(memory and memory not in launch.differing_inputs and memory.size == memory.root.size)
            launch.context.mark(memory, worst([own, lasting]), fresh=fresh)
