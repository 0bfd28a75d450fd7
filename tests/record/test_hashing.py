"""Large buffers, which are hashed on the device."""

import numpy as np
import pytest
import xxhash

import cltrace
from cltrace.capture import hashing
from support.running import record

COUNT, STEPS = (8 << 20) + 1001, 24
SPARSE = f"""
    import sys
    from cltrace.capture import copier, hashing
    from cltrace_recorder.agent.process import PROCESS
    source, fetched, fetch = hashing._source, [], copier.Copier._fetch_new
    copier.Copier._fetch_new = lambda *args: (fetched.append(1), fetch(*args))
    faults = {{"always": (b">> 37", b">> 36"), "later": (b"changed = previous", b"low += chunk; changed = previous")}}
    if sys.argv[1] in faults:
        hashing._source = lambda lanes: source(lanes).replace(*faults[sys.argv[1]])
    mark = cl.Program(ctx, "kernel void mark(global int *v, int at) {{ v[at + get_global_id(0)] = -at; }}").build().mark
    values = cl.Buffer(ctx, mf.COPY_HOST_PTR, hostbuf=np.arange({COUNT}, dtype=np.int32))
    for step in range({STEPS}):
        mark(queue, (20_000,), None, values, np.int32(step * 300_007))
        if step in (3, 6, 9):
            queue.finish()
    queue.finish()
    print(len(fetched))
"""


def known_results(trace):
    """How many launches' results the trace holds. Each must be right."""
    model, known = np.arange(COUNT, dtype=np.int32), 0
    for step, launch in enumerate(trace.launches):
        model[step * 300_007 :][:20_000] = -step * 300_007
        if launch.snapshots()[-1].known:
            assert np.array_equal(trace.contents("values", launch), model)
            known += 1
    return known


def test_known_answer_is_the_hosts():
    assert xxhash.xxh3_128_digest(hashing.known_chunk().tobytes()) == hashing.TEST_DIGEST


def test_hashed_snapshots_are_exact_and_replay(script, tmp_path):
    assert int(record(tmp_path / "a.cltrace", script(SPARSE), "sound").stdout) >= STEPS - 4
    result = cltrace.replay(tmp_path / "a.cltrace", output=tmp_path / "b.cltrace")
    assert (result.verdict, result.counts.compared, result.a.gaps) == ("match", STEPS, [])
    assert known_results(result.a) == known_results(cltrace.open(tmp_path / "b.cltrace")) == STEPS
    planted = cltrace.Edits(arguments={result.a.launches[20].index: {1: np.int32(20 * 300_007 + 1).tobytes()}})
    assert cltrace.replay(result.a, edits=planted).first.call == result.a.launches[20]


@pytest.mark.parametrize("fault", ["always", "later"])
@pytest.mark.slow
def test_wrong_hashes_never_pass_for_data(script, tmp_path, fault):
    hashed = int(record(tmp_path / "a.cltrace", script(SPARSE), fault).stdout)
    with cltrace.open(tmp_path / "a.cltrace") as trace:
        assert (hashed == 0) == (fault == "always")
        assert known_results(trace) == STEPS - hashed == STEPS - len(trace.gaps)


def test_late_arguments_keep_their_fault_while_hashing(script, quirks, tmp_path):
    program = script("""
        place = cl.Program(ctx, "kernel void place(global int *v, int at) { v[at] = 1; }").build().place
        values, back = cl.Buffer(ctx, mf.COPY_HOST_PTR, hostbuf=np.zeros(1 << 22, np.int32)), np.empty(64, np.int32)
        for at in range(0, 16, 2):
            place(queue, (1,), None, values, np.int32(at))
            place(queue, (1,), None, values, np.int32(at + 1))
            cl.enqueue_copy(queue, back, values)
        print(back.sum())
    """)
    env = {**quirks("late-args"), "CL_QUIRKS_LOG": str(tmp_path / "log")}
    assert record(tmp_path / "a.cltrace", program, env=env).stdout == "8\n"
    assert "cltrace_hash" in (tmp_path / "log").read_text()
