"""Faults planted in a real recording are found at their call, and nothing else is blamed."""

import itertools
import json

import numpy as np
import pytest

from cltrace.compare import Outcome, Tolerance, compare, rejudge
from cltrace.compare.report import report
from cltrace.opencl.roles import Role
from cltrace.text import strict_json
from support.planting import fault_in, off_by_one, one_nan, one_percent, shifted_row
from support.running import OCLGRIND


def output(call, slot=0):
    return next(each for each in call.snapshots(Role.AFTER, Role.RECEIVED) if each.slot == slot)


def scaled(factor):
    def change(data):
        data.view(np.float32)[:] *= np.float32(factor)

    return change


@pytest.fixture
def trace(pipeline, opened):
    return opened(pipeline())


def test_equal_traces_match_with_no_chunk_decoded(pipeline, trace, opened):
    other = opened(pipeline())
    result = compare(trace, other, Tolerance(exact=True))
    assert (result.verdict, result.counts.not_compared, result.exit_status) == ("match", 0, 0)
    assert result.counts.compared >= 17
    assert trace.chunks.decoded == other.chunks.decoded == 0


@pytest.mark.parametrize(
    ("fault", "launch", "arg", "dtype", "place", "count"),
    [
        (one_percent, 1, "smooth", "float32", 700, 1),
        (one_nan, 2, "smooth", "float32", 2047, 1),
        (shifted_row, 0, "smooth", "float32", 160, 64),
        (off_by_one, 3, "ids", "int32", 9, 1),
        (one_percent, 1, "image", "float32", 0, 1),
    ],
)
def test_a_fault_in_a_launch(pipeline, trace, opened, plant, fault, launch, arg, dtype, place, count):
    other = opened(pipeline(device=OCLGRIND))
    call = other.launches[launch]
    slot = next(each.slot for each in call.arguments if each.name == arg)
    faulty = plant(other, [(output(call, slot), fault_in(fault, dtype, place, 0.7))])
    for a, b in (trace, faulty), (faulty, trace):
        first = json.loads(strict_json(compare(a, b).to_json()))["first"]
        assert (first["index"], first["reason"], first["arg"]) == (a.launches[launch].index, "data", arg)
        assert (first["dtype"], first["offset"], first["count"]) == (dtype, 4 * (place - count // 2), count)


def test_a_fault_in_any_transfer_of_either_trace(trace, plant):
    transfers = list(trace.calls.of("read", "write", "copy", "fill", "map", "unmap"))
    assert len(transfers) == 10
    for call in transfers:
        faulty = plant(trace, [(output(call), fault_in(off_by_one, np.uint32, 1))])
        for a, b, name in (trace, faulty, "B"), (faulty, trace, "A"):
            first = compare(a, b).first
            assert (first.call.index, first.count, first.offset) == (call.index, 1, output(call).offset + 4)
            assert f"It is {name} that is at fault" in first.notes[0]


def test_the_offset_in_a_rectangle_counts_from_the_buffer(trace, plant):
    (read,) = trace.calls.of("clEnqueueReadBufferRect")
    faulty = plant(trace, [(output(read), fault_in(one_nan, np.float32, 9))])
    assert compare(trace, faulty).first.offset == (2 + 2) * 256 + 8 + 4


def test_rounding_is_counted_and_judged_again_without_running(trace, plant):
    last = trace.launches[2]
    copy = list(trace.calls.of("copy"))[-1]
    rounded = plant(trace, [(output(last, 1), scaled(1 + 3e-7)), (output(copy), scaled(1 + 3e-7))])
    result = compare(trace, rounded, within=range(copy.index + 1))
    assert (result.verdict, result.counts.rounding, result.outcome(copy)) == ("match", 2, Outcome.ROUNDING)
    assert "2 differ by rounding" in result.sentence
    indices, errors = result.launch_errors()
    assert indices.tolist() == [each.index for each in trace.launches[:3]]
    assert errors[0] == errors[1] == 0 < errors[2] < 1e-6
    assert rejudge(result, Tolerance(exact=True)).first.call == last
    assert rejudge(result, Tolerance(rtol=1e-8, rms=0)).first.call == last


def test_gradual_growth_is_inconclusive_without_reruns(trace, plant):
    steps = list(zip(trace.launches, trace.calls.of("copy"), (2e-5, 3e-4, 4e-3), strict=False))
    faults = [(each, scaled(1 + error)) for call, copy, error in steps for each in (output(call, 1), output(copy))]
    faults += [(output(now[0], 0), scaled(1 + then[2])) for then, now in itertools.pairwise(steps)]
    result = compare(trace, plant(trace, faults), within=range(steps[-1][1].index + 1))
    assert (result.verdict, result.exit_status, result.counts.unsettled) == ("inconclusive", 2, 6)
    assert f"at call {trace.launches[0].index}, kernel blur, argument smooth differs by up to" in result.sentence


def test_a_snapshot_with_no_data_is_not_compared(trace, plant):
    result = compare(trace, plant(trace, [(output(trace.launches[3]), None)]))
    assert (result.verdict, result.counts.not_compared) == ("match", 1)
    assert "1 not compared" in result.sentence
    assert "kernel number: a trace holds no data for it" in report(result)


def test_nothing_to_compare_is_inconclusive(trace):
    assert compare(trace, trace, within=range(2)).verdict == "inconclusive"


@pytest.mark.parametrize("damage", ["cut", "flip"])
def test_a_damaged_trace_never_matches(trace, opened, tmp_path, damage):
    data = bytearray(trace.path.read_bytes())
    if damage == "cut":
        del data[-20:]
    else:
        data[int(trace.records.tables["chunks"]["frame"][-1]) + 50] ^= 1
    (tmp_path / "damaged").write_bytes(data)
    damaged = opened(tmp_path / "damaged")
    for a, b in (trace, damaged), (damaged, trace), (damaged, damaged):
        result = compare(a, b)
        assert (result.verdict, "is incomplete" in result.sentence) == ("inconclusive", True)


def test_the_report_can_be_pasted_into_a_bug(pipeline, trace, opened, plant):
    other = opened(pipeline(device=OCLGRIND))
    text = report(compare(trace, plant(other, [(output(other.launches[0], 1), fault_in(one_nan, "f4", 70))])))
    call = trace.launches[0]
    value = trace.contents(call.arguments[1].memory, call).ravel()[70]
    for words in (
        f"Diverged at call {call.index}, kernel blur, argument smooth: element [1, 6] is NaN in B.",
        *(str(each.devices[0]) for each in (trace, other)),
        f"{call.site.file}:{call.site.line}",
        "blur(queue, (64, 32)",
        "1 of 2,048 elements, from byte 280",
    ):
        assert words in text
    assert ["[1,", "6]", str(value), "nan"] in [line.split() for line in text.splitlines()]
