"""Runs one launch alone. This is the child's side of `cltrace_replay.lab.Lab`."""

from __future__ import annotations

import time
from pathlib import Path

from cltrace.capture.native import EXECUTION_STATUS, DriverError
from cltrace.errors import TraceError
from cltrace.model import objects
from cltrace.model.call import Call
from cltrace.model.trace import Trace
from cltrace.opencl.geometry import Bytes
from cltrace_replay.edits import Edits
from cltrace_replay.engine import Unreplayable
from cltrace_replay.engine.layout import Layout
from cltrace_replay.engine.pointers import InnerPointers
from cltrace_replay.engine.stage import Stage, work_sizes
from cltrace_replay.engine.target import Target
from cltrace_replay.lab import Outcome, Trial


class Bench:
    def __init__(self, target: Target, trace: Trace) -> None:
        self._target, self._trace = target, trace
        self._pointers = InnerPointers(trace)
        self._traces: dict[Path | None, Trace] = {None: trace}
        self._stages: list[tuple[Edits, Stage, dict[int, int]]] = []  # with a queue for each context
        self._start: dict[int, Bytes] = {}  # the trial's allocations as it begins

    def _stage(self, edits: Edits) -> tuple[Stage, dict[int, int]]:
        """Trials with the same builds share a stage."""
        building = Edits(edits.sources, edits.options, edits.extra_options, edits.preamble)
        if not any(each == building for each, _, _ in self._stages):
            stage = Stage(self._target, self._trace, building, lambda memory: self._start[memory.id])
            self._stages.append((building, stage, {}))
        return next((stage, queues) for each, stage, queues in self._stages if each == building)

    def run(self, trial: Trial, inputs: Path | None) -> Outcome:
        if inputs and inputs not in self._traces:
            self._traces[inputs] = Trace(inputs, self._trace, growing=True)
        stage, queues = self._stage(trial.edits)
        try:
            call = self._trace.call(trial.call)
            if call.category != "launch" or not call.queue:
                raise Unreplayable("it is no launch")
            if reason := self._pointers.found_in(call):
                raise Unreplayable(reason)
            context = call.queue.facts["context"]
            queues[context] = queues.get(context) or stage.new_queue(context, 0)[0]
            return self._launch(stage, queues[context], call, trial, self._traces[inputs])
        except DriverError as error:
            log = "\n".join(stage.builder.logs.values()) if "BuildProgram" in str(error) else ""
            return Outcome(error.status, f"{error}\n{log}".strip() if log else None, {})
        except (Unreplayable, TraceError) as error:
            return Outcome(0, str(error), {})
        finally:
            for queue in queues.values():
                stage.driver.Finish(queue)
            for memory in reversed(stage.memories.values()):
                stage.storage.release(memory)
            stage.memories.clear()
            self._start.clear()

    def _input(self, inputs: Trace, argument: objects.Memory, index: int) -> Bytes:
        if not inputs.history.state(argument, index, "before").complete:
            raise Unreplayable(f"the trace does not hold {argument.name} before it")
        return inputs.history.state(argument.root, index, "before").read()

    def _launch(self, stage: Stage, queue: int, call: Call, trial: Trial, inputs: Trace) -> Outcome:
        args, driver = trial.edits.launch_args(call), stage.driver
        accesses = call.function.accesses(args, self._trace.objects.extent)
        for access in accesses:
            argument = self._trace.objects.memory(access.memory)
            given = trial.contents.get(argument.root.id)
            self._start[argument.root.id] = self._input(inputs, argument, call.index) if given is None else given
        layout = Layout(stage, queue, self._trace, trial, self._start)
        values = [layout.place(slot, raw) for slot, raw in enumerate(args["kernel_args"])]
        kernel = stage.kernel(args["kernel"])
        stage.set_arguments(kernel, values)
        began = time.monotonic()
        event = driver.enqueue("EnqueueNDRangeKernel", (), queue, kernel.handle, *work_sizes(args))
        driver.check("Finish", queue)
        seconds = time.monotonic() - began
        if (status := driver.event_info(event, EXECUTION_STATUS)) < 0:
            return Outcome(status, None, {})
        outputs, zones = layout.read()
        return Outcome(0, None, outputs, zones=zones, seconds=seconds)
