"""Where the replay's floats first differ, whether contraction is the cause, and how the difference grows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cltrace.checks.finding import Finding, Kind
from cltrace.compare import Comparison, Outcome
from cltrace.model.call import Call
from cltrace_replay.diagnose.bench import PER_KERNEL, Bench
from cltrace_replay.diagnose.outputs import EXACT, Outputs, apart, recorded
from cltrace_replay.edits import Edits
from cltrace_replay.lab import Trial

UNFUSED = Edits(preamble="#pragma OPENCL FP_CONTRACT OFF")
_KERNELS = 8


def rounding(bench: Bench) -> Iterator[Call]:
    comparison, calls = bench.comparison, bench.trace.calls
    if comparison is None:
        return
    for call in bench.diverged:
        yield call
        _magnified(bench, call)
    rounded = np.isin(comparison.outcomes, (Outcome.ROUNDING, Outcome.DRIFT)) & calls.mask("launch")
    _, firsts = np.unique(calls.kernel[rounded], return_index=True)
    for first in np.sort(np.flatnonzero(rounded)[firsts])[:_KERNELS].tolist():
        same_kernel = np.flatnonzero(rounded & (calls.kernel == calls.kernel[first]))
        for position in same_kernel[:PER_KERNEL].tolist():
            yield calls[position]
            if _own_rounding(bench, comparison, calls[position], len(same_kernel)):
                break


def _unfused(bench: Bench, call: Call, expected: Outputs) -> tuple[Outputs, Outputs] | None:
    """The results without contraction, on the recording device as far as it is here, and on the target."""
    theirs = bench.run(Trial(call.index, edits=UNFUSED), bench.target)
    ours = bench.run(Trial(call.index, edits=UNFUSED), bench.home) if bench.home else None
    return (ours.outputs if ours and ours.ok else expected, theirs.outputs) if theirs.ok else None


def _own_rounding(bench: Bench, comparison: Comparison, call: Call, times: int) -> bool:
    """False for a launch that only passes on its inputs' differences."""
    expected, alone = recorded(bench.trace, call), bench.run(Trial(call.index), bench.target)
    differing = expected and alone.ok and apart(call, expected, alone.outputs, EXACT)
    if not expected or not differing:
        return False
    unfused = _unfused(bench, call, expected)
    fused = unfused and not apart(call, *unfused, EXACT)
    indices, errors = comparison.launch_errors()
    errors = np.where((indices >= call.index) & np.isfinite(errors), errors, 0)
    errors[comparison.outcomes[bench.trace.calls.positions(indices)] > Outcome.DRIFT] = 0
    worst = int(indices[errors.argmax()])
    drifts = comparison.outcome(worst) == Outcome.DRIFT
    message = (
        f"From the same inputs, {bench.target.name} rounds {differing} differently, "
        f"by up to {differing.difference.error:.1e} of their size."
    )
    if fused:
        message += " With contraction off the results are identical: one compiler fuses a * b + c."
    if errors.max() > 2 * comparison.error(call):
        message += f" By call {worst} the difference has grown to {errors.max():.1e}{', past tolerance' * drifts}."
    fix = (
        "For identical bits, start the source with #pragma OPENCL FP_CONTRACT OFF. Otherwise compare with a tolerance."
        if fused
        else "Compare with a tolerance: OpenCL lets division and built-in functions differ by a few ULP."
    )
    bench.findings.append(
        Finding(
            call,
            Kind.ROUNDING,
            "warning" if drifts else "note",
            message,
            fix,
            differing.argument.name,
            differing.memory.id,
            (worst,) * (worst != call.index),
            count=times,
        )
    )
    return True


def _magnified(bench: Bench, call: Call) -> None:
    """Cancellation or a threshold can turn the last bit into a divergence."""
    expected, alone = recorded(bench.trace, call), bench.run(Trial(call.index), bench.target)
    wrong = expected and alone.ok and apart(call, expected, alone.outputs)
    if not expected or not wrong or bench.home is bench.target:
        return
    if bench.home and apart(call, expected, bench.run(Trial(call.index), bench.home).outputs):
        return  # the recording device does not repeat its own result
    unfused = _unfused(bench, call, expected)
    if not unfused:
        return
    if apart(call, *unfused):
        bench.evidence[call.index].append("Turning contraction off does not cure it.")
        return
    bench.findings.append(
        Finding(
            call,
            Kind.ROUNDING,
            "warning",
            f"On {bench.target.name}, {wrong} differ past tolerance, and none with contraction off. One compiler "
            "fuses a * b + c, and the kernel magnifies the last bit.",
            "Start the source with #pragma OPENCL FP_CONTRACT OFF, or call fma() where it is meant.",
            wrong.argument.name,
            wrong.memory.id,
        )
    )
