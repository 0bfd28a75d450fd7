"""Compares two traces, and settles doubtful differences on a device if one is given."""

from __future__ import annotations

import os
import threading

from cltrace.compare import Comparison, Tolerance, compare
from cltrace.compare.engine import Progress, opened_pair
from cltrace.model.device import Device
from cltrace.model.trace import Trace
from cltrace_replay.devices import choose
from cltrace_replay.lab import Lab
from cltrace_replay.reruns import DiffReruns


def diff(
    a: Trace | str | os.PathLike[str],
    b: Trace | str | os.PathLike[str],
    tolerance: Tolerance = Tolerance(),
    *,
    past_first: bool = False,
    within: range | None = None,
    progress: Progress | None = None,
    device: str | Device | None = None,
    timeout: float = 120.0,
    allow_binaries: bool = False,
    cancel: threading.Event | None = None,
) -> Comparison:
    """The files stay open as the result's `a` and `b`. A recording goes before its replay.

    With a `device`, both traces' kernels may be compiled and run on it, in child processes. Without, nothing is run.
    """
    with opened_pair(a, b) as traces:
        if device is None:
            return compare(*traces, tolerance, past_first=past_first, within=within, progress=progress)
        target = choose(device, traces[1])
        ours, theirs = (
            Lab(each, target, timeout=timeout, allow_binaries=allow_binaries, cancel=cancel) for each in traces
        )
        with ours, theirs:
            reruns = DiffReruns((ours, theirs))
            return compare(*traces, tolerance, past_first=past_first, within=within, rerunner=reruns, progress=progress)
