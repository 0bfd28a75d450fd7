"""Builds a kernel without optimisation. Races and bad accesses react to that too, so they are ruled out first."""

from __future__ import annotations

from collections.abc import Iterator

from cltrace.checks.finding import Finding
from cltrace.compare.races import uses_atomics
from cltrace.model.call import Call
from cltrace.model.device import Device
from cltrace_replay.diagnose.bench import Bench
from cltrace_replay.diagnose.experiments.rounding import UNFUSED
from cltrace_replay.diagnose.experiments.simulate import examine
from cltrace_replay.diagnose.outputs import Outputs, apart, recorded
from cltrace_replay.edits import Edits
from cltrace_replay.lab import Trial

_UNOPTIMISED = Edits(extra_options="-cl-opt-disable")


def optimiser(bench: Bench) -> Iterator[Call]:
    seen = set()
    for call in bench.sweep:
        kernel = call.kernel
        if kernel and (kernel.name, kernel.program.source) not in seen:
            seen.add((kernel.name, kernel.program.source))
            yield call
            for device in bench.devices:
                if device.kind != "simulator" or call in bench.suspects or len(bench.devices) == 1:
                    _try(bench, call, device)


def _try(bench: Bench, call: Call, device: Device) -> None:
    usual, plain = (bench.run(Trial(call.index, edits=edits), device) for edits in (Edits(), _UNOPTIMISED))
    if not usual.ok or not plain.ok:
        return
    changed = apart(call, plain.outputs, usual.outputs)
    if not changed:
        bench.evidence[call.index].append(f"-cl-opt-disable changes nothing on {device.name}.")
        return
    if apart(call, usual.outputs, bench.run(Trial(call.index), device).outputs):
        return
    unfused = bench.run(Trial(call.index, edits=UNFUSED), device)
    if unfused.ok and not apart(call, plain.outputs, unfused.outputs):
        return  # the experiment on rounding has that
    simulation = examine(bench, call)
    if not isinstance(simulation, str) and any(each.is_race or each.space for each in simulation.reports):
        return
    others = _second_opinions(bench, call, device)
    if not isinstance(simulation, str) and simulation.outputs and device.kind != "simulator":
        others["Oclgrind"] = simulation.outputs
    backing = [name for name, outputs in others.items() if not apart(call, outputs, plain.outputs)]
    clean = not isinstance(simulation, str) and simulation.outputs is not None
    sentences = [f"On {device.name}, -cl-opt-disable changes {changed}."]
    sentences += [f"Without optimisation it agrees with {' and '.join(backing)}."] * bool(backing)
    sentences.append(
        "Oclgrind finds no race or bad access, and repeated runs agree."
        if clean
        else "Repeated runs agree, but Oclgrind could not run all of it to rule out a race."
    )
    bench.findings.append(
        Finding(
            call,
            "optimisation-dependent",
            "error" if backing and clean and not (call.kernel and uses_atomics(call.kernel)) else "warning",
            " ".join(sentences),
            "Build with -cl-opt-disable for now. Unless the kernel has undefined behaviour, such as signed overflow "
            f"or an unset variable, send the vendor the script from cltrace export --as script --call {call.index}.",
            changed.argument.name,
            changed.memory.id,
            device=device.name,
        )
    )


def _second_opinions(bench: Bench, call: Call, device: Device) -> dict[str, Outputs]:
    opinions = {}
    if device is not bench.home and call.device and (outputs := recorded(bench.trace, call)):
        opinions[f"the recording on {call.device.name}"] = outputs
    if device is not bench.target and (outcome := bench.run(Trial(call.index), bench.target)).ok:
        opinions["Oclgrind" if bench.target is bench.simulator else bench.target.name] = outcome.outputs
    return opinions
