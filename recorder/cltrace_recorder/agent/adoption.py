"""Describes objects from the driver's answers: those made before the recording, or by native code."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from cltrace.capture import facts
from cltrace.capture.native import Driver, DriverError
from cltrace.capture.objects import UNKNOWN, Memory
from cltrace.opencl import includes
from cltrace.opencl.constants import ImageType, Mem
from cltrace_recorder.agent.records import Kernel, Plain, Program

if TYPE_CHECKING:
    from cltrace_recorder.agent.registry import Registry

ADOPTED = {"adopted": True}
PIPES = "the contents of a pipe can't be read or restored"
_MEM_TYPE, _MEM_FLAGS, _MEM_SIZE, _MEM_HOST_PTR, _MEM_CONTEXT, _MEM_PARENT, _MEM_OFFSET = (
    0x1100 + each for each in (0, 1, 2, 3, 6, 7, 8)
)
_BUFFER = 0x10F0
_IMAGE_NUMBERS = {"width": 0x1114, "height": 0x1115, "depth": 0x1116, "array_size": 0x1117, "row_pitch": 0x1112}
_CLASSES = {
    "device": "Device",
    "context": "Context",
    "queue": "CommandQueue",
    "memory": "MemoryObjectHolder",
    "sampler": "Sampler",
    "program": "_Program",
    "kernel": "Kernel",
}


class Adoption:
    """Each method named after a family registers a handle. `made` has the facts of the call that made it."""

    def __init__(self, driver: Driver, registry: Registry) -> None:
        self._driver, self._registry = driver, registry
        self.classes = {family: getattr(driver.binding, name) for family, name in _CLASSES.items()}
        self.last_context: Plain | None = None
        self._listed = False

    def device(self, handle: int, made: Any = ADOPTED) -> None:
        driver, registry = self._driver, self._registry
        if not self._listed:
            self._listed = True
            for position, device in facts.all_devices(driver):
                if not registry.is_known("device", device.int_ptr):
                    self.device(device.int_ptr, {"position": position})
            if registry.is_known("device", handle):
                return
        described = {**facts.device_facts(driver, driver.device_from(handle)), **made}
        registry.remember("device", handle, Plain(registry.add("device", described), handle))

    def devices(self, kind: str, handle: int) -> dict[int, int]:
        """The ids of a context's or program's devices, by handle."""
        question = facts.CONTEXT_DEVICES if kind == "Context" else facts.PROGRAM_DEVICES
        if kind == "Program":  # PoCL lists none before a build
            kind, handle, question = "Context", self._driver.number(kind, handle, 0x1161), facts.CONTEXT_DEVICES
        return {each: self._registry.known("device", each).id for each in self._driver.numbers(kind, handle, question)}

    def context(self, handle: int, made: Any = ADOPTED) -> Plain:
        devices = list(self.devices("Context", handle).values())
        self.last_context = Plain(self._registry.add("context", {**made, "devices": devices}), handle)
        self._registry.remember("context", handle, self.last_context)
        if len(devices) == 1:
            self._registry.amend(devices[0], {"image_formats": facts.image_formats(self._driver, handle)})
        return self.last_context

    def queue(self, handle: int, made: Any = ADOPTED) -> Any:
        context, device, properties = (
            self._driver.number("CommandQueue", handle, key) for key in (0x1090, 0x1091, 0x1093)
        )
        described = {
            "properties": properties,
            **made,
            "context": self._registry.known("context", context).id,
            "device": self._registry.known("device", device).id,
        }
        return self._registry.add_queue(handle, context, device, described, properties)

    def memory_facts(self, handle: int) -> tuple[int, dict[str, Any]]:
        """The handle of its context, and its facts."""
        context, flags, size = (
            self._driver.number("MemObject", handle, key) for key in (_MEM_CONTEXT, _MEM_FLAGS, _MEM_SIZE)
        )
        return context, {"context": self._registry.known("context", context).id, "flags": flags, "size": size}

    def memory(self, handle: int) -> None:
        driver, registry = self._driver, self._registry
        context, described = self.memory_facts(handle)
        memory_type, above = (driver.number("MemObject", handle, key) for key in (_MEM_TYPE, _MEM_PARENT))
        kind = "buffer" if memory_type == _BUFFER else "image" if memory_type in list(ImageType) else "pipe"
        if kind == "image":
            described.update(
                {f"image_{name}": driver.number("Image", handle, key) for name, key in _IMAGE_NUMBERS.items()}
            )
            image_format = tuple(memoryview(driver.info("Image", handle, 0x1110)).cast("I"))
            described.update(image_type=memory_type, image_format=image_format, image_slice_pitch=0)
        elif kind == "pipe":
            described["unreplayable"] = PIPES
        elif above:
            described["origin"] = driver.number("MemObject", handle, _MEM_OFFSET)
        parent = registry.known("memory", above) if above else None
        memory = registry.add_memory(kind, {**described, **ADOPTED}, context, handle, parent)
        if kind == "buffer" and memory.flags & Mem.USE_HOST_PTR:
            memory.address = driver.number("MemObject", handle, _MEM_HOST_PTR)
        self._mark_unknown(memory)

    def _mark_unknown(self, memory: Memory) -> None:
        """Marks adopted memory as unknown and watched, since native code may have its handle."""
        if not memory.parent:
            memory.state = UNKNOWN
        memory.hand_out()

    def svm(self, pointer: Any, context: int, even_hosts: bool = False) -> Memory | None:
        """The allocation behind a pointer, or with `even_hosts` the host array that a kernel gets as it is."""
        binding, owner = self._driver.binding, pointer
        while owner is not None and not isinstance(owner, (binding.SVMAllocation, binding.PooledSVM)):
            owner = next(
                (each for name in ("mem", "base", "obj") if (each := getattr(owner, name, None)) is not None), None
            )
        if not pointer.svm_ptr or not (owner or (even_hosts and pointer.size)):
            return None
        whole, flags = owner or pointer, int(Mem.READ_WRITE)
        described = {"context": self._registry.known("context", context).id, "flags": flags, **ADOPTED}
        described.update(size=whole.size, address=whole.svm_ptr)
        memory = self._registry.add_memory("svm", described, context, 0, None)
        self._registry.tag(whole, "svm", memory.address, memory)
        self._mark_unknown(memory)
        return memory

    def sampler(self, handle: int) -> None:
        context, normalized, addressing, filtering = (
            self._driver.number("Sampler", handle, key) for key in (0x1151, 0x1152, 0x1153, 0x1154)
        )
        described = {"context": self._registry.known("context", context).id, "normalized_coords": bool(normalized)}
        described.update(ADOPTED, addressing_mode=addressing, filter_mode=filtering)
        self._registry.remember("sampler", handle, Plain(self._registry.add("sampler", described), handle))

    def program(self, handle: int, source: bytes | None = None) -> None:
        driver, registry = self._driver, self._registry
        context = registry.known("context", driver.number("Program", handle, 0x1161))
        source = driver.info("Program", handle, 0x1164).rstrip(b"\0") or source
        described = {"context": context.id, **ADOPTED, **({"source": source} if source else {})}
        program = Program(registry.add("program", described), handle, context, source)
        registry.remember("program", handle, program)
        for device in self.devices("Program", handle):
            with suppress(DriverError):
                if driver.number("ProgramBuild", handle, device, 0x1181) == 0 and not program.build:
                    self.build(program, {"options": driver.text("ProgramBuild", handle, device, 0x1182), **ADOPTED})

    def build(self, program: Program, made: dict[str, Any], headers: Sequence[Program] = ()) -> None:
        logs = facts.build_logs(self._driver, program.handle, self.devices("Program", program.handle))
        source = b"\n".join(each.source or b"" for each in (program, *headers))
        files, resolved = includes.gather(source, made["options"], os.getcwd())
        described = {"status": 0, **made, "program": program.id, "logs": logs, "includes": files, "resolved": resolved}
        program.build, program.kernel_facts = self._registry.add("build", described), {}

    def kernel(self, handle: int, made: Any = ADOPTED, program: Program | None = None) -> Kernel:
        driver, registry = self._driver, self._registry
        program = program or registry.known("program", driver.number("Kernel", handle, 0x1194))
        assert program
        name = driver.text("Kernel", handle, 0x1190)
        if name not in program.kernel_facts:
            program.kernel_facts[name] = facts.kernel_facts(driver, handle, self.devices("Program", program.handle))
        described = {**made, **program.kernel_facts[name], "program": program.id, "build": program.build}
        kernel = Kernel(registry.add("kernel", described), program, name, described["num_args"])
        kernel.adopted = made is ADOPTED
        registry.remember("kernel", handle, kernel)
        return kernel
