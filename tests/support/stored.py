"""The stored trace of each format version, and everything that reads a trace without running it."""

from pathlib import Path

import cltrace
from cltrace import listing
from cltrace.checks.report import blind_spots
from cltrace.compare import compare
from cltrace.compare.report import report
from cltrace.derive import redact, trim
from cltrace.export import export_npy, export_perfetto, export_script
from cltrace.summary import Summary
from cltrace.text import strict_json

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "version-1.cltrace"


def readers(trace, sound, folder):
    """What each command does, by name."""

    def diff(a, b):
        comparison = compare(a, b, past_first=True)
        return report(comparison), strict_json(comparison.to_json())

    late = range(sound.launches[1].index, 1 << 20)
    return {
        "info": lambda: (Summary(trace).text(), strict_json(Summary(trace).to_json())),
        "dump": lambda: [list(listing.lines(trace, listing.select(trace), as_json, True)) for as_json in (False, True)],
        "diff from": lambda: diff(trace, sound),
        "diff to": lambda: diff(sound, trace),
        "check": lambda: (strict_json([each.to_json() for each in cltrace.check(trace)]), blind_spots(trace)),
        "trim": lambda: trim(trace, late, folder / "trimmed"),
        "redact": lambda: redact(trace, folder / "redacted"),
        "script": lambda: (export_script(trace, folder / "a.py"), compile((folder / "a.py").read_bytes(), "a", "exec")),
        "script expecting": lambda: export_script(sound, folder / "b.py", late, trace),
        "npy": lambda: export_npy(trace, folder / "arrays"),
        "perfetto": lambda: export_perfetto(trace, folder / "timeline"),
    }
