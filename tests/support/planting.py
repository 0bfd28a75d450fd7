"""Copies a trace with faults planted in its snapshots."""

import numpy as np

from cltrace.model.trace import Trace
from cltrace.store.tables import COLUMNS
from cltrace.store.writer import TraceWriter


def planted(trace, path, faults, lean=False):
    """`faults` maps a snapshot's row to a function that changes its bytes in place, or to None to drop its data.

    A lean copy reads its unchanged data from `trace`, which must stay open.
    """
    writer = TraceWriter(path, trace.header)
    for name in "objects", "stacks", "threads", "gaps", "notes", "regions":
        for record in trace.records.listed(name):
            writer.add(name, record)
    for call in trace.calls:
        stack = trace.calls.stack.item(call.position)
        writer.add_named_call(call.index, call.function.name, call.args, call.thread, stack, call.host_time[0])
        writer.flush_if_full()
    for name in "returns", "completions", "uses":
        for row in zip(*(trace.records.tables[name][column].tolist() for column in COLUMNS[name]), strict=True):
            writer.rows[name].extend(row)
    for row in range(len(trace.snapshots)):
        snapshot = trace.snapshots[row]
        if not snapshot.known or faults.get(row, True) is None:
            chunks = []
        elif lean and row not in faults:
            chunks = [writer.borrow(trace.chunks.digest(each), trace.chunks.sizes[each]) for each in snapshot.chunks]
        else:
            data = snapshot.read()
            if row in faults:
                faults[row](data)
            chunks = writer.store(data.data)
        place = snapshot.call, snapshot.role, snapshot.slot, snapshot.memory, snapshot.offset
        writer.add_snapshot(*place, snapshot.size, chunks)
        writer.flush_if_full()
    writer.close()
    return Trace(path, trace if lean else None)


def one_percent(values, place, typical):
    values[place] += 0.01 * typical


def one_nan(values, place, typical):
    values[place] = np.nan


def off_by_one(values, place, typical):
    values[place] ^= 1


def shifted_row(values, place, typical):
    row = values[max(place - 32, 0) : place + 32]
    row[:] = np.roll(row, 1)


def small_field(values, place, typical):
    """The tenth of the values that is nearest to zero is lost."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    values[np.abs(values) <= np.quantile(sizes, 0.1)] = 0


def slow_bias(values, place, typical):
    values *= 1 + 400 * np.finfo(values.dtype).eps


def shifted_index(values, place, typical):
    """Each value has a little of its neighbour's."""
    values[:-1] += np.diff(values) / 100


def garbage(values, place, typical):
    some = values[place : place + 4].view(np.uint8)
    some[:] = np.random.default_rng(place).integers(0, 256, len(some))


def fault_in(fault, dtype, place, typical=1.0):
    """One of the faults above, for `planted`."""

    def change(data):
        fault(data[: len(data) - len(data) % np.dtype(dtype).itemsize].view(dtype), place, typical)

    return change
