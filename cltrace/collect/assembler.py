"""Writes one process's messages into a trace."""

from __future__ import annotations

import time
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from cltrace.capture import messages, spool
from cltrace.capture.copier import Row
from cltrace.collect.pieces import Pieces
from cltrace.collect.repeats import LaunchBatch
from cltrace.collect.spool_reader import SpoolReader
from cltrace.opencl.calls import FUNCTION_NUMBERS, FUNCTIONS, LAUNCH, Access, launch_accesses
from cltrace.opencl.geometry import Extent, extent_of
from cltrace.opencl.names import buffer_name
from cltrace.opencl.roles import Role
from cltrace.store.tables import row_packer
from cltrace.store.writer import TraceWriter

_FUNCTIONS = list(FUNCTIONS.values())
_LAUNCH, _SET_ARG, _SET_POINTER = (
    FUNCTION_NUMBERS[name] for name in (LAUNCH, "clSetKernelArg", "clSetKernelArgSVMPointer")
)
_MEMORY_KINDS = ("buffer", "image", "svm", "pipe")
_AFTER = int(Role.AFTER)
_GATHER_SECONDS = 0.004  # taking a loop's launches a few at a time would keep a core from the program
_USE = row_packer("uses")


class Assembler:
    """Turns one process's messages into a trace. `ending` is what the process said of its end, once it has."""

    def __init__(self, reader: SpoolReader, writer: TraceWriter, pieces: Pieces) -> None:
        self.reader, self.writer, self.pieces = reader, writer, pieces
        reader.when_unused = writer.let_go
        self.ending: Mapping[str, Any] | None = None
        self.calls = 0
        self.last_index = -1
        self.is_worker = False  # of `multiprocessing`, so that its parent will report how it ended
        self.lost: list[str] = []
        self.adaptations: list[str] = []
        self._extents: dict[int, Extent] = {}
        self._parameters: dict[int, Sequence[Any]] = {}
        self._unnamed: set[int] = set()
        self._last_done: dict[int, int] = {}
        self._landed: dict[int, int] = {}
        self._open: dict[int, list[Access]] = {}
        self._batches: dict[int, LaunchBatch] = {}
        self._unwritten: list[LaunchBatch] = []
        self._trickling = False
        self._accesses_of = lru_cache(maxsize=1024)(self._first_launch_with)
        self._queues: defaultdict[int, deque[tuple[Row, int, int, int, bool]]] = defaultdict(deque)
        self._handlers: Sequence[Any] = (
            *(self._call, self._return, self._piece, self._done, reader.retire),
            *(self._chunks, self._hashed, pieces.lose, self._record, self._end, self.adaptations.append),
            *(self._launched, self._define_repeats, self._repeat),
        )

    def step(self) -> bool:
        """Deals with a batch of messages. False if there was none."""
        if not self.reader.has_more:
            return False
        if self._trickling:
            time.sleep(_GATHER_SECONDS)
        handlers, began = self._handlers, time.perf_counter()
        for message in self.reader.messages():
            handlers[message[0]](*message[1:])
            if messages.HASHED <= message[0] <= messages.RECORD and self.writer.is_full:
                self._write_repeats()
                self.writer.flush()
        self._trickling = (
            bool(self._unwritten) and not self.reader.has_batch and time.perf_counter() - began < _GATHER_SECONDS
        )
        self._write_repeats()
        self.writer.flush_if_full()
        self.reader.words[spool.FULL] = self.pieces.full
        return True

    def rescue(self) -> None:
        """Keeps the copies that had reached the spool when the process ended, though it never reported them."""
        unfinished = [row for index, accesses in self._open.items() for row in self._written(index, accesses)]
        for queue, pending in self._queues.items():
            for row, start, position, length, direct in pending:
                if direct and length >= 4 and self.reader.was_copied(position, length):
                    self.pieces.add_data(row, start, self.reader.bytes[position : position + length])
                    if row[1] == _AFTER and row[0] != self._last_done.get(queue):  # so its command is over
                        self.writer.rows["completions"].extend((row[0], 0, 0, 0))
                else:
                    unfinished.append(row)
        self._queues.clear()
        self.pieces.lose_unfinished(unfinished)

    def _call(self, index: int, number: int, thread: int, stack: int, start: int, args: Any, slots: Any) -> None:
        writer, function = self.writer, _FUNCTIONS[number]
        self.calls += 1 + len(slots)
        self.last_index = index
        if number == _LAUNCH:
            queue, kernel, values = args[0], args[1], args[5]
            for at, slot in enumerate(slots, index - len(slots)):
                value = values[slot]
                setter = _SET_POINTER if type(value) is tuple and value[0] == "svm" else _SET_ARG
                writer.add_call(at, setter, thread, stack, start, 0, kernel, (kernel, slot, value))
                writer.add_return(at, 0, start)
            accesses = self._accesses_of(kernel, *[each if type(each) is tuple else None for each in values])
        else:
            named = dict(zip(function.params, args, strict=True))
            queue, kernel = named.get("command_queue", 0), 0 if function.subject is None else args[function.subject]
            accesses = function.accesses(named, self._extents.__getitem__)
        writer.add_call(index, number, thread, stack, start, queue, kernel, args)
        if accesses:
            self._open[index] = accesses
            for access in accesses:
                writer.rows["uses"].frombytes(_USE(index, access.memory, access.writes))

    def _define_repeats(self, number: int, thread: int, stack: int, shared: Any, values: Any, slots: Any) -> None:
        self._batches[number] = LaunchBatch(
            thread, stack, shared, slots, launch_accesses(values, self._extents.__getitem__)
        )

    def _repeat(self, number: int, index: int, start: int, values: Any) -> None:
        batch = self._batches[number]
        if not batch.waiting:
            self._unwritten.append(batch)
        batch.waiting.append((index, start, values))
        self._open[index], self.last_index = batch.accesses, index

    def _write_repeats(self) -> None:
        while self._unwritten:
            batch = self._unwritten.pop()
            self.calls += len(batch.waiting) * (1 + len(batch.slots))
            batch.write(self.writer)

    def _first_launch_with(self, kernel: int, *values: Any) -> list[Access]:
        """The accesses of a launch with these arguments. Memory that has no name takes its parameter's."""
        accesses, parameters = launch_accesses(values, self._extents.__getitem__), self._parameters.get(kernel, ())
        for access in accesses:
            if access.memory in self._unnamed:
                self._unnamed.remove(access.memory)
                slot = access.slot
                facts = (
                    {"name": buffer_name(parameters[slot][0])}
                    if slot < len(parameters)
                    else {"first_argument": (kernel, slot)}
                )
                self.writer.add_object(access.memory, None, facts)
        return accesses

    def _return(self, index: int, status: int, end: int, seen: Sequence[int] | None) -> None:
        self.writer.add_return(index, status, end)
        accesses = self._open.pop(index, ())
        if seen is not None:
            for row in self._written(index, accesses):
                if row[3] not in seen:
                    self.writer.add_snapshot(*row, ())

    def _launched(self, index: int, end: int, position: int, queue: int, direct: bool) -> None:
        self.writer.add_return(index, 0, end)
        for memory, box, _, _, slot in self._open.pop(index):
            if not position:
                self.writer.add_snapshot(index, _AFTER, slot, memory, 0, box.width, ())
                continue
            self._piece((index, _AFTER, slot, memory, 0, box.width), 0, position, box.width, queue, direct)
            position += spool.aligned(box.width)

    def _written(self, index: int, accesses: Sequence[Access]) -> list[Row]:
        return [
            (index, _AFTER, slot, memory, box.offset, span)
            for memory, box, _, writes, slot in accesses
            if writes and 0 < (span := box.span) <= self._extents[memory].size - box.offset
        ]

    def _piece(self, row: Row, start: int, position: int, length: int, queue: int, direct: bool) -> None:
        if queue == messages.HOST_QUEUE:
            self.pieces.add_data(row, start, self.reader.bytes[position : position + length])
        else:
            self.reader.hold(position)
            self._queues[queue].append((row, start, position, length, direct))

    def _done(self, queue: int, landed: int, completions: list[int]) -> None:
        reader, pending = self.reader, self._queues[queue]
        if completions:
            self.writer.rows["completions"].extend(completions)
            self._last_done[queue] = completions[-4]
        count, self._landed[queue] = landed - self._landed.get(queue, 0), landed
        for _ in range(count):
            row, start, position, length, _ = pending.popleft()
            if reader.was_copied(position, length):
                self.pieces.add_data(row, start, reader.bytes[position : position + length])
            else:
                self.pieces.lose(row, "the driver did not make the copy")
            reader.let_go(position)

    def _chunks(self, position: int, length: int) -> None:
        self.pieces.chunks_of(self.reader.bytes[position : position + length])

    def _hashed(self, row: Row, start: int, digests: bytes) -> None:
        if not self.pieces.add_hashes(row, start, digests):
            self.reader.words[spool.BAD_HASH] = 1

    def _record(self, name: str, item: Any) -> None:
        if name == "objects":
            self.know(*item)
        elif name == "header":
            self.lost += item.get("lost", ())
            self.is_worker |= "worker" in item
        self.writer.add(name, item)

    def know(self, identity: int, kind: str | None, facts: Mapping[str, Any]) -> None:
        """Takes note of an object that calls will name."""
        if kind in _MEMORY_KINDS:
            self._extents[identity] = extent_of(identity, kind, facts, self._extents.get(facts.get("buffer", 0)))
            if "name" not in facts:
                self._unnamed.add(identity)
        elif kind == "kernel":
            self._parameters[identity] = facts.get("parameters", ())
        elif "released" in facts:
            self._unnamed.discard(identity)

    def _end(self, ending: Mapping[str, Any]) -> None:
        self.ending = ending
