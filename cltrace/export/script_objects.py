"""The part of a script that makes its queues, programs, kernels and memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from cltrace.export import literals
from cltrace.export.files import identifier, plain_name
from cltrace.export.literals import comment, invocation, listed
from cltrace.export.script_data import Data
from cltrace.model.building import portable
from cltrace.model.objects import Build, Kernel, Memory, Object, Program, Queue
from cltrace.model.trace import Trace
from cltrace.opencl import constants
from cltrace.opencl.constants import ImageType, Mem, QueueFlag

# The script reads every result, and adds COPY_HOST_PTR itself.
_KEPT_FLAGS = Mem.READ_WRITE | Mem.WRITE_ONLY | Mem.READ_ONLY | Mem.ALLOC_HOST_PTR
_SVM_FLAGS = Mem.READ_WRITE | Mem.WRITE_ONLY | Mem.READ_ONLY | Mem.SVM_FINE_GRAIN_BUFFER | Mem.SVM_ATOMICS
_IMAGE_TYPES = {each.value: f"cl.mem_object_type.{each.name}" for each in ImageType}
_GROUPS = {"queue": 0, "build": 1, "kernel": 1}
_MAX_LINKS = 8


class Declarations:
    """Declares each object when it is first named. `initial` gives the source of an allocation's contents."""

    def __init__(self, trace: Trace, data: Data, initial: Callable[[Memory], str | None]) -> None:
        self._trace, self._data, self._initial = trace, data, initial
        self._vendor = trace.devices[0].vendor if trace.devices else ""
        self._kernel_names: defaultdict[int | None, set[str]] = defaultdict(set)  # by build
        for kernel in trace.kernels:
            self._kernel_names[kernel.build.id if kernel.build else None].add(kernel.name)
        self.names: dict[int, str] = {}
        self._groups: list[list[str]] = [[], [], []]  # queues, code, memory
        self.late: list[str] | None = None  # if set, buffers and images are declared here instead

    @property
    def lines(self) -> list[str]:
        return [line for group in self._groups for line in group]

    def __call__(self, identity: int) -> str:
        if identity not in self.names:
            made = self._trace.objects[identity]
            source = self._source(made)
            name = identifier("program" if made.kind == "build" else made.name).removesuffix(f"_{identity}")
            self.names[identity] = f"{name}_{identity}"
            lines = self._groups[_GROUPS.get(made.kind, 2)]
            if self.late is not None and made.kind in ("buffer", "image"):
                lines = self.late
            lines.append(f"{self.names[identity]} = {source}")
        return self.names[identity]

    def _source(self, made: Object) -> str:
        if isinstance(made, Queue):
            kept = made.properties & (QueueFlag.OUT_OF_ORDER_EXEC_MODE_ENABLE | QueueFlag.PROFILING_ENABLE)
            properties = literals.flags(QueueFlag, "cl.command_queue_properties", kept) if kept else None
            return invocation("cl.CommandQueue", "ctx", properties=properties)
        if isinstance(made, Kernel) and made.build:
            return invocation("cl.Kernel", self(made.build.id), repr(made.name))
        if isinstance(made, Build):
            return self._build(made)
        if isinstance(made, Memory):
            return self._memory(made)
        sampler = self._trace.objects.sampler(made.id).description
        addressing = _constant("addressing_mode", constants.SAMPLER_MODES, sampler.addressing_mode)
        filtering = _constant("filter_mode", constants.SAMPLER_MODES, sampler.filter_mode)
        return invocation("cl.Sampler", "ctx", sampler.normalized_coords, addressing, filtering)

    def _build(self, build: Build) -> str:
        made = portable(build, vendor=self._vendor)
        common = portable(build, vendor="any other").options
        if made.dropped:
            self._groups[1].append(comment(f"Left out of the options: {' '.join(made.dropped)}"))
        if build.program.inputs:
            parts = [self(part.id) for program in build.program.inputs if (part := _build_before(program, build))]
            return invocation("cl.link_program", "ctx", listed(parts), repr(common))
        kernels = list(self._kernel_names[build.id])
        name = f"{plain_name(kernels[0]) if len(kernels) == 1 else 'program'}_{build.id}.cl"
        (self._data.folder / name).write_bytes(made.source)
        made.unpack(self._data.folder)
        own = [option for option in made.options if option not in common]
        return invocation(
            "build",
            "ctx",
            f'"{name}"',
            repr(common),
            vendor_options=repr({self._vendor: own}) if own else None,
            link=False if build.only_compiles else None,
        )

    def _memory(self, memory: Memory) -> str:
        described, parent = memory.description, memory.parent and self(memory.parent.id)
        contents = None if parent else self._initial(memory)
        if memory.kind == "svm":
            flags = literals.flags(Mem, "cl.svm_mem_flags", memory.flags & _SVM_FLAGS)
            return invocation("create_svm", "ctx", flags, memory.size, described.alignment, contents=contents)
        bits = memory.flags & _KEPT_FLAGS
        if contents:
            lent = memory.flags & Mem.USE_HOST_PTR and memory.kind == "buffer"
            bits |= Mem.USE_HOST_PTR if lent else Mem.COPY_HOST_PTR
        flags = literals.flags(Mem, "mf", bits & ~Mem.ALLOC_HOST_PTR if parent else bits)
        if memory.kind == "image":
            order, channel = described.image_format
            names = (
                _constant("channel_order", constants.CHANNEL_ORDERS, order),
                _constant("channel_type", constants.CHANNEL_TYPES, channel),
            )
            width, height, depth = described.region
            shape = (width, 1, height) if described.image_type == ImageType.IMAGE1D_ARRAY else (width, height, depth)
            kind = _IMAGE_TYPES.get(described.image_type, described.image_type)
            pitch = (parent and described.image_row_pitch) or None
            return invocation(
                "create_image",
                "ctx",
                flags,
                f"({', '.join(names)})",
                kind,
                shape,
                hostbuf=contents,
                buffer=parent,
                row_pitch=pitch,
            )
        if memory.parent and memory.parent.kind == "svm":
            origin = described.origin
            return invocation(
                "cl.Buffer", "ctx", f"{flags} | mf.USE_HOST_PTR", hostbuf=f"{parent}[{origin}:{origin + memory.size}]"
            )
        if parent:
            return invocation(f"{parent}.get_sub_region", described.origin, memory.size, flags)
        return invocation("cl.Buffer", "ctx", flags, memory.size, hostbuf=contents)


def _constant(family: str, names: dict[int, str], value: int) -> str:
    """The constant by its name, or as a number where some versions of pyopencl lack the name."""
    name = names.get(value, "").removeprefix("CL_").removeprefix("ADDRESS_").removeprefix("FILTER_")
    return f"cl.{family}.{name}" if name and not name.startswith(("DEPTH", "UNORM_INT24", "UNORM_INT_")) else hex(value)


def _build_before(program: Program, link: Build) -> Build | None:
    return next((each for each in reversed(program.builds) if each.id < link.id), None)


def has_source(build: Build | None, depth: int = _MAX_LINKS) -> bool:
    """Whether the build can be made from source. A script runs no binaries from a trace."""
    if build is None or not depth:
        return False
    inputs = dict.fromkeys(build.program.inputs)
    return (
        all(has_source(_build_before(each, build), depth - 1) for each in inputs)
        if inputs
        else build.program.source is not None
    )
