"""A trace's objects on the target. Each is made from its facts when it is first needed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from ctypes import byref, c_void_p
from functools import lru_cache
from typing import Any

from cltrace.analysis.replayability import Obstacle, is_handle
from cltrace.capture.native import DriverError, handles, sizes
from cltrace.capture.objects import Memory
from cltrace.model import objects
from cltrace.model.facts import SamplerDescription
from cltrace.model.trace import Trace
from cltrace.model.values import Value
from cltrace.opencl.constants import QueueFlag, status_name
from cltrace.opencl.geometry import Bytes
from cltrace_replay.edits import Edits
from cltrace_replay.engine import Unreplayable
from cltrace_replay.engine.builder import Builder
from cltrace_replay.engine.device import ReplayDevice
from cltrace_replay.engine.storage import Storage

_UNORDERED = int(QueueFlag.OUT_OF_ORDER_EXEC_MODE_ENABLE)
_POINTER = 8


class LiveKernel:
    def __init__(self, recorded: objects.Kernel, handle: int) -> None:
        self.recorded, self.handle = recorded, handle
        self.values: dict[int, Any] = {}  # by slot: its value in the trace, and the Memory that this then meant

    def takes_a_handle_as_bytes(self, values: Sequence[Any]) -> bool:
        return any(type(raw) is bytes and is_handle(self.recorded, slot) for slot, raw in enumerate(values))


class LiveObjects:
    """The first failure to make an object raises DriverError. Whatever needs it later raises Unreplayable."""

    def __init__(
        self, target: ReplayDevice, trace: Trace, edits: Edits, contents: Callable[[objects.Memory], Bytes | None]
    ) -> None:
        self.target, self.driver, self._objects, self._contents = target, target.driver, trace.objects, contents
        self.builder = Builder(target, trace, edits, self.context)
        self.storage = Storage(target)
        self.memories: dict[int, Memory] = {}
        self.kernels: dict[int, LiveKernel] = {}
        self.on_kernel: Callable[[LiveKernel], None] = lambda kernel: None
        self.contexts: dict[int, int] = {}
        self._samplers: dict[int, int] = {}
        self._failed: dict[int, str] = {}

    @contextmanager
    def making(self, identity: int) -> Iterator[None]:
        if identity in self._failed:
            raise Unreplayable(self._failed[identity])
        recorded = self._objects[identity]
        try:
            yield
        except DriverError as error:
            self._failed[identity] = f"{recorded.name} could not be made here ({status_name(error.status)})"
            raise

    def context(self, identity: int) -> int:
        if identity not in self.contexts:
            devices = self._objects.context(identity).devices
            with self.making(identity):
                if len(devices) > 1 or any(each.parent for each in devices):
                    self.target.adapted("several devices, or sub-devices, were all run as this one device")
                handle = self.driver.make("CreateContext", None, 1, handles([self.target.handle]), None, None)
                self.contexts[identity] = handle
        return self.contexts[identity]

    def new_queue(self, context: int, properties: int) -> tuple[int, int]:
        """Makes a queue. Returns its handle, and the properties that it got."""
        if properties & QueueFlag.ON_DEVICE:
            raise Unreplayable(Obstacle.DEVICE_QUEUE.value)
        if properties & _UNORDERED & ~self.target.device.queue_properties:
            self.target.adapted("out-of-order queues were run in order, since the device has none")
            properties &= ~_UNORDERED
        return self.driver.make("CreateCommandQueue", self.context(context), self.target.handle, properties), properties

    def new_queue_for(self, identity: int, added_properties: int) -> tuple[int, int, int]:
        """The handle of a recorded queue, that of its context, and the properties that it got."""
        recorded = self._objects.queue(identity)
        with self.making(identity):
            handle, properties = self.new_queue(recorded.context, recorded.properties | added_properties)
            return handle, self.context(recorded.context), properties

    def new_sampler(self, described: SamplerDescription) -> int:
        modes = described.normalized_coords, described.addressing_mode, described.filter_mode
        return self.driver.make("CreateSampler", self.context(described.context), *modes)

    def sampler(self, identity: int) -> int:
        if identity not in self._samplers:
            with self.making(identity):
                self._samplers[identity] = self.new_sampler(self._objects.sampler(identity).description)
        return self._samplers[identity]

    def memory(self, identity: int) -> Memory:
        if identity not in self.memories:
            recorded = self._objects.memory(identity)
            self._objects.extent(identity)  # checks that it fits its allocation
            with self.making(identity):
                parent = self.memory(recorded.parent.id) if recorded.parent else None
                data = None if parent else self._contents(recorded)
                context = self.context(recorded.context)
                self.memories[identity] = self.storage.make(
                    identity, recorded.kind, recorded.description, context, parent, data
                )
        return self.memories[identity]

    def pointer(self, identity: int, offset: int) -> int:
        memory = self.memory(identity)
        if memory.kind != "svm" or offset > memory.size:
            raise Unreplayable(Obstacle.OUTSIDE_ALLOCATION.value)
        return memory.address + offset

    def new_kernel(self, build: objects.Build | None, name: str) -> int:
        if not build:
            raise Unreplayable("its program was never built")
        return self.driver.make("CreateKernel", self.builder.program(build), name.encode(errors="replace"))

    def kernel(self, identity: int) -> LiveKernel:
        if identity not in self.kernels:
            recorded = self._objects.kernel(identity)
            with self.making(identity):
                self.kernels[identity] = LiveKernel(recorded, self.new_kernel(recorded.build, recorded.name))
            self.on_kernel(self.kernels[identity])
        return self.kernels[identity]

    def release_code(self) -> None:
        """Releases every kernel and program."""
        for kernel in self.kernels.values():
            self.driver.ReleaseKernel(kernel.handle)
        self.kernels.clear()
        self.builder.release()

    def set_argument(self, kernel: LiveKernel, slot: int, raw: Any) -> None:
        """Sets one argument, whose value must be no obstacle to a replay."""
        driver, handle, value = self.driver, kernel.handle, Value.decode(raw)
        if value.kind == "scalar":
            status = driver.SetKernelArg(handle, slot, len(value.data), value.data)
        elif value.kind == "svm":
            status = driver.SetKernelArgSVMPointer(handle, slot, self.pointer(value.object, value.offset))
        elif value.kind == "local":
            status = driver.SetKernelArg(handle, slot, value.size, None)
        else:
            status = driver.SetKernelArg(handle, slot, _POINTER, byref(c_void_p(self._handle(value))))
        if status:
            raise DriverError("SetKernelArg", status)
        kernel.values[slot] = raw, self.memories.get(value.memory or 0)

    def _handle(self, value: Value) -> int | None:
        if value.kind == "null":
            return None
        return self.sampler(value.object) if value.kind == "sampler" else self.memory(value.object).handle

    def set_arguments(self, kernel: LiveKernel, values: Sequence[Any]) -> None:
        """Sets those that earlier calls have not. One that the program never set stays unset."""
        for slot, raw in enumerate(values):
            value = _decoded(raw) if type(raw) is tuple else None
            memory = self.memories.get(value.memory or 0) if value else None
            if kernel.values.get(slot) != (raw, memory) and not (value and value.kind == "unknown"):
                self.set_argument(kernel, slot, raw)


_decoded = lru_cache(maxsize=1024)(Value.decode)  # an inner loop asks for the same few at every launch


def work_sizes(launch: Mapping[str, Any]) -> tuple[Any, ...]:
    """The dimensions, offset, global size and local size of clEnqueueNDRangeKernel."""
    given = launch["global_work_offset"], launch["global_work_size"], launch["local_work_size"]
    return _work_sizes(*given)


@lru_cache(maxsize=256)
def _work_sizes(*given: tuple[int, ...] | None) -> tuple[Any, ...]:
    dimensions = len(given[1] or ())
    if any(each is not None and len(each) != dimensions for each in given):
        raise Unreplayable("its sizes have different numbers of dimensions")
    return dimensions, *map(sizes, given)
