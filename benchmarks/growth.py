"""How the commands' time and memory grow, at one size of program and at ten times that.

    python benchmarks/growth.py                       the five cases in docs/performance.md
    python benchmarks/growth.py gapped:1000 subs:500  every command on those shapes of programs/shapes.py

PYOPENCL_CTX chooses the device. Times are processor seconds of the command and its children, so load matters little.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import cltrace
from cltrace.text import byte_size

SHAPES = Path(__file__).parent / "programs" / "shapes.py"
COMMANDS = {
    "info": "info TRACE",
    "dump": "dump TRACE",
    "check": "check TRACE",
    "diff": "diff TRACE TRACE",
    "trim": "trim TRACE --call LAST -o OUT",
    "redact": "redact TRACE -o OUT",
    "script": "export TRACE --as script -o OUT",
    "npy": "export TRACE --as npy -o OUT",
    "perfetto": "export TRACE --as perfetto -o OUT",
    "replay": "replay TRACE",
    "replay-edited": "replay TRACE --all --set inc.by=7",
}
CASES = [
    ("gapped", 10_000, ["trim"]),
    ("chain", 6000, ["check"]),
    ("launches", 3000, ["replay", "replay-edited"]),
    ("writes", 1000, ["npy"]),
    ("big", 240, ["script"]),
]
MOST_TIMES = {"big": 3}  # recording ten times that takes over 4 GB of memory


def measured(command, limit):
    """Processor seconds and the largest process's peak memory, as text. A command is killed after `limit` seconds."""
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(list(map(str, command)), **quiet, start_new_session=True) as process:

        def stop():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        (timer := threading.Timer(limit, stop)).start()
        _, status, usage = os.wait4(process.pid, 0)
        timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
    ending = {0: "", -signal.SIGKILL: ", stopped"}.get(process.returncode, f", exit {process.returncode}")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1e3:,.0f} MB{ending}"


def last_command(path):
    """The index of the last launch, or of the last read if there is none."""
    with cltrace.open(path) as trace:
        calls = trace.calls
        return calls.indices[calls.mask("launch") if calls.mask("launch").any() else calls.mask("read")][-1]


def cell(args, name, trace, last):
    with tempfile.TemporaryDirectory(dir=trace.parent) as folder:
        given = {"TRACE": trace, "LAST": last, "OUT": Path(folder, "out")}
        cost = measured([args.cltrace, *(given.get(word, word) for word in COMMANDS[name].split())], args.limit)
        written = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    return f"{cost}, wrote {byte_size(written)}" if written else cost


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE:N")
    parser.add_argument("--command", action="append", choices=COMMANDS, help="only this command; repeatable")
    parser.add_argument("--times", type=int, nargs="+", help="multiples of N; by default 1 and 10")
    parser.add_argument("--limit", type=float, default=120, help="seconds that a command may take")
    parser.add_argument("--cltrace", default=shutil.which("cltrace", path=Path(sys.executable).parent))
    parser.add_argument("--folder", type=Path, help="keep the traces here, and use those that are there")
    args = parser.parse_args()
    cases = [(shape, int(size), list(COMMANDS)) for shape, size in (each.split(":") for each in args.shapes)] or CASES
    with tempfile.TemporaryDirectory() as scratch:
        for shape, size, names in cases:
            sizes = [size * times for times in args.times or (1, MOST_TIMES.get(shape, 10))]
            traces = [(args.folder or Path(scratch)) / f"{shape}-{n}.cltrace" for n in sizes]
            for n, trace in zip(sizes, traces, strict=True):
                if not trace.exists():
                    command = args.cltrace, "record", "-o", trace, sys.executable, SHAPES, shape, n
                    print(f"{shape} {n}: record {measured(command, 3600)}", flush=True)
            lasts = list(map(last_command, traces))
            for name in (each for each in names if each in (args.command or COMMANDS)):
                cells = [cell(args, name, trace, last) for trace, last in zip(traces, lasts, strict=True)]
                print(f"{shape} {size}", name, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
