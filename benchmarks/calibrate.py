"""Checks the tolerance on real traces: no false alarm on another driver, and planted faults found at their call.

    python benchmarks/calibrate.py fft.cltrace fbp.cltrace --device intel --device rusticl

Each trace is replayed on each device. Where that matches, faults are planted one at a time in what the replay's
launches wrote, among the real rounding differences. The exit status is 1 if one is missed.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import cltrace
from cltrace.compare import Outcome, compare
from cltrace.compare.elements import fields_of
from cltrace.model.elements import element_type
from cltrace.opencl.roles import Role
from cltrace.text import columns
from cltrace_replay.job import replay

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.planting import fault_in, off_by_one, one_nan, one_percent, planted, shifted_row

FAULTS = {one_percent: "f", one_nan: "f", off_by_one: "iu", shifted_row: "fiu"}


def chances(comparison, fault, rng):
    """Snapshots in which the fault would be one, in random order, each with the change that plants it."""
    replayed = comparison.b
    sound = np.isin(comparison.outcomes, (Outcome.IDENTICAL, Outcome.ROUNDING)) & comparison.a.calls.mask("launch")
    for index in rng.permutation(comparison.a.calls.indices[sound]).tolist():
        call = replayed.call(index)
        for snapshot in call.snapshots(Role.AFTER):
            memory = replayed.objects.memory(snapshot.memory)
            element = element_type(replayed, memory, call)[0]
            field, *others = fields_of(element)
            dtype = field.dtype
            if others or dtype.kind not in FAULTS[fault] or field.lanes * dtype.itemsize != element.itemsize:
                continue
            before, after = (replayed.contents(memory, call, when, dtype) for when in ("before", "after"))
            written = np.flatnonzero((before != after) & np.isfinite(after) & (after != 0))
            if not len(written):
                continue
            sizes = np.sort(np.abs(after[written].astype(np.float64)))
            typical = np.sqrt(np.mean(sizes[: len(sizes) - len(sizes) // 100] ** 2))
            change = fault_in(fault, dtype, int(rng.choice(written)), typical)
            changed = after.copy()
            change(changed.view(np.uint8))
            moved = (changed != after) & np.isfinite(after)
            # A shifted row of equal values is no fault.
            if not (
                np.abs(changed[moved].astype(np.float64) - after[moved]) < 0.009 * typical * (dtype.kind == "f")
            ).all():
                yield snapshot, change


def plant_and_find(comparison, folder, each, rng):
    tried, missed = Counter(), []
    for fault in FAULTS:
        for _, (snapshot, change) in zip(range(each), chances(comparison, fault, rng), strict=False):
            with planted(comparison.b, folder / "planted.cltrace", {snapshot.row: change}, lean=True) as faulty:
                found = compare(comparison.a, faulty, within=range(snapshot.call + 1)).first
                tried[fault] += 1
                if not found or found.call.index != snapshot.call:
                    missed.append(f"{fault.__name__} at call {snapshot.call}, argument {snapshot.slot}")
    return tried.total(), missed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("traces", nargs="+", type=Path)
    parser.add_argument("--device", action="append", required=True)
    parser.add_argument("--faults", type=int, default=5, help="of each kind, in each replay")
    options = parser.parse_args()
    rng, remarks, failed = np.random.default_rng(0), [], False
    rows = [("trace", "device", "verdict", "compared", "rounding", "drift", "largest rounding", "faults found")]
    for path in options.traces:
        for device in options.device:
            with tempfile.TemporaryDirectory() as folder, cltrace.open(path) as trace:
                comparison = replay(trace, device, output=Path(folder) / "replay.cltrace")
                with comparison.b:
                    tried, missed = 0, []
                    if comparison.verdict == "match":
                        tried, missed = plant_and_find(comparison, Path(folder), options.faults, rng)
                    else:
                        remarks.append(f"{path.stem} on {device}: {comparison.sentence}")
                remarks += [f"{path.stem} on {device}: missed {each}" for each in missed]
                failed |= bool(missed)
                print(f"{path.stem} on {device}: {comparison.verdict}", file=sys.stderr)
                counts = comparison.counts
                largest = comparison.errors[comparison.outcomes == Outcome.ROUNDING].max(initial=0)
                numbers = counts.compared, counts.rounding, counts.drift, f"{largest:.1e}"
                rows.append(
                    (path.stem, device, comparison.verdict, *map(str, numbers), f"{tried - len(missed)} of {tried}")
                )
    print("\n".join([*columns(rows), *remarks]))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
