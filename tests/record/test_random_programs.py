import pickle

import numpy as np
import pytest

import cltrace
from cltrace.opencl.roles import Role
from support.running import record


@pytest.mark.parametrize("seed", range(6))
def test_every_snapshot_is_what_numpy_works_out_and_replays(seed, tmp_path):
    done = record(tmp_path / "a.cltrace", "random_program.py", seed, tmp_path / "expected")
    assert done.returncode == 0, done.stderr
    result = cltrace.replay(tmp_path / "a.cltrace", tolerance=cltrace.Tolerance(exact=True))
    assert (result.verdict, result.counts.not_compared) == ("match", 0), result.sentence
    trace = result.a
    roots = [memory for memory in trace.buffers if not memory.parent]
    commands = [call for call in trace.calls if call.function.is_command]
    for call, (models, received) in zip(commands, pickle.loads((tmp_path / "expected").read_bytes()), strict=True):
        for root, model in zip(roots, models, strict=False):
            assert np.array_equal(trace.contents(root, call, dtype=np.uint32), model), call
        assert [each.read().tobytes() for each in call.snapshots(Role.RECEIVED)] == (
            [] if received is None else [received.tobytes()]
        )
