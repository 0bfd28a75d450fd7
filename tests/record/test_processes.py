"""Programs of several processes: how each worker ended, and recording them twice to one name."""

import os
import shutil

import cltrace
from cltrace.derive import trim
from cltrace.summary import Summary
from support.running import record


def test_each_workers_ending_is_recorded(tmp_path):
    ways = "fork:exit", "forkserver:exit", "fork:kill", "forkserver:close", "fork:terminate"
    done = record(tmp_path / "run.cltrace", "workers.py", *ways)
    assert (done.returncode, done.stdout) == (0, "5\n5\n-9\n"), done.stderr
    endings = []
    for name in "run", "run-2", "run-3", "run-4", "run-5":
        with cltrace.open(tmp_path / f"{name}.cltrace") as trace:
            assert trace.contents("values").tolist() == [7] * 4 and not cltrace.check(trace)
            endings.append(Summary(trace).ending)
    assert endings[:4] == ["exit status 5", "exit status 5", "killed by SIGKILL", "exit status 0"]
    assert endings[4].startswith(("stopped by SIGTERM", "exit status 0"))  # it may see the pool's end first


def test_recording_again_replaces_the_old_siblings_and_nothing_else(tmp_path):
    def contents():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    first = tmp_path / "run.cltrace"
    record(first, "workers.py", *["fork:return"] * 5)
    shutil.copy(tmp_path / "run-4.cltrace", tmp_path / "run-7.cltrace")
    shutil.copy(tmp_path / "run-4.cltrace", tmp_path / "backup")
    (tmp_path / "run-2.cltrace").write_text("mine")
    with cltrace.open(tmp_path / "run-5.cltrace") as trace:
        trim(trace, range(5), tmp_path / "short")
    os.replace(tmp_path / "short", tmp_path / "run-5.cltrace")
    before = contents()

    done = record(first, "workers.py", *["fork:return"] * 2)
    after = contents()
    assert before.keys() - after.keys() == {"run-4.cltrace"}
    assert {name for name in after if after[name] != before.get(name)} == {"run.cltrace", "run-3.cltrace"}
    assert "replaces: run-4.cltrace." in done.stderr
    assert "left as they are: run-2.cltrace, run-5.cltrace, run-7.cltrace." in done.stderr

    assert "no OpenCL call" in record(first, "workers.py").stderr and contents() == after
