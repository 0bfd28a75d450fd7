"""`diff` of two separate recordings."""

import pytest

import cltrace
from cltrace.compare import Outcome
from cltrace.compare.report import report
from support.running import OCLGRIND, PROGRAMS, assert_one_line, cli, cli_json


@pytest.fixture
def diff(opened):
    return lambda a, b, **options: cltrace.diff(opened(a), opened(b), **options)


def kinds(result):
    return {each.kind: each for each in result.changes}


def test_two_drivers_match_and_their_properties_are_listed(pipeline, diff):
    result = diff(pipeline(), pipeline(device=OCLGRIND))
    assert (result.verdict, result.counts.not_compared) == ("match", 0)
    assert set(kinds(result)) == {"device", "program", "options"}  # pyopencl defines a macro for Oclgrind
    assert "driver_version: " in kinds(result)["device"].detail


def test_added_calls_shift_indices_and_ids_and_change_nothing(pipeline, diff):
    result = diff(pipeline(), pipeline("extra"))
    assert (result.verdict, result.counts.not_compared) == ("match", 1)
    assert [result.partner(each) for each in result.a.launches] == result.b.launches
    ours, theirs = (each.launches[0].arguments[0].memory for each in (result.a, result.b))
    assert (result.counterpart(ours), ours.id != theirs.id) == (theirs, True)
    assert set(kinds(result)) - {"device"} == {"added", "options", "program"}
    assert "clEnqueueFillBuffer" in kinds(result)["added"].message
    assert "-DUNUSED" in kinds(result)["options"].message
    assert "removed" in kinds(diff(pipeline("extra"), pipeline()))


def test_a_changed_argument_is_blamed_once(pipeline, diff):
    result = diff(pipeline("extra"), pipeline("weight"), past_first=True)
    assert [each.call for each in result.divergences] == [result.a.launches[1]]
    assert "weight is 0.7 in A, 0.5 in B" in result.first.notes[0]
    assert [result.outcome(each) for each in result.a.launches[2:]] == [Outcome.NOT_COMPARED, Outcome.IDENTICAL]


def test_a_changed_source_is_shown(pipeline, diff):
    result = diff(pipeline(), pipeline("source"))
    assert (result.first.call.kernel.name, result.first.message) == ("number", "all 2,048 elements are 1 more in B")
    assert "+__kernel void number(__global int *ids) { ids[get_global_id(0)] = 3 * get_global_id(0) + 2; }" in report(
        result
    )


def test_other_host_data_is_blamed_on_the_host(pipeline, diff):
    first = diff(pipeline(), pipeline("seed")).first
    assert (first.call.name, "the cause is on the host" in first.notes[0]) == ("clEnqueueWriteBuffer", True)


def test_another_fill_pattern_is_a_divergence(pipeline, diff):
    first = diff(pipeline(), pipeline("fill")).first
    assert (first.call.name, first.count) == ("clEnqueueFillBuffer", 2048)


def test_the_work_of_an_added_launch_shows_where_it_is_read(pipeline, diff):
    result = diff(pipeline(), pipeline("twice"))
    assert result.first.call.name == "clEnqueueReadBuffer"
    assert f"In B, its source is as it stood at call {result.b.launches[-1].index}, kernel blur." in result.first.notes


def test_leftovers_that_nothing_reads_are_no_divergence(pipeline, diff):
    result = diff(pipeline(), pipeline(quirk="dirty-alloc"), tolerance=cltrace.Tolerance(exact=True))
    assert result.verdict == "match"


@pytest.mark.parametrize(
    ("case", "quirk", "name", "words"),
    [
        ("oversized_buffer", "short-alloc", "clEnqueueReadBuffer", "the last 50 elements are zero in B"),
        (
            "work_group_size",
            "small-groups",
            "clEnqueueNDRangeKernel",
            "groups of 128 work-items; this kernel allows 1 ",
        ),
        ("svm_copy", "svm-copy-noop", "clEnqueueSVMMemcpy", "zero and unchanged from before the copy in B"),
        ("late_arguments", "late-args", "clEnqueueNDRangeKernel", "the same 15 values landed 15 elements later in B"),
        ("map_invalidate", "discrete-map", "clEnqueueMapBuffer", "are zero in B"),
    ],
)
def test_a_quirk_shows_in_either_order(recorded, diff, case, quirk, name, words):
    program = PROGRAMS / "cases" / f"{case}.py"
    sound, quirky = recorded(program), recorded(program, quirk=quirk)
    result = diff(sound, quirky)
    assert result.first.call.name == diff(quirky, sound).first.call.name == name
    assert words in " ".join(report(result).split())


def test_the_command(pipeline, tmp_path):
    found = cli_json("diff", pipeline(), pipeline("source"), "--all")
    assert {"verdict", "device", "compared", "rounding", "drift", "nondeterministic", "not_compared"} <= set(found)
    assert found["divergences"] == [found["first"]]
    assert {each["outcome"] for each in found["commands"]} == {"identical", "wrong"}
    assert cli("diff", pipeline(), pipeline("source")).returncode == 1
    assert_one_line(cli("diff", pipeline(), tmp_path / "missing.cltrace"), "missing.cltrace")
