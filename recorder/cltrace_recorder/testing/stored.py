"""The stored trace that a marked test is compared with."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from inspect import signature
from pathlib import Path

import pytest

import cltrace
from cltrace import config, policy
from cltrace.compare import Tolerance
from cltrace.compare.report import report
from cltrace.compare.results import ChangeKind
from cltrace.errors import CltraceError, TraceError
from cltrace.store.output import replacing

MAX_NAME = 150
_UPDATE = "pytest --cltrace-update"


@dataclass(frozen=True)
class StoredTrace:
    path: Path
    config: config.Config

    @staticmethod
    def of(item: pytest.Item, marker: pytest.Mark) -> StoredTrace:
        try:
            signature(_from_marker).bind(item, *marker.args, **marker.kwargs)
        except TypeError:
            raise CltraceError("The cltrace marker takes a path, and exact, rtol, atol, rms and fail_on.") from None
        return _from_marker(item, *marker.args, **marker.kwargs)

    def mismatch(self, trace: Path, device: str | None) -> str | None:
        """The report, unless the run matches. Experiments run on `device`, or else on the test's own."""
        if not self.path.exists():
            raise CltraceError(f"There is no stored trace {self.path}. Store this run with: {_UPDATE}")
        with cltrace.open(self.path) as stored, cltrace.open(trace) as run:
            comparison = cltrace.diff(stored, run, self.config.tolerance)
            if comparison.verdict != "match" and (settling := device or comparison.device):
                comparison = cltrace.diff(stored, run, self.config.tolerance, device=settling)
            decision = policy.on_comparison(self.config, comparison)
            advice = f"If this run is the right one, store it with: {_UPDATE}"
            return f"{decision.after(report(comparison))}\n\n{advice}" if decision.exit_status else None

    def update(self, trace: Path) -> bool:
        """Leaves a stored trace with the very same results alone, so that version control sees no change."""
        if self._equals(trace):
            return False
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self.path) as partial:
                shutil.copyfile(trace, partial)
        except (OSError, CltraceError):
            raise CltraceError(f"Can't write {self.path}. Allow that, or give the marker another path.") from None
        return True

    def _equals(self, trace: Path) -> bool:
        if not self.path.is_file():
            return False
        try:
            with cltrace.open(self.path) as stored, cltrace.open(trace) as run:
                comparison = cltrace.diff(stored, run, Tolerance(exact=True))
                changed = any(each.kind is not ChangeKind.PROGRAM for each in comparison.changes)
                return comparison.verdict == "match" and not changed and not comparison.counts.nondeterministic
        except TraceError:
            return False


def _from_marker(
    item: pytest.Item,
    path: str | os.PathLike[str] | None = None,
    *,
    exact: bool = False,
    rtol: float | None = None,
    atol: float = 0.0,
    rms: float | None = None,
    fail_on: str | Sequence[str] = (),
) -> StoredTrace:
    if not all(isinstance(each, int | float | None) for each in (rtol, atol, rms)):
        raise CltraceError("The cltrace marker takes numbers for rtol, atol and rms.")
    if not (path is None or (isinstance(path, str | os.PathLike) and Path(path).suffix == ".cltrace")):
        raise CltraceError(f"The cltrace marker takes a path that ends in .cltrace, not {path!r}.")
    tolerance = Tolerance(exact, rtol, atol or 0.0, rms)
    words = fail_on if isinstance(fail_on, list | tuple) else [fail_on]
    conditions = config.parse_conditions(map(str, words), "fail_on")
    project = config.find(item.path.parent).overridden(
        None if tolerance == Tolerance() else tolerance, conditions, "the marker's fail_on"
    )
    return StoredTrace(item.path.parent / (path or Path("traces", item.path.stem, _file_name(item))), project)


def _file_name(item: pytest.Item) -> str:
    """Two tests never share one: a name that had to be changed gets a hash of the original."""
    name = ".".join(node.name for node in item.listchain() if node is item or isinstance(node, pytest.Class))
    plain = re.sub(r"[^\w.=\[\]-]+", "-", name, flags=re.ASCII)[:MAX_NAME]
    return f"{plain}.cltrace" if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}.cltrace"
