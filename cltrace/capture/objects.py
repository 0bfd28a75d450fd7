"""What snapshots need to know about live queues and memory objects."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cltrace.capture.native import Driver, Event
from cltrace.opencl.constants import Mem
from cltrace.opencl.geometry import Extent, extent_of, image_region

FRESH, KNOWN, UNKNOWN = range(3)  # never used; the trace holds its bytes; it does not


class Memory:
    """A memory object. `context` and `handle` are the driver's; an SVM allocation has an `address` instead."""

    def __init__(
        self, identity: int, kind: str, facts: Mapping[str, Any], context: int, handle: int, parent: Memory | None
    ) -> None:
        self.id, self.kind, self.facts, self.context, self.handle = identity, kind, facts, context, handle
        self.parent = parent
        self.root: Memory = parent.root if parent else self
        self.extent: Extent = extent_of(identity, kind, facts, parent.extent if parent else None)
        self.size = self.extent.size
        self.flags: int = facts["flags"] | (parent.flags if parent else 0)
        self.region = image_region(facts) if kind == "image" else None
        self.address = 0  # of SVM, or of the host's side of USE_HOST_PTR memory
        self.hash_tables: dict[tuple[int, int], int] = {}
        self.views = 0  # how many were made over it, less those that a replay has released
        if parent:
            parent.views += 1
        self.released = False
        self.has_view = False  # the trace has the strides of an array view of it
        self._svm_buffer = 0
        # These count on the root.
        self.state = FRESH
        self.handed_out = False  # native code may have its handle
        self.host_writable = bool(self.flags & (Mem.USE_HOST_PTR | Mem.SVM_FINE_GRAIN_BUFFER))
        self.watched = self.host_writable or kind == "svm"  # it can change with no call

    def hand_out(self) -> None:
        self.root.handed_out = self.root.watched = True

    def buffer(self, driver: Driver) -> int:
        """A buffer over the same bytes. SVM gets one because its own copies may be the thing that is broken."""
        if self.kind == "image" and self.parent:
            return self.parent.buffer(driver)
        if self.kind == "svm" and not self._svm_buffer:
            self._svm_buffer = driver.make("CreateBuffer", self.context, Mem.USE_HOST_PTR, self.size, self.address)
        return self._svm_buffer or self.handle

    def forget(self, driver: Driver) -> None:
        """Releases what the snapshots made for it."""
        for handle in filter(None, (self._svm_buffer, *self.hash_tables.values())):
            driver.ReleaseMemObject(handle)
        self._svm_buffer, self.hash_tables, self.released = 0, {}, True


class Command:
    """A command or user event of the program. Its snapshots are made once `snapshot_events` are over."""

    __slots__ = ("index", "over", "queue", "snapshot_events")

    def __init__(self, index: int, queue: int) -> None:
        self.index = index
        self.queue = queue
        self.snapshot_events: list[Event] | tuple[()] = ()
        self.over = False  # as far as the program knows


class RepeatedCommand(Command):
    """A repeated launch, which is reported as complete together with its snapshots."""

    __slots__ = ("event", "pieces", "pinned_move")

    def __init__(
        self, index: int, queue: int, event: Event, snapshot_events: list[Event], pieces: int, pinned_move: Any
    ) -> None:
        self.index, self.queue, self.snapshot_events, self.over = index, queue, snapshot_events, False
        self.event, self.pieces, self.pinned_move = event, pieces, pinned_move
