"""Making and releasing buffers, images, pipes and SVM allocations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cltrace.capture.engine import HostSide
from cltrace.capture.objects import KNOWN, Memory
from cltrace.opencl.constants import FROM_HOST, ImageType, Mem
from cltrace.opencl.geometry import host_pixels
from cltrace.opencl.roles import Role
from cltrace_recorder.agent.adoption import PIPES
from cltrace_recorder.agent.hooks import values
from cltrace_recorder.agent.hooks.setup import foreign
from cltrace_recorder.agent.hooks.values import host_bytes, padded
from cltrace_recorder.agent.invocation import Invocation
from cltrace_recorder.agent.layouts import note_column_order, watch_device_arrays
from cltrace_recorder.agent.names import describe_array, facts_from_caller
from cltrace_recorder.agent.patching import Raw
from cltrace_recorder.agent.process import PROCESS
from cltrace_recorder.agent.session import Session

_HOST_POINTER_FLAGS = int(Mem.USE_HOST_PTR | Mem.ALLOC_HOST_PTR | Mem.COPY_HOST_PTR)
# What image descriptors and SVM allocators were told, by their ids: they don't tell, and take no attributes.
_DESCRIBED: dict[int, dict[str, Any]] = {}


def _register(
    session: Session, call: Invocation, wrapper: Any, kind: str, facts: Any, context: int, parent: Memory | None = None
) -> Memory:
    handle = 0 if kind == "svm" else session.driver.handle_of(wrapper)
    memory = session.objects.add_memory(kind, {**facts, **facts_from_caller(call.frame)}, context, handle, parent)
    session.objects.tag(wrapper, "svm" if kind == "svm" else "memory", handle or memory.address, memory)
    if "array" in memory.facts:
        watch_device_arrays()
    return memory


def _give(session: Session, memory: Memory, side: HostSide) -> None:
    memory.state = KNOWN
    session.capture.host(memory.facts["index"], Role.GIVEN, memory.id, 0, side)


def buffer(
    session: Session,
    call: Invocation,
    self: Any,
    context: Any,
    flags: int,
    size: Any = 0,
    hostbuf: Any = None,
    properties: Any = None,
) -> None:
    owner, data = session.objects.context(context), None if hostbuf is None else host_bytes(hostbuf)
    length = values.size(size) or (0 if data is None else len(data))
    note_column_order(session, hostbuf)
    made = session.make(call, "clCreateBuffer", owner.id, values.size(flags), length, describe_array(hostbuf))
    if not made:
        return
    address = data.ctypes.data if data is not None and flags & Mem.USE_HOST_PTR else 0
    parent = session.objects.svm_at(address)
    if parent and address + length <= parent.address + parent.size:
        _register(session, call, self, "buffer", {**made, "origin": address - parent.address}, owner.handle, parent)
        return
    memory = _register(session, call, self, "buffer", made, owner.handle)
    memory.address = address
    if data is not None and flags & FROM_HOST:
        _give(session, memory, HostSide.plain(data[:length]))


def sub_buffer(session: Session, call: Invocation, whole: Any, origin: int, size: int, flags: int = 0) -> None:
    parent = session.objects.memory(whole)
    made = session.make(call, "clCreateSubBuffer", parent.id, *values.sizes((flags, origin, size)))
    if made:
        facts = {**made, "context": parent.facts["context"]}
        memory = _register(session, call, call.result, "buffer", facts, parent.context, parent)
        memory.address = parent.address and parent.address + origin


def slice_of_buffer(session: Session, call: Invocation, whole: Any, part: slice) -> None:
    parent = session.objects.memory(whole)
    start, stop, _ = part.indices(parent.size)
    sub_buffer(session, call, whole, start, stop - start, parent.flags & ~_HOST_POINTER_FLAGS)


def allocate(pooled: bool) -> Callable[..., None]:
    def hook(session: Session, call: Invocation, allocator: Any, size: int) -> None:
        """Records the allocation after it is made, since allocators don't tell their context or flags."""
        adoption = session.objects.adoption
        session.unlocked(call.run)
        if call.result is not None:
            context, facts = adoption.memory_facts(session.driver.handle_of(call.result))
            made = session.make(call, "clCreateBuffer", facts["context"], facts["flags"], facts["size"], None)
            _register(session, call, call.result, "buffer", {**(made or {}), "pooled": pooled}, context)
        elif call.error and adoption.last_context and isinstance(call.error, session.driver.binding.Error):
            session.make(call, "clCreateBuffer", adoption.last_context.id, int(Mem.READ_WRITE), values.size(size), None)

    return hook


def _new_descriptor(original: Any) -> Any:
    def wrapper(self: Any) -> None:
        original(self)
        _DESCRIBED[id(self)] = {}

    return wrapper


def _kept(name: str) -> Raw:
    def wrap(original: property) -> property:
        def setter(self: Any, value: Any) -> None:
            original.__set__(self, value)
            _DESCRIBED.setdefault(id(self), {})[name] = (
                value if name != "buffer" else value and PROCESS.driver.handle_of(value)
            )

        return original.setter(setter)

    return Raw(wrap)


def image(
    session: Session, call: Invocation, self: Any, context: Any, flags: int, format: Any, *rest: Any, **named: Any
) -> None:
    objects, owner = session.objects, session.objects.context(context)
    descriptor = named.get("desc", rest[0] if rest else None)
    if isinstance(descriptor, session.driver.binding.ImageDescriptor):
        given = {**_DESCRIBED.get(id(descriptor), {}), **dict(zip(("hostbuf",), rest[1:])), **named}
        image_type, layers = values.size(descriptor.image_type), values.size(descriptor.array_size)
    else:
        given = {**dict(zip(("shape", "pitches", "hostbuf"), rest)), **named}
        image_type, layers = int(ImageType.IMAGE2D if len(given["shape"]) == 2 else ImageType.IMAGE3D), 0
    hostbuf, pitches = given.get("hostbuf"), padded(given.get("pitches"), 2, 0)
    parent = objects.known("memory", given["buffer"]) if given.get("buffer") else None
    pixels = (
        (values.size(format.channel_order), values.size(format.channel_data_type)),
        image_type,
        *padded(given["shape"], 3, 1),
    )
    arguments = (
        owner.id,
        values.size(flags),
        *pixels,
        layers,
        *pitches,
        parent.id if parent else 0,
        describe_array(hostbuf),
    )
    note_column_order(session, hostbuf)
    made = session.make(call, "clCreateImage", *arguments)
    if made:
        memory = _register(session, call, self, "image", made, owner.handle, parent)
        if hostbuf is not None and flags & FROM_HOST and memory.region:
            _give(session, memory, HostSide(host_bytes(hostbuf), host_pixels(made, memory.region, *pitches)))


def pipe(
    session: Session,
    call: Invocation,
    self: Any,
    context: Any,
    flags: int,
    packet_size: int,
    max_packets: int,
    properties: Any = (),
) -> None:
    owner = session.objects.context(context)
    made = session.make(call, "clCreatePipe", owner.id, *values.sizes((flags, packet_size, max_packets)))
    if made:
        session.record("gaps", (made["index"], "unreplayable", PIPES))
        _register(session, call, self, "pipe", {**made, "size": 0, "unreplayable": PIPES}, owner.handle)


def svm_allocation(
    session: Session,
    call: Invocation,
    self: Any,
    context: Any,
    size: int,
    alignment: int,
    flags: int,
    queue: Any = None,
) -> None:
    owner = session.objects.context(context)
    made = session.make(call, "clSVMAlloc", owner.id, *values.sizes((flags, size, alignment)))
    if made and self.svm_ptr:
        _register(session, call, self, "svm", {**made, "address": self.svm_ptr}, owner.handle)


def _new_svm_allocator(original: Any) -> Any:
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        given = {**dict(zip(("context", "alignment", "flags"), args)), **kwargs}
        if isinstance(self, PROCESS.driver.binding.SVMPool):
            _DESCRIBED[id(self)] = _DESCRIBED.get(id(args[0] if args else kwargs["allocator"]), {})
        else:
            _DESCRIBED[id(self)] = {**given, "context": given["context"].int_ptr, "queue": None}

    return wrapper


def allocate_svm(session: Session, call: Invocation, allocator: Any, size: int) -> None:
    """Records an SVM allocation. One by an allocator from before the recording is adopted on its first use."""
    given = _DESCRIBED.get(id(allocator), {})
    if "context" in given and session.unlocked(call.run) and call.result and call.result.svm_ptr:
        owner = session.objects.known("context", given["context"])
        numbers = values.sizes((given.get("flags", Mem.READ_WRITE), call.result.size, given.get("alignment", 0)))
        made = session.make(call, "clSVMAlloc", owner.id, *numbers) or {}
        made.update(address=call.result.svm_ptr, pooled=isinstance(allocator, session.driver.binding.SVMPool))
        _register(session, call, call.result, "svm", made, owner.handle)


def release(session: Session, call: Invocation, wrapper: Any) -> None:
    session.objects.explicit = True
    vars(wrapper).pop(session.objects.key, None)
    session.objects.explicit = False


def enqueue_release(session: Session, call: Invocation, svm: Any, queue: Any = None, wait_for: Any = None) -> None:
    tag, queue = vars(svm).get(session.objects.key), queue or svm._queue
    if tag and queue and session.enqueue(call, "clEnqueueSVMFree", queue, ([tag.args[0].id],), wait_for):
        tag.hook = None
        session.objects.amend(tag.args[0].id, {"released": session.next_index - 1})
        session.objects.forget(tag.args[0])


def bind_svm(session: Session, call: Invocation, svm: Any, queue: Any) -> None:
    """Records the markers by which pyopencl makes the new queue wait for the old one."""
    old = svm._queue
    if call.run(True) and old and old != queue:
        marker = session.note(call, "clEnqueueMarkerWithWaitList", session.objects.queue(old).id, ())
        session.note(call, "clEnqueueMarkerWithWaitList", session.objects.queue(queue).id, (marker,))


def unbind_svm(session: Session, call: Invocation, svm: Any) -> None:
    if (old := svm._queue) and session.make(call, "clFinish", session.objects.queue(old).id):
        session.settle(())


def _handed_out(original: property) -> property:
    """Watches memory once the program reads its handle, since native code can then write it."""

    def getter(self: Any) -> Any:
        if PROCESS.session:
            PROCESS.session.implicitly(lambda session, call: session.objects.memory(self).hand_out())
        return original.__get__(self)

    return property(getter, doc=original.__doc__)


HOOKS = {
    "Buffer.__init__": buffer,
    "Buffer.get_sub_region": sub_buffer,
    "Buffer.__getitem__": slice_of_buffer,
    "MemoryObject.from_int_ptr": foreign("memory"),
    "MemoryObjectHolder.int_ptr": Raw(_handed_out),
    "AllocatorBase.__call__": allocate(pooled=False),
    "MemoryPool.__call__": allocate(pooled=True),
    "MemoryPool.allocate": allocate(pooled=True),
    "ImageDescriptor.__init__": Raw(_new_descriptor),
    **{f"ImageDescriptor.{name}": _kept(name) for name in ("shape", "pitches", "buffer")},
    "Image._custom_init": image,
    "Pipe.__init__": pipe,
    "SVMAllocation.__init__": svm_allocation,
    **{f"{owner}.__init__": Raw(_new_svm_allocator) for owner in ("SVMAllocator", "SVMPool")},
    **{f"{owner}.__call__": allocate_svm for owner in ("SVMAllocator", "SVMPool")},
    **{f"{owner}.release": release for owner in ("MemoryObject", "PooledBuffer", "SVMAllocation", "PooledSVM")},
    "SVMAllocation.enqueue_release": enqueue_release,
    "PooledSVM.enqueue_release": release,
    **{f"{owner}.bind_to_queue": bind_svm for owner in ("SVMAllocation", "PooledSVM")},
    **{f"{owner}.unbind_from_queue": unbind_svm for owner in ("SVMAllocation", "PooledSVM")},
}
