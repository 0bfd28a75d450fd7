"""`cltrace.record()`, regions, labels and the pytest plugin."""

import os
import sys

import cltrace
from support.running import record, run

BLOCKS = """
    import cltrace
    from pyopencl import enqueue_nd_range_kernel
    import pyopencl.array as cla
    program = cl.Program(ctx, "kernel void add(global int *v, int by) { v[get_global_id(0)] += by; }").build()
    add, preset, back = program.add, cl.Kernel(program, "add"), np.empty(2048, np.int32)
    whole = cl.Buffer(ctx, mf.COPY_HOST_PTR, hostbuf=np.ones(2048, np.int32))
    half, array = whole[4096:], cla.to_device(queue, np.arange(8, dtype=np.int32)) * 2
    preset.set_args(whole, np.int32(100))
    with cltrace.record("first.cltrace"):
        cltrace.label(whole, "everything")
        with cltrace.region("adding"):
            add(queue, (1024,), None, half, np.int32(2))
        cltrace.label(array * 2, "doubled")
        rgba = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
        cl.create_image(ctx, mf.COPY_HOST_PTR, rgba, (2, 2), hostbuf=np.ones((2, 2, 4), np.float32))
        fresh = cl.CommandQueue(ctx)
    add(queue, (2048,), None, whole, np.int32(10))
    try:
        with cltrace.record("second.cltrace"):
            enqueue_nd_range_kernel(queue, preset, (2048,), None)
            cl.enqueue_copy(queue, back, whole)
            raise KeyError("mine")
    except KeyError:
        print(back[0], back[-1], fresh.properties)
"""
TESTS = """
import os, numpy as np, pyopencl as cl, pytest

@pytest.fixture(scope="module")
def queue():
    return cl.CommandQueue(cl.create_some_context(interactive=False))

@pytest.mark.parametrize("value", [1, 2, 3], ids="a/{}".format)
def test_fill(queue, value):
    filled = cl.Buffer(queue.context, 0, 4)
    cl.enqueue_fill_buffer(queue, filled, np.uint8(value), 0, 4).wait()
    if value == 3:
        os._exit(9)
    assert value == 1
"""


def test_blocks_adopt_what_was_made_before_them(script, tmp_path):
    done = run(sys.executable, script(BLOCKS), cwd=tmp_path, env={"PYTHONWARNINGS": "ignore:Non-empty"})
    assert (done.stdout, done.stderr) == ("111 113 0\n", "")
    first = cltrace.replay(tmp_path / "first.cltrace")
    assert (first.verdict, first.counts.not_compared, first.a.gaps) == ("match", 0, [])
    assert first.b.contents("everything", dtype="i4")[[0, -1]].tolist() == [1, 3]
    assert first.b.contents("doubled").tolist() == list(range(0, 32, 4))
    assert [memory.kind for memory in first.a.buffers].count("image") == 1
    (region,) = first.a.regions
    assert (region.name, region.stop - 1) == ("adding", first.a.launches[0].index)

    second = cltrace.replay(tmp_path / "second.cltrace")
    assert second.a.gaps[0].kind == "unknown-arguments" and second.a.gaps[0].call == second.a.launches[0]
    assert (second.verdict, second.counts.not_compared) == ("inconclusive", 1)  # its only launch can't be run
    assert "KeyError: 'mine'" in second.a.ended.traceback


def test_block_inside_cltrace_record_is_a_region(script, tmp_path):
    assert record(tmp_path / "a.cltrace", script(BLOCKS), cwd=tmp_path).stdout == "111 113 0\n"
    assert os.listdir(tmp_path) == ["a.cltrace"]
    with cltrace.open(tmp_path / "a.cltrace") as trace:
        assert [region.name for region in trace.regions] == ["adding", "first", "second"]


def test_pytest_keeps_the_traces_of_tests_that_fail_or_crash(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    plugin = "-p", "cltrace_recorder.pytest_plugin"
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert run(sys.executable, "-m", "pytest", *plugin, "--cltrace", "kept", cwd=tmp_path, env=env).returncode == 9
    names = sorted(os.listdir(tmp_path / "kept"))
    assert names == ["test_it-test_fill-a-2.cltrace", "test_it-test_fill-a-3.cltrace"]
    for value, name in enumerate(names, 2):
        result = cltrace.replay(tmp_path / "kept" / name)
        assert (result.verdict, result.a.contents("filled").tolist()) == ("match", [value] * 4)
