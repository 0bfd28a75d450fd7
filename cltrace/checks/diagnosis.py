"""What `diagnose` found. It needs no driver, so a diagnosis that was kept in a trace can be read anywhere."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from cltrace.checks.coverage import Omission, Reason, omissions
from cltrace.checks.finding import Change, Finding
from cltrace.checks.report import exit_status, findings_json, heading, headline, report
from cltrace.model.device import Device
from cltrace.model.trace import Trace
from cltrace.text import counted

if TYPE_CHECKING:
    from cltrace.compare import Comparison


class ReplayVerdict(NamedTuple):
    verdict: str
    sentence: str


@dataclass
class Diagnosis:
    """`comparison.b`, the replay, stays open. There is none if the budget ran out before it was over.

    After edits, `trace` is a run of the edited program, and each finding has a `change`.
    """

    trace: Trace
    device: Device
    findings: list[Finding]
    comparison: Comparison | None
    experiments: list[str]  # what was tried
    not_reached: list[str]
    out_of_time: bool = False  # the budget ended the replay or an experiment
    edits: list[str] = field(default_factory=list)
    went: list[Finding] = field(default_factory=list)  # those that the program had before the edits
    kept_verdict: ReplayVerdict | None = None  # in place of `comparison`, in a diagnosis that was read from a trace

    @property
    def replay(self) -> ReplayVerdict | None:
        comparison = self.comparison
        return ReplayVerdict(comparison.verdict, comparison.sentence) if comparison else self.kept_verdict

    @property
    def left_out(self) -> list[Omission]:
        late = [Omission(Reason.BUDGET, "the budget ran out")] if self.out_of_time else []
        return [*omissions(self.trace), *late]

    @property
    def headline(self) -> str:
        return headline(self.findings, self.left_out)

    @property
    def exit_status(self) -> int:
        unsure = self.replay is None or self.replay.verdict == "inconclusive"
        return exit_status(self.findings, self.trace) or (2 if unsure else 0)

    @property
    def changes(self) -> dict[Change, list[Finding]]:
        """What the edits did to each finding. Empty without edits."""
        every = *self.went, *self.findings
        return {change: [each for each in every if each.change is change] for change in Change} if self.edits else {}

    @property
    def change_counts(self) -> str:
        """`1 finding went, 0 stayed, 0 came`."""
        went, stayed, came, unchecked = (len(self.changes[each]) for each in Change)
        text = f"{counted(went, 'finding')} went, {stayed:,} stayed, {came:,} came"
        return f"{text}, {unchecked:,} could not be checked again" if unchecked else text

    def summary(self) -> list[str]:
        lines = [f"{self.headline}; diagnosed on {self.device}."]
        if self.edits:
            lines += [f"Edited: {'; '.join(self.edits)}.", f"With the edits, {self.change_counts}."]
            lines += [f"  {heading(each)}" for found in self.changes.values() for each in found]
        return lines + self.account()

    def account(self) -> list[str]:
        """What was run."""
        lines = []
        if self.replay:
            lines.append(f"Replay{' of the edited program' if self.edits else ''}: {self.replay.sentence}")
        if self.experiments:
            lines.append(f"Tried: {'; '.join(self.experiments)}.")
        return lines

    def to_json(self) -> dict[str, Any]:
        changes = {change.key: [each.to_json() for each in found] for change, found in self.changes.items()}
        return {
            **findings_json(self.findings, self.left_out),
            "device": self.device.to_json(),
            "verdict": self.replay and self.replay.verdict,
            "experiments": self.experiments,
            "not_reached": self.not_reached,
            **({"edits": self.edits, **changes} if self.edits else {}),
        }

    def save(self, output: str | os.PathLike[str]) -> None:
        """Writes a copy of `trace` that holds this diagnosis."""
        from cltrace.checks.kept import save

        save(self, output)

    def __str__(self) -> str:
        return report(self.findings, self.summary(), self.not_reached)
