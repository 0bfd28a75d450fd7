"""The objects that calls make and use. Each has an id that is never reused, and facts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cltrace.model import shapes
from cltrace.model.device import Device
from cltrace.model.facts import Fact, KernelLimits, MemoryDescription, SamplerDescription
from cltrace.model.signatures import Signatures
from cltrace.model.source_types import SourceTypes
from cltrace.opencl.arrays import decode_dtype
from cltrace.opencl.constants import Mem, QueueFlag
from cltrace.opencl.geometry import Extent, extent_of
from cltrace.source.facts import KernelFacts
from cltrace.source.tree import Unit
from cltrace.store.frames import check_depth, malformed

MEMORY_KINDS = ("buffer", "image", "svm", "pipe")
_MAX_VIEW_DEPTH = 8


class HostArray(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @classmethod
    def decode(cls, encoded: Any) -> HostArray | None:
        dtype = encoded and decode_dtype(encoded[0])
        return None if dtype is None else cls(dtype, encoded[1])


class ArrayView(NamedTuple):
    """A slice or transpose of a device array, whose buffer the program took just before the call with that index."""

    call: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements


class Object:
    context = Fact(0)  # an id

    def __init__(self, objects: Objects, identity: int, kind: str, facts: Mapping[str, Any]) -> None:
        self._objects = objects
        self.id = identity
        self.kind = kind
        self.facts = facts

    @property
    def created(self) -> int | None:
        """The index of the call that made it; None if it was there before the recording."""
        return self.facts.get("index")

    @property
    def released(self) -> int | None:
        return self.facts.get("released")

    @property
    def name(self) -> str:
        return f"{self.kind} {self.id}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} {self.name!r}>"


class Context(Object):
    device_ids = Fact[tuple[int, ...]]((), "devices")

    @property
    def devices(self) -> list[Device]:
        return [self._objects.device(each) for each in self.device_ids]


class Sampler(Object):
    @property
    def description(self) -> SamplerDescription:
        return SamplerDescription.of(self.facts)


class Queue(Object):
    properties = Fact(0)

    @property
    def device(self) -> Device:
        return self._objects.device(self.facts["device"])

    @property
    def out_of_order(self) -> bool:
        return bool(self.properties & QueueFlag.OUT_OF_ORDER_EXEC_MODE_ENABLE)


class Memory(Object):
    """A buffer, sub-buffer, image, pipe or SVM allocation."""

    address = Fact(0)  # of an SVM allocation, in the recorded process
    pooled = Fact(False)

    @property
    def view(self) -> ArrayView | None:
        return ArrayView(*self.facts["view"]) if "view" in self.facts else None

    @cached_property
    def description(self) -> MemoryDescription:
        return MemoryDescription.of(self.facts)

    @property
    def kernels_may_read(self) -> bool:
        return not self.flags & Mem.WRITE_ONLY and (self.parent is None or self.parent.kernels_may_read)

    @property
    def kernels_may_write(self) -> bool:
        return not self.flags & Mem.READ_ONLY and (self.parent is None or self.parent.kernels_may_write)

    @property
    def backs_an_array(self) -> bool:
        """Whether it was made for a `pyopencl.array.Array`."""
        return "array" in self.facts

    @property
    def name(self) -> str:
        """The user's label, else their variable, else a kernel's parameter."""
        return str(self.facts.get("label") or self.facts.get("name") or self._first_parameter or super().name)

    @cached_property
    def _first_parameter(self) -> str | None:
        identity, slot = self.facts.get("first_argument", (0, 0))
        kernel = self._objects.get(identity)
        parameter = kernel.parameter(slot) if isinstance(kernel, Kernel) else None
        return parameter.name if parameter else None

    @property
    def flags(self) -> int:
        return int(self.facts["flags"])

    @cached_property
    def parent(self) -> Memory | None:
        identity = self.facts.get("buffer", 0)
        if identity >= self.id:
            raise malformed("a view that is older than its buffer")
        return self._objects.memory(identity) if identity else None

    @cached_property
    def extent(self) -> Extent:
        ancestor, depth = self.parent, 0
        while ancestor and depth < _MAX_VIEW_DEPTH:
            ancestor, depth = ancestor.parent, depth + 1
        if ancestor:
            raise malformed("views nested too deeply")
        extent = extent_of(self.id, self.kind, self.facts, self.parent.extent if self.parent else None)
        if extent.origin + extent.size > (self.root.size if self.parent else shapes.MAX_MEMORY):
            raise malformed("a memory object that does not fit its allocation")
        return extent

    @property
    def root(self) -> Memory:
        """The allocation that holds its bytes."""
        return self.parent.root if self.parent else self

    @property
    def size(self) -> int:
        return self.extent.size

    @cached_property
    def host_array(self) -> HostArray | None:
        """The type and shape of the pyopencl array that it backs, or of the first host array it met."""
        return HostArray.decode(self.facts.get("array") or self.facts.get("host_array"))


class Program(Object):
    source_bytes = Fact(b"", "source")
    binaries = Fact[tuple[bytes, ...]](())
    il = Fact(b"")
    built_in_kernels = Fact[str | None](None, "kernel_names")

    @cached_property
    def source(self) -> str | None:
        """None for a program that exists only as a binary, or was linked from others."""
        source = self.facts.get("source")
        return None if source is None else source.decode(errors="replace")

    @property
    def inputs(self) -> list[Program]:
        """The programs that it was linked from."""
        return [self._objects.program(each) for each in self.facts.get("input_programs", ()) if each < self.id]

    @property
    def builds(self) -> list[Build]:
        return [build for build in self._objects.all(Build, "build") if build.facts["program"] == self.id]


class Build(Object):
    """One clBuildProgram, clCompileProgram or clLinkProgram."""

    status = Fact(0)
    only_compiles = Fact(False, "compile")
    header_names = Fact[tuple[str, ...]]((), "header_include_names")  # one for each of `headers`
    included_files = Fact[tuple[tuple[str, bytes], ...]]((), "includes")  # paths and contents
    resolved_includes = Fact[tuple[tuple[str, str, str], ...]]((), "resolved")  # includer, name as written, path

    @property
    def program(self) -> Program:
        return self._objects.program(self.facts["program"])

    @property
    def options(self) -> str:
        return str(self.facts["options"])

    @property
    def headers(self) -> list[Program]:
        """The programs that clCompileProgram was given as headers."""
        return [self._objects.program(each) for each in self.facts.get("input_headers", ())]

    @property
    def log(self) -> str:
        return "\n".join(dict.fromkeys(log.strip() for _, log in self.facts.get("logs", ()) if log.strip()))

    @cached_property
    def includes(self) -> dict[str, str]:
        """The text of each included file, by its path on the recording machine."""
        return {path: text.decode(errors="replace") for path, text in self.included_files}

    @property
    def device(self) -> Device | None:
        """The first of its context."""
        context = self._objects.get(self.program.facts["context"])
        devices = context.facts.get("devices") if context else None
        return self._objects.device(devices[0]) if devices else None

    @property
    def compiled(self) -> list[Build]:
        """Itself; or, for a link, the builds that it put together."""
        found: dict[int, Build] = {}
        pending = [self]
        while pending:
            build = pending.pop()
            if found.setdefault(build.id, build) is build and build.program.inputs:
                earlier = ([each for each in program.builds if each.id < build.id] for program in build.program.inputs)
                pending += [each[-1] for each in earlier if each and each[-1].id not in found]
        return [each for each in found.values() if not each.program.inputs]

    def with_options(self, options: str) -> Build:
        return Build(self._objects, self.id, self.kind, {**self.facts, "options": options})

    @cached_property
    def _units(self) -> dict[str, Unit]:
        return {}

    def unit_on(self, device: Device | None) -> Unit:
        """Its source as that device's compiler reads it."""
        from cltrace.model.source_reading import read_build

        if str(device) not in self._units:
            self._units[str(device)] = read_build(self, device)
        return self._units[str(device)]

    @cached_property
    def types(self) -> SourceTypes:
        return self.signatures

    @cached_property
    def signatures(self) -> Signatures:
        return Signatures.in_units(lambda: [each.unit_on(self.device) for each in self.compiled])


class Parameter(NamedTuple):
    name: str
    type: str  # as the driver spells it: `float4*`
    address: str  # global, local, constant or private
    access: str  # for images: read_only, write_only or read_write
    const: bool

    @property
    def is_pointer(self) -> bool:
        return self.type.endswith("*")


class Kernel(Object):
    num_args = Fact(0)

    @property
    def name(self) -> str:
        return str(self.facts["kernel_name"])

    @property
    def program(self) -> Program:
        return self._objects.program(self.facts["program"])

    @property
    def build(self) -> Build | None:
        return self._objects.typed(self.facts["build"], Build) if self.facts.get("build") else None

    @cached_property
    def source(self) -> KernelFacts:
        """What its source says about it, on the device that it was built for."""
        return self.source_on(self.build.device if self.build else None)

    def source_on(self, device: Device | None, source: str | None = None, options: str | None = None) -> KernelFacts:
        """`source` and `options` replace the recorded ones of the program that defines it."""
        from cltrace.model.source_reading import read_kernel

        return read_kernel(self, device, source, options)

    @cached_property
    def parameters(self) -> list[Parameter]:
        """Empty where neither the driver nor the source tells."""
        declared = self.facts.get("parameters")
        if declared is None and self.build:
            declared = self.build.signatures.of(self.name, self.facts.get("num_args", 0))
        # PoCL renames a parameter that is called like a built-in function, such as `step`.
        return [Parameter(name.removeprefix("_cl_"), *rest) for name, *rest in declared or ()]

    def parameter(self, slot: int) -> Parameter | None:
        return self.parameters[slot] if 0 <= slot < len(self.parameters) else None

    def parameter_name(self, slot: int) -> str:
        parameter = self.parameter(slot)
        return parameter.name if parameter else f"arg{slot}"

    def dtype(self, slot: int) -> np.dtype[Any] | None:
        """The type of a scalar parameter, or the type that a pointer parameter points to."""
        parameter = self.parameter(slot)
        types = self.build.types if self.build else SourceTypes("")
        resolved = parameter and types.resolve(parameter.type.removesuffix("*"))
        return resolved.dtype if resolved else None

    def host_dtypes(self, slot: int) -> list[np.dtype[Any]]:
        """The types of the scalars that the host passed in that slot, if the recorder noted them."""
        noted = (decode_dtype(encoded) for each, encoded in self.facts.get("scalar_types", ()) if each == slot)
        return [dtype for dtype in noted if dtype is not None]

    def limits_on(self, device: Device) -> KernelLimits:
        return KernelLimits.of(self.limits(device.id))

    def limits(self, device: int) -> Mapping[str, Any]:
        """What clGetKernelWorkGroupInfo said on that device, before any argument was set."""
        return next((limits for each, limits in self.facts.get("limits", ()) if each == device), {})


_CLASSES = {
    "context": Context,
    "sampler": Sampler,
    "queue": Queue,
    "program": Program,
    "build": Build,
    "kernel": Kernel,
}
_CLASSES.update(dict.fromkeys(MEMORY_KINDS, Memory))
Kind = TypeVar("Kind", bound=Object)


class Objects(Mapping[int, Object]):
    """A trace's objects by id. Each one's facts are checked when it is first asked for."""

    def __init__(self, records: Iterable[Any]) -> None:
        self.kinds: dict[int, str] = {}
        self._facts: dict[int, dict[str, Any]] = {}
        self._made: dict[int, Object] = {}
        self._lists: dict[tuple[str, ...], list[Any]] = {}
        for record in records:
            if type(record) is not tuple or len(record) != 3:
                raise malformed("an object of the wrong form")
            identity, kind, facts = record
            if type(identity) is not int or not 0 < identity < 1 << 31 or type(facts) is not dict:
                raise malformed("an object of the wrong form")
            if kind is None and identity in self.kinds:
                self._facts[identity].update(facts)
            elif type(kind) is str and identity not in self.kinds:
                self.kinds[identity], self._facts[identity] = kind, facts
            else:
                raise malformed(f"object {identity} twice, or facts about it before it exists")

    def __getitem__(self, identity: int) -> Object:
        made = self._made.get(identity)
        if made is None:
            kind, facts = self.kinds[identity], self._facts[identity]
            needed, shape = shapes.FACTS.get(kind, ((), {}))
            check_depth(facts)
            if not shapes.conforms(facts, shape) or any(key not in facts for key in needed):
                raise malformed(f"facts of the wrong form about object {identity}")
            made = self._made.setdefault(identity, _CLASSES.get(kind, Object)(self, identity, kind, facts))
        return made

    def __iter__(self) -> Iterator[int]:
        return iter(self.kinds)

    def __len__(self) -> int:
        return len(self.kinds)

    def require(self, identity: int, *kinds: str) -> None:
        if self.kinds.get(identity) not in kinds:
            raise malformed(f"a reference to {kinds[0]} {identity}, which does not exist")

    def typed(self, identity: int, wanted: type[Kind]) -> Kind:
        found = self.get(identity)
        if not isinstance(found, wanted):
            raise malformed(f"a reference to {wanted.__name__.lower()} {identity}, which does not exist")
        return found

    def ids(self, *kinds: str) -> list[int]:
        return [identity for identity, kind in self.kinds.items() if kind in kinds]

    def all(self, wanted: type[Kind], *kinds: str) -> list[Kind]:
        if kinds not in self._lists:
            self._lists[kinds] = [self.typed(identity, wanted) for identity in self.ids(*kinds)]
        return self._lists[kinds]

    def views(self) -> list[Memory]:
        """The memory objects that lie in another's allocation."""
        inside = (each for each, facts in self._facts.items() if facts.get("buffer"))
        return [self.memory(each) for each in inside if self.kinds[each] in MEMORY_KINDS]

    def memory(self, identity: int) -> Memory:
        return self.typed(identity, Memory)

    def extent(self, identity: int) -> Extent:
        return self.memory(identity).extent

    def context(self, identity: int) -> Context:
        return self.typed(identity, Context)

    def sampler(self, identity: int) -> Sampler:
        return self.typed(identity, Sampler)

    def queue(self, identity: int) -> Queue:
        return self.typed(identity, Queue)

    def program(self, identity: int) -> Program:
        return self.typed(identity, Program)

    def kernel(self, identity: int) -> Kernel:
        return self.typed(identity, Kernel)

    def device(self, identity: int) -> Device:
        self.require(identity, "device")
        return Device(identity, self[identity].facts)
