import json
from itertools import pairwise

import numpy as np

import cltrace
from cltrace.export import export_npy
from support.running import assert_one_line, cli

TOUR = "export/tour.py"


def test_a_launch_gives_its_arguments_before_and_after(recorded, tmp_path):
    with cltrace.open(recorded(TOUR)) as trace:
        launch = next(each for each in trace.launches if each.kernel.name == "weigh")
    (tmp_path / "mine").touch()
    assert cli("export", recorded(TOUR), "--as", "npy", "--call", launch.index, "-o", tmp_path).returncode == 0
    before, after = (np.load(next(tmp_path.glob(f"*weighed*-{when}.npy"))) for when in ("before", "after"))
    assert before["count"].tolist() == list(range(8)) and after["count"].tolist() == list(range(3, 11))
    assert len(list(tmp_path.iterdir())) == 4


def test_the_index_names_a_file_for_each_version(recorded, tmp_path):
    with cltrace.open(recorded(TOUR)) as trace:
        export_npy(trace, tmp_path / "arrays")
        index = json.loads((tmp_path / "arrays" / "index.json").read_text())
        for entry in index:
            array = np.load(tmp_path / "arrays" / entry["file"])
            if entry["when"] != "received":
                assert array.tobytes() == trace.contents(entry["buffer"]["id"], entry["index"], entry["when"]).tobytes()
            if entry["buffer"]["name"] == "picture" and entry["when"] == "after":
                assert (array.shape, array.dtype) == ((8, 8, 4), np.float32)
    assert 30 < len({entry["file"] for entry in index}) < len(index)


def test_the_timeline_has_each_call_and_command(recorded, tmp_path):
    assert cli("export", recorded(TOUR), "--as", "perfetto", "-o", tmp_path / "t.json").returncode == 0
    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    host, device = ([each for each in events if each["ph"] == "X" and each["pid"] == pid] for pid in (1, 2))
    with cltrace.open(recorded(TOUR)) as trace:
        assert [each["name"] for each in host] == [call.name for call in trace.calls]
        assert [each["name"] for each in device if each["cat"] == "launch"] == [
            call.kernel.name for call in trace.launches if call.ok
        ]
    for track in {each["tid"] for each in device}:
        slices = [each for each in device if each["tid"] == track]
        assert all(one["ts"] + one["dur"] <= other["ts"] + 1e-3 for one, other in pairwise(slices))
    assert sum(each["ph"] == "s" for each in events) > len(device)


def test_an_export_never_replaces_its_trace(recorded):
    for form in "npy", "perfetto", "script":
        assert_one_line(cli("export", recorded(TOUR), "--as", form, "-o", recorded(TOUR)), "Can't write")
