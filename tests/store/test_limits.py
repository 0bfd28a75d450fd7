"""Files that ask for too much are refused, and files of later versions are read where that is safe."""

import resource
import struct

import msgpack
import pytest

import cltrace
from cltrace.compare import compare
from cltrace.store import frames, tables
from support.forging import Forgery
from support.running import assert_one_line, cli
from support.stored import VERSION_1

LONGEST_ARRAY = b"\xdd" + frames.MAX_CONTAINERS.to_bytes(4, "big")


def add_list(forgery, packed, padding=0):
    forgery.add_compressed(frames.RECORDS, msgpack.packb({"objects": packed}), padding)


def add_row(forgery, table, **values):
    forgery.records.append(
        {table: {column: struct.pack("<q", values.get(column, 0)) for column in tables.COLUMNS[table]}}
    )


def nested(depth):
    return [nested(depth - 1)] if depth else []


FORGERIES = {
    "a count with no items": lambda forgery: add_list(forgery, b"\xdd\xff\xff\xff\xff"),
    "long arrays in each other": lambda forgery: add_list(forgery, LONGEST_ARRAY * 500, 100),
    "deep nesting": lambda forgery: add_list(forgery, b"\x91" * 100_000 + b"\x00", 1000),
    "a nested header": lambda forgery: forgery.records.append({"header": [{"new": nested(100)}]}),
    "many empty arrays": lambda forgery: add_list(forgery, b"\x94" + (LONGEST_ARRAY + b"\x90" * (1 << 19)) * 4, 9000),
    "many small numbers": lambda forgery: add_list(
        forgery, b"\xdc\x00\x20" + (LONGEST_ARRAY + bytes(1 << 19)) * 32, 70_000
    ),
    "a compression bomb": lambda forgery: forgery.add_compressed(frames.RECORDS, bytes(60 << 20)),
    "a bomb of data": lambda forgery: forgery.add_compressed(frames.DATA, bytes(60 << 20)),
    "a huge frame": lambda forgery: forgery.add_frame(frames.RECORDS, b"\x80", frames.ZSTD, plain=1 << 31),
    "a huge snapshot": lambda forgery: add_row(forgery, "snapshots", size=1 << 39, chunks=1 << 23),
    "no such buffer": lambda forgery: add_row(forgery, "uses", memory=999),
    "no such chunk": lambda forgery: add_row(forgery, "references", chunk=999),
    "no such device": lambda forgery: forgery.facts("queue")[0].update(device=999),
}


def capped():
    """The limit on processor time is generous, to allow for starting Python on a slow machine."""
    resource.setrlimit(resource.RLIMIT_DATA, (512 << 20, 512 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


@pytest.mark.parametrize("what", FORGERIES)
def test_excess_is_refused_under_a_memory_cap(tmp_path, what):
    forgery = Forgery(VERSION_1)
    FORGERIES[what](forgery)
    done = cli("info", forgery.write(tmp_path / "a.cltrace"), preexec_fn=capped, env={"OPENBLAS_NUM_THREADS": "1"})
    assert_one_line(done, "malformed")


def test_unknown_keys_columns_and_optional_frames_are_skipped(tmp_path):
    forgery = Forgery(VERSION_1)
    forgery.records.append({"header": [{"weather": "fine"}], "objects": [[999, "accelerator", {}]], "weather": [1]})
    forgery.facts("buffer")[0]["colour"] = "blue"
    next(each for each in forgery.records if "calls" in each)["calls"]["mood"] = b"?"
    add_row(forgery, "snapshots", role=14, size=4)
    forgery.add_frame(b"NEWS", b"not even msgpack", flags=0)
    path = forgery.write(tmp_path / "later.cltrace")
    path.write_bytes(frames.PREAMBLE.pack(frames.MAGIC, 1, 7) + path.read_bytes()[frames.PREAMBLE.size :])
    with cltrace.open(path) as later, cltrace.open(VERSION_1) as sound:
        assert later.complete and compare(sound, later).verdict == "match"


def test_what_a_reader_must_know_is_refused_by_name(tmp_path):
    forgery, path = Forgery(VERSION_1), tmp_path / "later.cltrace"
    forgery.add_frame(b"NEWS", b"\x80")
    with pytest.raises(cltrace.TraceError, match=r"NEWS.*Upgrade"):
        cltrace.open(forgery.write(path))
    path.write_bytes(frames.PREAMBLE.pack(frames.MAGIC, 2, 0) + VERSION_1.read_bytes()[frames.PREAMBLE.size :])
    with pytest.raises(cltrace.TraceError, match=r"version 2.*Upgrade"):
        cltrace.open(path)
