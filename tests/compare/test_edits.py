"""Edits that are bugs never match, and edits that only round otherwise do."""

import json
import shlex

import pytest

import cltrace
from cltrace.compare import Outcome
from cltrace.compare.difference import Lean
from cltrace.compare.report import report
from cltrace.opencl.roles import Role
from cltrace.text import strict_json
from programs.edits import EDITS, source
from support.running import OCLGRIND, POCL, PROGRAMS, assert_one_line, cli, cli_json
from support.verdicts import verdicts_by_kernel

PROGRAM = PROGRAMS / "edits.py"
# benchmarks/verdicts.py has them all. These are one or two of each kind.
BUGS = (
    "small_field_zeroed one_small_element faint_rate wrong_neighbour table_shifted sentinel_missed unset_array all_nan"
)
ROUNDINGS = "reversed_sum regrouped_difference chaos no_float_input threshold"
NAMES = *BUGS.split(), *ROUNDINGS.split()
EXPECTED = {name: "diverged" if EDITS[name].bug else "match" for name in NAMES}


def replay_edited(trace, names, **options):
    edits = cltrace.Edits(sources={trace.programs[0].id: source(names, edited=True)})
    return cltrace.replay(trace, POCL, edits=edits, **options)


def test_a_replay_tells_bugs_from_rounding_and_keeps_its_evidence(recorded, opened, tmp_path):
    trace = opened(recorded(PROGRAM, *NAMES, device=POCL))
    result = replay_edited(trace, NAMES, past_first=True, output=tmp_path / "replay.cltrace")
    assert verdicts_by_kernel(result) == EXPECTED
    assert not result.counts.nondeterministic
    later = cltrace.diff(trace, opened(tmp_path / "replay.cltrace"), past_first=True)
    assert (later.sentence, later.counts, later.outcomes.tolist()) == (
        result.sentence,
        result.counts,
        result.outcomes.tolist(),
    )


def test_diff_passes_no_bug_and_blames_no_rounding(recorded, opened):
    traces = (opened(recorded(PROGRAM, *flags, *NAMES, device=POCL)) for flags in ((), ("--edited",)))
    for name, verdict in verdicts_by_kernel(cltrace.diff(*traces, past_first=True)).items():
        assert verdict != ("match" if EDITS[name].bug else "diverged"), name


def test_diff_with_a_device_settles_them(recorded, opened):
    traces = (opened(recorded(PROGRAM, *flags, *NAMES, device=POCL)) for flags in ((), ("--edited",)))
    assert verdicts_by_kernel(cltrace.diff(*traces, past_first=True, device=POCL)) == EXPECTED


def test_diff_names_the_change_and_the_command_that_settles_it(recorded):
    paths = [recorded(PROGRAM, *flags, "regrouped_difference", device=POCL) for flags in ((), ("--edited",))]
    done = cli("diff", *paths)
    headline = done.stdout.partition("\n")[0]
    assert (done.returncode, headline.startswith("Changed: "), "Inconclusive: " in headline) == (2, True, True)
    command = shlex.split(headline.partition("To settle it: cltrace ")[2].partition(" DEVICE")[0])
    found = cli_json(*command, POCL)
    assert (found["verdict"], found["largest_excused"]["arg"]) == ("match", "b")
    assert 0 < found["largest_excused"]["difference"] < 1e-4


@pytest.mark.slow
def test_a_third_device_does_not_vouch_for_the_second(recorded, opened, plant):
    """Where the inputs differ, the second trace's own result has to be checked too."""
    trace = opened(recorded(PROGRAM, "regrouped_diffusion", device=OCLGRIND))
    other = opened(recorded(PROGRAM, "--edited", "regrouped_diffusion", device=OCLGRIND))
    last = other.launches[5]
    within = range(last.index + 1)
    assert cltrace.diff(trace, other, device=POCL, within=within).verdict == "match"

    def nudge(data):
        data.view("f4")[100] += 4e-6

    faulty = plant(other, [(last.snapshots(Role.AFTER)[1], nudge)])
    first = cltrace.diff(trace, faulty, device=POCL, within=within).first
    assert (first.call.index, first.offset, first.count) == (last.index, 400, 1)


@pytest.mark.slow
def test_loose_builtins_relaxed_maths_and_filters_raise_no_alarm_between_drivers(recorded, opened):
    trace, other = (opened(recorded(PROGRAMS / "inexact.py", device=each)) for each in (POCL, OCLGRIND))
    for result in cltrace.replay(other, POCL), cltrace.diff(trace, other):
        assert (result.verdict, result.counts.not_compared, result.counts.rounding > 9) == ("match", 0, True)


def test_drift_says_how_it_ends_and_whether_it_leans(recorded, script, opened):
    program = script("""
        source = "kernel void square(global float *x) { x[get_global_id(0)] *= x[get_global_id(0)] * GAIN; }"
        square = cl.Program(ctx, source).build(["-DGAIN=1.0f"]).square
        x = cl.Buffer(ctx, mf.COPY_HOST_PTR, hostbuf=np.linspace(1.00001, 1.00002, 64, dtype=np.float32))
        for _ in range(15):
            square(queue, (64,), None, x)
        queue.finish()
    """)
    trace = opened(recorded(program, device=POCL))
    result = cltrace.replay(trace, POCL, edits=cltrace.Edits(options={trace.programs[0].id: "-DGAIN=1.0000003f"}))
    last = result.last_drift
    assert (result.verdict, last.call, last.lean, last.outcome) == (
        "match",
        trace.launches[-1],
        Lean.HIGHER,
        Outcome.DRIFT,
    )
    assert 1e-3 < last.error < 1e-1
    assert f"at call {last.call.index}, and leans one way: higher in the replay" in report(result)
    assert json.loads(strict_json(result.to_json()))["last_drift"]["lean"] == "higher"


@pytest.mark.parametrize(
    ("text", "encoding", "words"),
    [
        (source(["short_pi"]).replace("b[i] =", "b[j] ="), "utf-8", ["does not build", "'j'"]),
        (source(["short_pi"]).replace("short_pi", "renamed"), "utf-8", ["CL_INVALID_KERNEL_NAME"]),
        (source(["short_pi"]).replace("*b)", "*b, int more)"), "utf-8", ["parameters"]),
        (source(["short_pi"]), "utf-16", ["UTF-8"]),
    ],
    ids=["typo", "renamed", "parameter", "utf-16"],
)
def test_a_slip_in_an_edit_is_no_divergence(recorded, tmp_path, text, encoding, words):
    (tmp_path / "edited.cl").write_text(text, encoding)
    path = recorded(PROGRAM, "short_pi", device=POCL)
    assert_one_line(cli("replay", path, "-d", POCL, "--source", tmp_path / "edited.cl"), *words)


@pytest.mark.parametrize(("size", "words"), [("8,8", "1 dimension"), ("7", "CL_INVALID_WORK_GROUP_SIZE")])
def test_a_group_size_that_cannot_run_is_refused(recorded, size, words):
    path = recorded(PROGRAM, "short_pi", device=POCL)
    assert_one_line(cli("replay", path, "-d", POCL, "--local-size", f"short_pi={size}"), words)
