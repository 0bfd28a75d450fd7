"""Builds a kernel without optimisation. Races and bad accesses react to that too, so they are ruled out first."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cltrace.analysis.states import elements_of
from cltrace.checks.evidence import reproducer
from cltrace.checks.finding import Finding, Kind
from cltrace.compare.races import uses_atomics
from cltrace.model.call import Call
from cltrace.model.device import Device
from cltrace_replay.diagnose.bench import Bench
from cltrace_replay.diagnose.experiments.rounding import UNFUSED
from cltrace_replay.diagnose.experiments.simulate import examine
from cltrace_replay.diagnose.oclgrind import Simulation
from cltrace_replay.diagnose.outputs import Outputs, apart, dtype_of, memory_at, recorded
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
    again = bench.run(Trial(call.index, edits=_UNOPTIMISED), device)
    if not again.ok or apart(call, plain.outputs, again.outputs):
        return
    # Miscompiled code may read leftovers, and so vary. So may the order of atomics, which is no fault.
    steady = not apart(call, usual.outputs, bench.run(Trial(call.index), device).outputs)
    atomics = bool(call.kernel and uses_atomics(call.kernel))
    unfused = bench.run(Trial(call.index, edits=UNFUSED), device)
    if steady and unfused.ok and not apart(call, plain.outputs, unfused.outputs):
        return  # the experiment on rounding has that
    simulation = examine(bench, call)
    if simulation and not simulation.clean:
        return
    others = _second_opinions(bench, call, device)
    backing = [name for name, outputs in others.items() if not apart(call, outputs, plain.outputs)]
    if simulation and "Oclgrind" not in others and _sides_with(call, simulation, plain.outputs, usual.outputs):
        backing.append("Oclgrind")
    if not (steady and backing if atomics else steady or backing):
        return
    clean = simulation and simulation.clean
    sentences = [f"On {device.name}, -cl-opt-disable changes {changed}."]
    sentences += [f"Without optimisation it agrees with {' and '.join(backing)}."] * bool(backing)
    sentences.append("Repeated runs agree." if steady else "With optimisation, it also varies from run to run.")
    sentences.append(f"{clean or 'Oclgrind could not run it to rule out a race'}.")
    bench.findings.append(
        Finding(
            call,
            Kind.OPTIMISATION_DEPENDENT,
            "error" if backing and clean and not atomics else "warning",
            " ".join(sentences),
            "Build with -cl-opt-disable for now. Unless the kernel has undefined behaviour, such as signed overflow "
            f"or an unset variable, send the vendor the script from {reproducer(call, device is bench.home)}.",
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


def _sides_with(call: Call, simulation: Simulation, plain: Outputs, usual: Outputs) -> bool:
    """Judged by what Oclgrind wrote, since it may have run only two groups."""
    before, simulated = recorded(call.trace, call, "before"), simulation.outputs
    if not before or not simulated or before.keys() != simulated.keys():
        return False

    def overlaid(outputs: Outputs) -> Outputs:
        merged = {slot: data.copy() for slot, data in outputs.items()}
        for slot, data in merged.items():
            unit = dtype_of(call, memory_at(call, slot)).itemsize
            written = np.flatnonzero(elements_of(simulated[slot] != before[slot], unit).repeat(unit))
            data[written] = simulated[slot][written]
        return merged

    return not apart(call, plain, overlaid(plain)) and bool(apart(call, usual, overlaid(usual)))
