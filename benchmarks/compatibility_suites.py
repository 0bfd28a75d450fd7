"""Runs pytest files alone and under the recorder, compares each test's outcome, and replays the traces.

    PYOPENCL_TEST=portable python benchmarks/compatibility_suites.py pyopencl-2026.1.5/test/test_array.py \\
        --python workloads/bin/python --device portable

The exit status is 1 if an outcome differs or a replay is no match.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from compatibility import CLTRACE, qualified, replayed, run

import cltrace
from cltrace.text import byte_size, columns


def outcomes(suite, python, folder, *prefix):
    report = folder / "outcomes.xml"
    report.unlink(missing_ok=True)
    done = run(*prefix, python, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--junitxml={report}", suite)
    if not report.exists():
        sys.exit(f"pytest did not finish {suite}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return {case.get("name"): outcome_of(case) for case in ElementTree.parse(report).iter("testcase")}


def outcome_of(case):
    for child in case:
        if child.tag in ("skipped", "failure", "error"):
            return "xfailed" if child.get("type") == "pytest.xfail" else child.tag
    return "passed"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="+", type=Path)
    parser.add_argument("--python", default=sys.executable, help="the interpreter that has pytest and the libraries")
    parser.add_argument("--device", required=True, help="the one that the tests run on")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the traces there")
    options = parser.parse_args()
    rows, remarks = [("suite", "alone", "recorded", "launches", "trace", "compared", "replay")], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (options.keep or folder).mkdir(parents=True, exist_ok=True)
        for suite in options.suites:
            path = (options.keep or folder) / f"{suite.stem}.cltrace"
            alone = outcomes(suite, options.python, folder)
            recorded = outcomes(suite, options.python, folder, *CLTRACE, "record", "-o", path)
            changed = [test for test in alone | recorded if alone.get(test) != recorded.get(test)]
            remarks += [f"{test}: {alone.get(test)} alone, {recorded.get(test)} when recorded" for test in changed]
            replay = replayed(path, options.device)
            remarks += [f"{suite.stem}: {replay['message']}"] * (replay["verdict"] != "match")
            tally = ", ".join(f"{count} {outcome}" for outcome, count in Counter(alone.values()).most_common())
            with cltrace.open(path) as trace:
                sizes = f"{trace.calls.mask('launch').sum():,}", byte_size(path.stat().st_size)
            compared = f"{replay.get('compared', 0):,}"
            rows.append((suite.name, tally, "differs" if changed else "same", *sizes, compared, qualified(replay)))
            print(*rows[-1], sep=" | ", file=sys.stderr)
    print("\n".join([*columns(rows), *remarks]))
    return int(bool(remarks))


if __name__ == "__main__":
    sys.exit(main())
