"""The programs with known faults, and what should be found in them."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from support.running import PROGRAMS

CASES, FAULTS = PROGRAMS / "cases", PROGRAMS / "faults"


class Fault(NamedTuple):
    program: Path
    line: int
    kind: str
    arg: str | None = None
    quirk: str | None = None
    target: str | None = None
    call: str | None = None
    kernel: str | None = None


def marked(program):
    """By its `# blame:` comments."""
    faults = []
    for number, line in enumerate(program.read_text().split("\n"), 1):
        for mark in re.findall("# blame: ([a-z].*)", line):
            for words in map(str.split, mark.split(",")):
                settings = dict(word.split("=") for word in words if "=" in word)
                faults.append(Fault(program, number, *(word for word in words if "=" not in word), **settings))
    return faults


def cases():
    expected = json.loads((CASES / "expected.json").read_text())
    return [Fault(CASES / f"{name}.py", **fields) for name, fields in expected.items()]


def second_programs():
    return [faults[0] for faults in map(marked, sorted(FAULTS.glob("*.py"))) if len(faults) == 1]


def line_in(program, finding):
    """The program's outermost line that led to the finding's call, if any did."""
    lines = [frame.line for frame in finding.call.stack if Path(frame.file) == program]
    return lines[-1] if lines else None
