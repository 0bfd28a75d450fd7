"""Gives the program's objects their ids, and notices when they go.

Handles are recycled and most wrappers take no weak reference, so each wrapper carries a tag whose finalizer runs
just before pyopencl's destructor.
"""

from __future__ import annotations

import os
import weakref
from bisect import bisect_right, insort
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from cltrace.capture.objects import Memory
from cltrace.capture.queues import TrackedQueue
from cltrace_recorder.agent.adoption import Adoption
from cltrace_recorder.agent.invocation import Invocation
from cltrace_recorder.agent.records import Kernel, Plain, Program

if TYPE_CHECKING:
    from cltrace_recorder.agent.session import Session

_RELEASES = {
    "context": "clReleaseContext",
    "queue": "clReleaseCommandQueue",
    "memory": "clReleaseMemObject",
    "svm": "clSVMFree",
    "program": "clReleaseProgram",
    "kernel": "clReleaseKernel",
    "sampler": "clReleaseSampler",
}


class Finalizer:
    """Runs `hook(session, call, *args)` when the wrapper that carries it goes."""

    __slots__ = ("__weakref__", "args", "hook", "session")

    def __init__(self, session: Session, hook: Callable[..., None] | None, *args: Any) -> None:
        self.session, self.args = session, args
        self.hook: Any = hook

    def __del__(self) -> None:
        if getattr(self, "hook", None) and self.session.live:  # a Ctrl-C may have kept `__init__` from running
            self.session.implicitly(self.hook, *self.args)


class Registry:
    """Ties pyopencl's wrappers to their records, by a tag: a Finalizer that holds the record and its family."""

    def __init__(self, session: Session) -> None:
        self._session, self._capture = session, session.capture
        self.key = f"_cltrace_{os.urandom(4).hex()}"
        self.adoption = Adoption(session.driver, self)
        self.memories: dict[int, Memory] = {}
        self.releases = 0
        self.explicit = False  # while the program itself asks for a release
        self._last_id = 0
        self._by_handle: dict[tuple[str, int], tuple[Any, Callable[[], Finalizer | None]]] = {}
        self._svm: dict[int, Memory] = {}
        self._svm_addresses: list[int] = []

    def add(self, kind: str, facts: Mapping[str, Any]) -> int:
        self._last_id += 1
        self._capture.add_object(self._last_id, kind, facts)
        return self._last_id

    def amend(self, identity: int, facts: Mapping[str, Any]) -> None:
        self._capture.add_object(identity, None, facts)

    def gap(self, kind: str, message: str) -> None:
        self._capture.record("gaps", (self._session.next_index, kind, message))

    def add_queue(
        self, handle: int, context: int, device: int, facts: Mapping[str, Any], properties: int
    ) -> TrackedQueue:
        tracked = self._capture.copier.track_queue(self.add("queue", facts), handle, context, device, properties)
        self.remember("queue", handle, tracked)
        return tracked

    def add_memory(self, kind: str, facts: dict[str, Any], context: int, handle: int, parent: Memory | None) -> Memory:
        if parent:
            facts["buffer"] = parent.id
        memory = Memory(self.add(kind, facts), kind, facts, context, handle, parent)
        self.memories[memory.id] = memory
        if kind == "svm":
            memory.address = facts["address"]
            if memory.address not in self._svm:
                insort(self._svm_addresses, memory.address)
            self._svm[memory.address] = memory
        else:
            self.remember("memory", handle, memory)
        return memory

    def remember(self, family: str, handle: int, record: Any) -> None:
        self._by_handle[family, handle] = record, lambda: None

    def known(self, family: str, handle: int) -> Any:
        """The record of a handle, adopted if it was made out of sight."""
        if (family, handle) not in self._by_handle:
            getattr(self.adoption, family)(handle)
        return self._by_handle[family, handle][0]

    def is_known(self, family: str, handle: int) -> bool:
        return (family, handle) in self._by_handle

    def tag(self, wrapper: Any, family: str, handle: int, record: Any = None) -> Any:
        """Ties a wrapper to a new record, or else to that of its handle. Returns the record."""
        tag = None
        if record is None:
            record = self.known(family, handle)
            tag = self._by_handle[family, handle][1]()
        if tag is None:
            tag = Finalizer(self._session, self._release if family in _RELEASES else None, record, family)
            self._revive(record)
        self._by_handle[family, handle] = record, weakref.ref(tag)
        vars(wrapper)[self.key] = tag
        return record

    def _revive(self, record: Any) -> None:
        """Tracks an object again: a query can bring one back after its last wrapper has gone."""
        if isinstance(record, TrackedQueue):
            self._capture.copier.attach(record)
        elif isinstance(record, Memory):
            self.memories[record.id] = record

    def tag_foreign(self, wrapper: Any, family: str) -> Any:
        """Tags a wrapper that was made from a bare handle. A released object's handle means a new object."""
        handle = self._session.driver.handle_of(wrapper)
        if family not in ("context", "device") and not self._by_handle.get((family, handle), (0, bool))[1]():
            self._by_handle.pop((family, handle), None)
        return self.tag(wrapper, family, handle)

    def record_of(self, wrapper: Any, family: str) -> Any:
        tag = wrapper.__dict__.get(self.key)
        if tag is None:
            if not isinstance(wrapper, self.adoption.classes[family]):
                raise TypeError(f"not a {family}")
            return self.tag(wrapper, family, self._session.driver.handle_of(wrapper))
        if tag.args[1] != family:
            raise TypeError(f"not a {family}")
        return tag.args[0]

    def queue(self, wrapper: Any) -> TrackedQueue:
        return self.record_of(wrapper, "queue")  # type: ignore[no-any-return]

    def memory(self, wrapper: Any) -> Memory:
        return self.record_of(wrapper, "memory")  # type: ignore[no-any-return]

    def context(self, wrapper: Any) -> Plain:
        return self.record_of(wrapper, "context")  # type: ignore[no-any-return]

    def program(self, wrapper: Any) -> Program:
        """The record of a program. pyopencl's `Program` makes the native one when it is first needed."""
        native = wrapper._get_prg() if hasattr(wrapper, "_get_prg") else wrapper
        return self.record_of(native, "program")  # type: ignore[no-any-return]

    def kernel(self, wrapper: Any) -> Kernel:
        return self.record_of(wrapper, "kernel")  # type: ignore[no-any-return]

    def devices(self, wrappers: Any) -> list[int]:
        return [self.record_of(each, "device").id for each in wrappers or ()]

    def svm_at(self, address: int) -> Memory | None:
        place = bisect_right(self._svm_addresses, address)
        memory = self._svm[self._svm_addresses[place - 1]] if place else None
        return memory if memory and address < memory.address + memory.size else None

    def pointer(self, svm: Any, context: int) -> tuple[int, int] | None:
        """An SVM pointer as a trace has it. None for the host's own memory."""
        memory = self.svm_at(svm.svm_ptr) or self.adoption.svm(svm, context)
        return (memory.id, svm.svm_ptr - memory.address) if memory else None

    def _release(self, session: Session, call: Invocation, record: Any, family: str) -> None:
        index = session.note(call, _RELEASES[family], record.id, implicit=not self.explicit)
        self.amend(record.id, {"released": index})
        self.forget(record)

    def forget(self, record: Any) -> None:
        if isinstance(record, TrackedQueue):
            record.released = True
        elif isinstance(record, Memory):
            self.releases += 1
            self.memories.pop(record.id, None)
            record.forget(self._session.driver)
            if record.kind == "svm" and self._svm.get(record.address) is record:
                del self._svm[record.address]
                self._svm_addresses.remove(record.address)

    def forget_all(self) -> None:
        for memory in list(self.memories.values()):
            self.forget(memory)
        self._by_handle.clear()
        self._session.commands.clear()
