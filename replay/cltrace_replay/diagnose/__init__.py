"""Says why: the rules, a replay, then experiments on launches, within a budget of time."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from cltrace.checks import Progress, apply_rules
from cltrace.checks.causes import traced_to_causes
from cltrace.checks.coverage import Omission, Reason, omissions
from cltrace.checks.finding import Finding, ranked
from cltrace.checks.report import blind_spots, exit_status, findings_json, headline, report
from cltrace.compare import Comparison, Tolerance
from cltrace.model.call import Call
from cltrace.model.device import Device
from cltrace.model.trace import Trace
from cltrace.store.frames import DamagedError
from cltrace.text import counted, elided
from cltrace_replay.child import Cancelled
from cltrace_replay.devices import choose, list_devices
from cltrace_replay.diagnose import verdicts
from cltrace_replay.diagnose.experiments import (
    neighbours,
    optimiser,
    poison,
    reorder,
    repeat,
    rounding,
    separate,
    simulate,
    unset_local,
)
from cltrace_replay.diagnose.investigation import Investigation, OutOfTime
from cltrace_replay.job import replay

DEFAULT_BUDGET, DEFAULT_TIMEOUT = 60.0, 30.0
_REPLAY_SHARE = 0.75

EXPERIMENTS: dict[str, Callable[[Investigation], Iterator[Call]]] = {
    "a later launch's arguments": neighbours.neighbours,
    "the other order": reorder.reorder,
    "separated aliases": separate.separate,
    "poison in never-written bytes": poison.poison,
    "poison in local memory": unset_local.unset_local,
    "Oclgrind or guard zones": simulate.simulate,
    "repeats": repeat.repeat,
    "no optimisation": optimiser.optimiser,
    "no contraction": rounding.rounding,
}


@dataclass
class Diagnosis:
    """`comparison.b`, the replay, stays open. There is none if the budget ran out before it was over."""

    trace: Trace
    device: Device
    findings: list[Finding]
    comparison: Comparison | None
    experiments: list[str]  # what was tried
    not_reached: list[str]
    out_of_time: bool = False  # the budget ended the replay or an experiment

    @property
    def left_out(self) -> list[Omission]:
        late = [Omission(Reason.BUDGET, "the budget ran out")] if self.out_of_time else []
        return [*omissions(self.trace), *late]

    @property
    def headline(self) -> str:
        return headline(self.findings, self.left_out)

    @property
    def exit_status(self) -> int:
        unsure = self.comparison is None or self.comparison.verdict == "inconclusive"
        return exit_status(self.findings, self.trace) or 2 * unsure

    def to_json(self) -> dict[str, Any]:
        return {
            **findings_json(self.findings, self.left_out),
            "device": self.device.to_json(),
            "verdict": self.comparison and self.comparison.verdict,
            "experiments": self.experiments,
            "not_reached": self.not_reached,
        }

    def __str__(self) -> str:
        summary = [f"{self.headline}; diagnosed on {self.device}."]
        if self.comparison:
            summary.append(f"Replay: {self.comparison.sentence}")
        if self.experiments:
            summary.append(f"Tried: {'; '.join(self.experiments)}.")
        return report(self.findings, summary, self.not_reached)


@dataclass
class _Running:
    title: str
    steps: Iterator[Call]
    next: Call | None = None
    spent: float = 0.0
    done: set[Call] = field(default_factory=set)


class _Alarm(threading.Event):
    """Also counts as set once the time has come or the user has cancelled."""

    def __init__(self, moment: float, cancel: threading.Event | None) -> None:
        super().__init__()
        self._moment, self._cancel = moment, cancel

    def is_set(self) -> bool:
        return time.monotonic() >= self._moment or bool(self._cancel and self._cancel.is_set())


def diagnose(
    trace: Trace,
    device: str | Device | None = None,
    *,
    budget: float = DEFAULT_BUDGET,
    timeout: float = DEFAULT_TIMEOUT,
    allow_binaries: bool = False,
    tolerance: Tolerance = Tolerance(),
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> Diagnosis:
    """`budget` is in seconds, for the replay and the experiments together. This runs the trace's kernels."""
    devices = list_devices()
    wanted = device if isinstance(device, Device) else choose(device, trace, devices)
    target = next((each for each in devices if each.same_as(wanted) and each.position == wanted.position), wanted)
    recording_device = next(
        (each for each in (target, *devices) if trace.devices and each.same_as(trace.devices[0])), None
    )
    simulator = next((each for each in (target, *devices) if each.platform == "Oclgrind"), None)
    findings, not_reached = apply_rules(trace, progress), blind_spots(trace)
    investigation = Investigation(
        trace, target, recording_device, simulator, time.monotonic() + budget, timeout, allow_binaries, cancel
    )
    alarm = _Alarm(time.monotonic() + budget * _REPLAY_SHARE, cancel)
    try:
        investigation.comparison = replay(
            trace,
            target,
            tolerance=tolerance,
            past_first=True,
            timeout=timeout,
            allow_binaries=allow_binaries,
            progress=progress,
            cancel=alarm,
        )
    except Cancelled:
        if cancel and cancel.is_set():
            raise
        not_reached.append("the end of the replay; raise --budget")
    investigation.findings = [*findings, *verdicts.on_target(trace, target, investigation.comparison, findings)]
    if recording_device is None and trace.devices:
        not_reached.append(f"experiments on the recording device, {trace.devices[0].name}, which is not here")
    with investigation.cleanup:
        running = _experiment(investigation, progress)
    not_reached += [f"{each.title}, from call {each.next.index} on; raise --budget" for each in running if each.next]
    not_reached += [f"{what} in {_listed(calls)}; {why}" for (what, why), calls in investigation.missed.items()]
    looked_at = {*investigation.sweep, *investigation.examined}
    if (launches := int((trace.calls.mask("launch") & (trace.calls.status == 0)).sum())) > len(looked_at):
        more = counted(launches - len(looked_at), "more launch", "more launches")
        not_reached.append(f"races and bad accesses in {more} of the same kernels")
    tried = [f"{each.title} on {counted(len(each.done), 'call')}" for each in running if each.done]
    findings = ranked(traced_to_causes(verdicts.settle(investigation)))
    out_of_time = investigation.comparison is None or any(each.next for each in running)
    return Diagnosis(trace, target, findings, investigation.comparison, tried, not_reached, out_of_time)


def _experiment(investigation: Investigation, progress: Progress | None) -> list[_Running]:
    """Suspects come first. After that, the turn goes to the experiment that has had the least time."""
    running = [_Running(title, experiment(investigation)) for title, experiment in EXPERIMENTS.items()]
    for each in running:
        _advance(investigation, each)
    total = investigation.left
    while investigation.left > 0 and (waiting := [each for each in running if each.next]):
        turn = min(waiting, key=lambda each: (each.next not in investigation.suspects, each.spent))
        if investigation.cancel and investigation.cancel.is_set():
            raise Cancelled
        if progress:
            progress(f"Trying {turn.title}", int(total - investigation.left), int(min(total, 1 << 30)))
        _advance(investigation, turn)
    return running


def _advance(investigation: Investigation, running: _Running) -> None:
    began, current = time.monotonic(), running.next
    try:
        running.next = next(running.steps, None)
        running.done.update([current] if current else [])
    except OutOfTime:
        pass
    except DamagedError:
        investigation.trace.verify()
        running.next = None
        if current:
            investigation.miss(running.title, "the trace's data is damaged", current)
    running.spent += time.monotonic() - began


def _listed(calls: list[Call]) -> str:
    names = list(dict.fromkeys(call.kernel.name if call.kernel else call.name for call in calls))
    more = f" and {len(calls) - 1:,} more" if len(calls) > 1 else ""
    return f"call {min(call.index for call in calls)}{more} ({elided(names, 4)})"
