"""`info` and `dump`."""

import json
import subprocess
import sys

from cltrace import listing
from cltrace.model.trace import Trace
from cltrace.store.writer import TraceWriter
from cltrace.summary import Summary
from support.running import PROGRAMS, assert_one_line, cli, cli_json


def test_info_names_the_driver(pipeline, opened):
    trace, facts = opened(pipeline()), cli_json("info", pipeline())
    assert (facts["format"], facts["calls"], facts["launches"]) == (1, len(trace.calls), 4)
    assert (facts["complete"], facts["gaps"], facts["forced_waits"], facts["notes"]) == (True, [], 0, [])
    assert [facts["ended"][key] for key in ("exit", "signal", "in_flight")] == [0, None, []]
    assert {each["name"]: each["launches"] for each in facts["kernels"]} == {"blur": 3, "number": 1}
    text = Summary(trace).text()
    assert f"driver {trace.devices[0].driver}" in text
    assert "Portable Computing Language" in text


def test_info_lists_an_error_that_the_program_hid(recorded, opened):
    text = Summary(opened(recorded(PROGRAMS / "cases/work_group_size.py", quirk="small-groups"))).text()
    assert "CL_INVALID_WORK_GROUP_SIZE from call" in text
    assert "work_group_size.py:33" in text


def test_info_notes_an_unused_gpu_and_keeps_escapes_harmless(tmp_path):
    writer = TraceWriter(tmp_path / "t", {"program": {"command": ["\x1b[2Japp"]}})
    for identity, (name, kind) in enumerate([("Core", 2), ("Simulator", 14), ("Iris", 4)], 1):
        facts = {"properties": {"name": name, "type": kind}, "platform": {}, "position": f"0:{identity}"}
        writer.add_object(identity, "device", facts)
    writer.add_object(4, "context", {"devices": [1]})
    writer.close()
    with Trace(tmp_path / "t") as trace:
        text = Summary(trace).text()
    assert "ran on a CPU, though the machine has a GPU: Iris" in text
    assert "PYOPENCL_CTX=0:3" in text
    assert "\x1b" not in text


def test_info_finds_damage_in_buffer_contents(pipeline, opened, tmp_path):
    data = bytearray(pipeline().read_bytes())
    data[int(opened(pipeline()).records.tables["chunks"]["frame"][0]) + 50] ^= 1
    (tmp_path / "t").write_bytes(data)
    summary = Summary(opened(tmp_path / "t"))
    assert not summary.to_json()["complete"]
    assert "Incomplete" in summary.text()


def test_dump_has_a_line_for_each_call(pipeline, opened):
    trace = opened(pipeline())
    calls = [json.loads(line) for line in cli("dump", pipeline(), "--json").stdout.splitlines()]
    assert [(each["index"], each["call"], each["status"]) for each in calls] == [
        (call.index, call.name, "CL_SUCCESS") for call in trace.calls
    ]
    launch = calls[trace.launches[0].position]
    assert (launch["kernel"], launch["args"]["global_work_size"]) == ("blur", [64, 32])
    assert launch["site"]["line"] == trace.launches[0].site.line
    lines = cli("dump", pipeline(), "--times").stdout.splitlines()
    assert len(lines) == len(calls)
    assert "weight=0.7" in lines[trace.launches[0].position]


def test_filters(pipeline, opened):
    trace = opened(pipeline())

    def chosen(**filters):
        return list(trace.calls.where(listing.select(trace, **filters)))

    assert chosen(functions=["launch"], kernels=["BL*"]) == trace.launches[:3]
    assert [call.name for call in chosen(functions=["*ReadBuffer*"])] == [
        "clEnqueueReadBufferRect",
        "clEnqueueReadBuffer",
    ]
    assert [call.index for call in chosen(within=range(3, 5))] == [3, 4]
    ids = trace.launches[3].arguments[0].memory
    assert chosen(buffer=str(ids.id))[:2] == chosen(buffer=ids.name)[:2] == [trace.call(ids.created), trace.launches[3]]
    assert chosen(failed=True) == []
    assert_one_line(cli("dump", pipeline(), "--buffer", "nowhere"), "nowhere")


def test_dump_stops_quietly_at_a_closed_pipe(pipeline):
    command = [sys.executable, "-m", "cltrace", "dump", pipeline()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as dump:
        dump.stdout.close()
        assert dump.stderr.read() == b""
