"""A trace that was cut, changed or forged never gives wrong data, and fails in one way only."""

import random
from contextlib import suppress

import numpy as np
import pytest

import cltrace
from cltrace.compare import compare
from cltrace.derive import redact
from cltrace.store import frames
from cltrace.store.writer import TraceWriter
from support.forging import Forgery, frames_of
from support.mutating import mutate
from support.running import assert_one_line, cli, cli_json
from support.stored import VERSION_1, readers


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """In many frames, with a call's snapshots in a later frame than the call, as in a long recording."""
    path = tmp_path_factory.mktemp("sound") / "a.cltrace"
    with cltrace.open(VERSION_1) as stored, pytest.MonkeyPatch.context() as patch:
        patch.setattr("cltrace.derive.copying._BATCH", 6)
        patch.setattr(
            TraceWriter,
            "flush_if_full",
            lambda writer: writer.flush() if writer.rows["uses"] or writer.rows["snapshots"] else None,
        )
        redact(stored, path)
    with cltrace.open(path) as trace:
        yield trace


def assert_true_as_far_as_it_goes(path, sound):
    """Returns how many calls could be read."""
    try:
        trace = cltrace.open(path)
    except cltrace.TraceError as error:
        assert "\n" not in str(error)
        return 0
    with trace:
        verdicts = {compare(sound, trace).verdict, compare(trace, sound).verdict}
        assert verdicts == {"inconclusive"} and not trace.complete
        for call in trace.calls:
            assert (call.name, call.args) == (sound.call(call.index).name, sound.call(call.index).args)
            for access in call.accesses:
                with suppress(cltrace.CltraceError):
                    got = trace.contents(access.memory, call, dtype=np.uint8)
                    assert np.array_equal(got, sound.contents(access.memory, call.index, dtype=np.uint8))
        return len(trace.calls)


def places(path):
    """A byte of each field of each frame's head and of its payload, in turn, and the file's ends."""
    parts = [frame for frame, _ in frames_of(path)]
    inside = [frame.at + at for number, frame in enumerate(parts) for at in (number * 5 % 32, 32 + frame.stored // 2)]
    size = path.stat().st_size
    return [0, 11, 12, *inside, parts[-1].end + 3, size - 20, size - 16, size - 9, size - 1]


def test_a_trace_cut_anywhere_opens_as_far_as_it_is_sound(sound, tmp_path):
    data, path, counts = sound.path.read_bytes(), tmp_path / "cut.cltrace", []
    for size in sorted([*places(sound.path), *(frame.end for frame, _ in frames_of(sound.path))]):
        path.write_bytes(data[:size])
        counts.append(assert_true_as_far_as_it_goes(path, sound))
    assert counts == sorted(counts) and len(set(counts)) > 4 and counts[-1] == len(sound.calls)


def test_a_changed_byte_is_noticed_anywhere(sound, tmp_path):
    path = tmp_path / "changed.cltrace"
    for at in places(sound.path):
        data = bytearray(sound.path.read_bytes())
        data[at] ^= 1 << at % 8
        path.write_bytes(data)
        assert_true_as_far_as_it_goes(path, sound)


def test_what_is_made_from_a_damaged_trace_is_incomplete_too(sound, tmp_path):
    data = bytearray(sound.path.read_bytes())
    data[next(frame for frame, _ in frames_of(sound.path) if frame.kind == frames.DATA).end - 1] ^= 1
    for damaged in data, sound.path.read_bytes()[: len(data) * 9 // 10]:
        (tmp_path / "damaged").write_bytes(damaged)
        with cltrace.open(tmp_path / "damaged") as trace:
            redact(trace, tmp_path / "copy")
        assert assert_true_as_far_as_it_goes(tmp_path / "copy", sound)


def test_commands_say_what_is_lost(sound, tmp_path):
    path = tmp_path / "cut.cltrace"
    path.write_bytes(sound.path.read_bytes()[:-700])
    assert cli_json("info", path)["complete"] is False
    assert cli("diff", sound.path, path).returncode == 2
    path.write_bytes(b"print('hello')")
    assert_one_line(cli("info", path), "is not a trace")


@pytest.mark.parametrize("seed", range(3))
def test_only_one_kind_of_error_comes_from_forged_records(tmp_path, seed):
    chance, finished = random.Random(seed), set()
    with cltrace.open(VERSION_1) as sound:
        for _ in range(40):
            forgery = Forgery(VERSION_1)
            print(mutate(forgery, chance))
            with suppress(cltrace.CltraceError), cltrace.open(forgery.write(tmp_path / "forged")) as trace:
                for name, read in readers(trace, sound, tmp_path).items():
                    with suppress(cltrace.CltraceError):
                        read()
                        finished.add(name)
        assert finished == readers(sound, sound, tmp_path).keys()
