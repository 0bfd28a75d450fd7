"""Five faults that users have reported, each with the driver's quirk on one side."""

import sys

import pytest

from support.running import MAIN, POCL, PROGRAMS, SECOND, cli_json, record, run

LAUNCH = "clEnqueueNDRangeKernel"
FAULTS = {
    "oversized_buffer": ("short-alloc", {"call": "clEnqueueReadBuffer", "offset": 1_048_576, "count": 50}),
    "work_group_size": ("small-groups", {"call": LAUNCH, "reason": "status"}),
    "svm_copy": ("svm-copy-noop", {"call": "clEnqueueSVMMemcpy", "reason": "data", "count": 512}),
    "late_arguments": ("late-args", {"call": LAUNCH, "kernel": "place", "arg": "joined", "index": 13}),
    "map_invalidate": ("discrete-map", {"call": "clEnqueueMapBuffer", "reason": "data"}),
}


def assert_first(result, name):
    assert result["verdict"] == "diverged"
    assert FAULTS[name][1].items() <= result["first"].items(), result["first"]


@pytest.mark.parametrize("name", FAULTS)
def test_fault_survives_recording_and_is_found_on_a_sound_driver(name, quirks, tmp_path):
    program, faulty = PROGRAMS / "cases" / f"{name}.py", quirks(FAULTS[name][0])
    plain = run(sys.executable, program, env=faulty)
    assert plain.stdout not in ("", "wrong values: 0\n", "ran on the device\n")
    assert record(tmp_path / "a.cltrace", program, env=faulty).stdout == plain.stdout
    result = cli_json("replay", tmp_path / "a.cltrace", "--device", POCL, "-o", tmp_path / "b.cltrace")
    assert_first(result, name)
    assert cli_json("diff", tmp_path / "a.cltrace", tmp_path / "b.cltrace") == result


@pytest.mark.parametrize("name", FAULTS)
def test_fault_shows_in_a_replay_under_the_quirk(name, quirks, recorded):
    trace = recorded(f"cases/{name}.py", device=POCL)
    assert_first(cli_json("replay", trace, "--device", MAIN, env=quirks(FAULTS[name][0])), name)


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.slow
def test_fixed_program_matches_on_another_driver(name, recorded):
    trace = recorded(f"cases/{name}.py", "--fixed", quirk=FAULTS[name][0])
    result = cli_json("replay", trace, "--device", POCL if name == "svm_copy" else SECOND)
    assert (result["verdict"], result["not_compared"]) == ("match", 0)


def test_recorder_adds_no_flush_between_the_programs_own(quirks, script, tmp_path):
    program = script("""
        add = cl.Program(ctx, "kernel void add(global int *v, int by) { v[get_global_id(0)] += by; }").build().add
        values, back = cl.Buffer(ctx, 0, 4096), np.empty(1024, np.int32)
        for round in range(3):
            events = [add(queue, (1024,), None, values, np.int32(1)) for _ in range(300)]
            events[0].command_execution_status
            cl.enqueue_copy(queue, back, values)
    """)

    def launches_between_flushes(log):
        runs = "".join("L" if line.startswith("launch") else " " for line in log.read_text().splitlines())
        return [len(each) for each in runs.split()]

    record(tmp_path / "a.cltrace", program, env={**quirks(), "CL_QUIRKS_LOG": str(tmp_path / "recorded")})
    cli_json("replay", tmp_path / "a.cltrace", env={**quirks(), "CL_QUIRKS_LOG": str(tmp_path / "replayed")})
    assert launches_between_flushes(tmp_path / "recorded") == [300] * 3
    assert launches_between_flushes(tmp_path / "replayed") == [300] * 3
