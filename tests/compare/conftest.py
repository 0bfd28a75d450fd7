import pytest

import cltrace
from support.planting import planted

PIPELINE = """
import sys
SOURCE = '''
__kernel void blur(__global const float *image, __global float *smooth, float weight) {
    int x = get_global_id(0), y = get_global_id(1), i = y * 64 + x;
    smooth[i] = weight * image[i] + 0.3f * image[y * 64 + (x + 1) % 64];
}
__kernel void number(__global int *ids) { ids[get_global_id(0)] = 3 * get_global_id(0) + 1; }
'''
if "source" in sys.argv:
    SOURCE = SOURCE.replace("+ 1; }", "+ 2; }")
if "extra" in sys.argv:
    spare = cl.Buffer(ctx, mf.READ_WRITE, 64)
    cl.enqueue_fill_buffer(queue, spare, np.int32(1), 0, 64)
program = cl.Program(ctx, SOURCE).build(["-DUNUSED"] if "extra" in sys.argv else [])
blur, number = program.blur, program.number
host = np.random.default_rng("seed" in sys.argv).normal(size=(32, 64)).astype(np.float32)
image, smooth, ids, kept = (cl.Buffer(ctx, mf.READ_WRITE, host.nbytes) for _ in range(4))
cl.enqueue_copy(queue, image, host)
for step in range(3):
    blur(queue, (64, 32), None, image, smooth, np.float32(0.5 if step == 1 and "weight" in sys.argv else 0.7))
    cl.enqueue_copy(queue, image, smooth)
number(queue, (2048,), None, ids)
cl.enqueue_fill_buffer(queue, kept, np.float32(3 if "fill" in sys.argv else 2), 0, host.nbytes)
rect = dict(region=(16, 4), buffer_origin=(8, 2), host_origin=(0, 0), buffer_pitches=(256,), host_pitches=(256,))
cl.enqueue_copy(queue, kept, host, **rect)
cl.enqueue_copy(queue, host, kept, **rect)
view, _ = cl.enqueue_map_buffer(queue, smooth, cl.map_flags.WRITE, 256, (64,), np.float32)
view[:8] = 5
view.base.release(queue)
if "twice" in sys.argv:
    blur(queue, (64, 32), None, image, smooth, np.float32(2))
cl.enqueue_copy(queue, host, smooth)
queue.finish()
"""


@pytest.fixture(scope="session")
def pipeline(recorded, script):
    """The path of a trace with launches and each kind of transfer. Words in `variant` change the program."""
    return lambda *variant, **options: recorded(script(PIPELINE), *variant, **options)


@pytest.fixture
def opened():
    traces = []

    def open_trace(path):
        traces.append(cltrace.open(path))
        return traces[-1]

    yield open_trace
    for trace in traces:
        trace.close()


@pytest.fixture
def plant(tmp_path, opened):
    """A copy of a trace, given a change for each of some snapshots."""

    def copy(trace, faults):
        path = tmp_path / f"planted{len(list(tmp_path.iterdir()))}.cltrace"
        planted(trace, path, {snapshot.row: change for snapshot, change in faults}).close()
        return opened(path)

    return copy
