"""Checks the tolerance on real traces: no false alarm on another driver, and planted faults found at their call.

    python benchmarks/calibrate.py fft.cltrace fbp.cltrace --device intel --device rusticl

Each trace is replayed on each device. Where that matches, faults are planted one at a time in what the replay's
launches wrote, among the real rounding differences, and `diff` judges them with no device. The exit status is 1 if one
passes.
"""

import argparse
import itertools
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import cltrace
from cltrace.compare import Outcome, Rounding, compare, judge
from cltrace.compare.elements import fields_of
from cltrace.model.elements import element_type
from cltrace.opencl.roles import Role
from cltrace.text import columns
from cltrace_replay.job import replay

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import planting
from support.planting import fault_in, planted

FEWEST_STEPS = 64
FOUND = {Outcome.WRONG: "diverged", Outcome.UNSETTLED: "inconclusive"}
FAULTS = {
    planting.one_percent: "f",
    planting.one_nan: "f",
    planting.off_by_one: "iu",
    planting.shifted_row: "fiu",
    planting.small_field: "f",
    planting.slow_bias: "f",
    planting.shifted_index: "f",
    planting.garbage: "fiu",
}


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
            with np.errstate(all="ignore"):
                change(changed.view(np.uint8))
            # A shifted row of nearly equal values is no fault.
            if judge(after, changed, dtype, Rounding(builtin_steps=FEWEST_STEPS), where=before != after).count:
                yield snapshot, change


def plant_and_find(comparison, folder, each, rng):
    """For each fault: its kind, its call, and what `diff` says of that call."""
    for fault in FAULTS:
        for _, (snapshot, change) in zip(range(each), chances(comparison, fault, rng), strict=False):
            with planted(comparison.b, folder / "planted.cltrace", {snapshot.row: change}, lean=True) as faulty:
                outcome = compare(comparison.a, faulty, within=range(snapshot.call + 1)).outcome(snapshot.call)
                yield fault.__name__, snapshot.call, FOUND.get(outcome, "missed")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("traces", nargs="+", type=Path)
    parser.add_argument("--device", action="append", required=True)
    parser.add_argument("--faults", type=int, default=5, help="of each kind, in each replay")
    options = parser.parse_args()
    rng, remarks, tally = np.random.default_rng(0), [], Counter()
    for path, device in itertools.product(options.traces, options.device):
        with tempfile.TemporaryDirectory() as folder, cltrace.open(path) as trace:
            comparison = replay(trace, device, output=Path(folder) / "replay.cltrace")
            print(f"{path.stem} on {device}: {comparison.sentence}", file=sys.stderr)
            with comparison.b:
                sound = comparison.verdict == "match"
                for kind, call, found in plant_and_find(comparison, Path(folder), options.faults * sound, rng):
                    tally[device, kind, found] += 1
                    if found == "missed":
                        remarks.append(f"{path.stem} on {device}: missed {kind} at call {call}")
    answers = *FOUND.values(), "missed"
    rows = [("device", "fault", *answers)]
    for device, fault in itertools.product(options.device, FAULTS):
        rows.append((device, fault.__name__, *(str(tally[device, fault.__name__, each]) for each in answers)))
    print("\n".join([*columns(rows), *remarks]))
    return int(bool(remarks))


if __name__ == "__main__":
    sys.exit(main())
