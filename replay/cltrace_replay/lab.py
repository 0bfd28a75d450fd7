"""Runs single launches alone, from the recorded state before them."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cltrace.model.device import Device
from cltrace.model.trace import Trace
from cltrace.opencl.constants import status_name
from cltrace.opencl.geometry import Bytes
from cltrace_replay.child import TIMEOUT, Child, Died
from cltrace_replay.edits import Edits


class ExtraBuffer(NamedTuple):
    """A buffer for a parameter that a rewritten kernel has gained. It holds `start`, and zeros after that."""

    size: int
    start: Bytes | None = None
    returned: int | None = None  # only this many of its first bytes are read back


class Trial(NamedTuple):
    call: int
    inputs: Trace | None = None  # a replay of the lab's trace, whose memory to start from instead
    edits: Edits = Edits()
    contents: Mapping[int, Bytes] = {}  # by id: allocations that start with these bytes instead
    guards: Mapping[int, int] = {}  # by id: arguments that get a guard zone on either side, filled with this byte
    separate: bool = False  # each slot gets a copy of its memory, and so has an output
    unrestricted: bool = False  # no buffer is read-only or write-only
    cut: int | None = None  # buffers are copies that end after this many bytes
    extra: Sequence[ExtraBuffer | Any] = ()  # arguments after the kernel's own; all but buffers are as in a trace
    global_size: tuple[int, ...] | None = None  # in place of the launch's
    global_offset: tuple[int, ...] | None = None


class TrialResult(NamedTuple):
    """`outputs` has each distinct memory argument afterwards, by slot, if the launch ran."""

    status: int
    failure: str | None  # it crashed, hung, or can't be run
    outputs: Mapping[int, Bytes]
    printed: str = ""
    zones: Mapping[int, Bytes] = {}  # by slot: both guard zones afterwards, end to end
    timed_out: bool = False
    seconds: float = 0.0  # that the launch itself took
    extra: Sequence[Bytes] = ()  # each ExtraBuffer afterwards
    cpu_seconds: float = 0.0  # of all threads meanwhile; other load on the machine does not change it

    @property
    def ok(self) -> bool:
        return not self.status and not self.failure

    @property
    def problem(self) -> str:
        return self.failure.partition("\n")[0] if self.failure else status_name(self.status)


class Lab:
    """Its child process starts with the first trial, and again after a crash or a hang."""

    def __init__(
        self,
        trace: Trace,
        device: Device,
        *,
        timeout: float = 120.0,
        allow_binaries: bool = False,
        environment: Mapping[str, str] | None = None,
        cancel: threading.Event | None = None,
        child: Child | None = None,
    ) -> None:
        """`child` has just replayed the trace on that device, and so has its programs built."""
        self.trace, self.device, self.timeout = trace, device, timeout
        self._allow_binaries, self._environment, self._cancel = allow_binaries, environment, cancel
        self._child = self._used = child

    def __enter__(self) -> Lab:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._child:
            self._child.close()
        self._child = None

    def run(self, trial: Trial, timeout: float | None = None) -> TrialResult:
        timeout = self.timeout if timeout is None else timeout
        used = self._child is not None and self._child is self._used
        result = self._run(trial, timeout)
        if used and not self._child and not result.timed_out:  # the replay may have left it damaged, or out of memory
            return self._run(trial, timeout)
        return result

    def _run(self, trial: Trial, timeout: float) -> TrialResult:
        child = self._child = self._child or Child(self._environment, self._cancel)
        setting = self.trace.path.absolute(), self.device.position, self._allow_binaries
        inputs = trial.inputs.path.absolute() if trial.inputs else None
        try:
            result: TrialResult = child.ask(timeout, "trial", *setting, inputs, trial._replace(inputs=None))
        except Died as death:
            hung = death.args[0] == TIMEOUT
            failure = f"it hung for {timeout:.3g} s" if hung else f"it crashed ({death})"
            result = TrialResult(0, failure, {}, child.printed(), timed_out=hung)
            self.close()
            return result
        result = result._replace(printed=child.printed())
        if result.status:  # a GPU's context is often useless after a fault
            self.close()
        return result
