"""Judges edits that are bugs, and edits that only round otherwise, in each way that cltrace can compare them.

    python benchmarks/verdicts.py --device portable --device rusticl [NAME ...]

The kernels are those of tests/programs/edits.py, recorded on the first device. On every device they are then replayed
with their edits, and recorded with and without them for `diff`. The exit status is 1 if a bug matches, or is not found
by an experiment, or if rounding diverges, or does not match where it must.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from compatibility import CLTRACE, run

import cltrace
from cltrace.text import columns
from cltrace_replay.devices import choose

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))
from programs.edits import EDITS, source  # noqa: E402
from support.verdicts import verdicts_by_kernel  # noqa: E402

WAYS = "replay --source", "diff", "diff -d", "diff, unedited"


def comparisons(folder, names, first, device):
    def recorded(on, *flags):
        path, program = folder / f"{len(list(folder.iterdir()))}.cltrace", TESTS / "programs" / "edits.py"
        run(*CLTRACE, "record", "-o", path, sys.executable, program, *flags, *names, PYOPENCL_CTX=on.position)
        return path

    with cltrace.open(recorded(first)) as trace:
        edits = cltrace.Edits(sources={trace.programs[0].id: source(names, edited=True)})
        edited = recorded(device, "--edited")
        yield cltrace.replay(trace, device, edits=edits, past_first=True)
        yield cltrace.diff(trace, edited, past_first=True)
        yield cltrace.diff(trace, edited, past_first=True, device=device)
        yield cltrace.diff(trace, recorded(device), past_first=True)


def is_right(way, bug, verdict):
    if way == "diff, unedited":
        return verdict != "diverged"
    if way == "diff":
        return verdict != ("match" if bug else "diverged")
    return verdict == ("diverged" if bug else "match")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(EDITS))
    parser.add_argument("--device", action="append", required=True)
    options = parser.parse_args()
    devices, rows, failed = [choose(each) for each in options.device], [("device", "edits", *WAYS)], False
    for word, device in zip(options.device, devices, strict=True):
        names = [each for each in options.names if EDITS[each].type != "double" or "cl_khr_fp64" in device.extensions]
        tallies = {(bug, way): Counter() for bug in (True, False) for way in WAYS}
        with tempfile.TemporaryDirectory() as folder:
            for way, result in zip(WAYS, comparisons(Path(folder), names, devices[0], device), strict=True):
                for name, verdict in verdicts_by_kernel(result).items():
                    tallies[EDITS[name].bug, way][verdict] += 1
                    if not is_right(way, EDITS[name].bug, verdict):
                        failed = True
                        why = next((each.message for each in result.divergences if each.call.kernel.name == name), "")
                        print(f"FAILED {name} on {word}, {way}: {verdict} {why}", file=sys.stderr)
                    elif way == "diff, unedited" and verdict != "match":
                        print(f"{name} on {word}, {way}: {verdict}", file=sys.stderr)
                result.b.close()
        for bug in True, False:
            cells = (", ".join(f"{n} {verdict}" for verdict, n in tallies[bug, way].most_common()) for way in WAYS)
            rows.append((word, "bugs" if bug else "rounding", *cells))
    print("\n".join(columns(rows)))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
