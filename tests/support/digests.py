"""Digests of all that a trace holds.   python digests.py FILE... prints them, as a release's digests.json has them."""

import hashlib
import json
import sys
from pathlib import Path

import cltrace
from cltrace.text import jsonable


def _digest(items):
    text = json.dumps(jsonable(items), sort_keys=True)
    return f"{len(items)} {hashlib.sha256(text.encode()).hexdigest()[:32]}"


def _call(call):
    outcome = call.status, call.execution_status, call.notes
    where = call.thread, [(frame.file, frame.line) for frame in call.stack]
    return call.index, call.name, call.args, *outcome, *where, call.host_time, call.device_time


def _snapshot(each):
    data = each.read().tobytes() if each.known else None
    return each.call, int(each.role), each.slot, each.memory, each.offset, each.size, data


def _contents(trace, call):
    states = (trace.history.state(trace.buffer(access.memory), call.index) for access in call.accesses)
    return [(state.read().tobytes(), state.known().tobytes()) for state in states]


def digests(trace):
    return {
        "header": _digest(trace.header),
        "calls": _digest([_call(call) for call in trace.calls]),
        "objects": _digest([(each.id, each.kind, each.facts) for each in trace.objects.values()]),
        "snapshots": _digest([_snapshot(trace.snapshots[row]) for row in range(len(trace.snapshots))]),
        "contents": _digest([_contents(trace, call) for call in trace.calls if call.accesses]),
        "gaps": _digest([(gap.call and gap.call.index, gap.kind) for gap in trace.gaps]),
        "regions": _digest(trace.regions),
    }


if __name__ == "__main__":
    print(json.dumps({Path(path).stem: digests(cltrace.open(path)) for path in sys.argv[1:]}, indent=2))
