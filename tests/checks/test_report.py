"""What a report says of the parts that it did not check, and of findings that a project accepts."""

import json

import pytest

import cltrace
from cltrace.checks import Accepted, KernelLine, Kind, accept
from cltrace.checks.check_report import CheckReport
from cltrace.derive import redact, trim
from support.running import cli

MAKES_NAN = """
    source = "kernel void root(global float *x) { x[get_global_id(0)] = sqrt(x[get_global_id(0)] - 2); }"
    x = cl.Buffer(ctx, mf.COPY_HOST_PTR, hostbuf=np.random.default_rng(0).random(3 << 16, np.float32))
    cl.Program(ctx, source).build().root(queue, (3 << 16,), None, x).wait()
"""
FILLS_THE_CAP = """
    noise = cl.Buffer(ctx, mf.COPY_HOST_PTR, hostbuf=np.random.default_rng(1).bytes(2 << 20))
"""


@pytest.mark.parametrize(
    ("flags", "status", "reason"),
    [
        (("--snapshots", "none"), 0, "no-data"),
        (("--kernel", "other"), 0, "no-data"),
        (("--launches", "5:6"), 0, "no-data"),
        (("--max-size", "1MiB"), 2, "size-cap"),
    ],
)
def test_the_headline_says_that_data_was_left_out(script, recorded, flags, status, reason):
    path = recorded(script(FILLS_THE_CAP + MAKES_NAN), flags=flags)
    done = cli("check", path)
    assert done.returncode == status
    assert done.stdout.startswith("Incomplete: nothing found in what was checked, but the trace holds no data for ")
    with cltrace.open(path) as trace:
        report = CheckReport(trace, cltrace.check(trace)).to_json()
    assert (report["complete"], [each["reason"] for each in report["left_out"]]) == (False, [reason])


def test_a_trimmed_or_redacted_trace_is_not_the_whole_run(script, recorded, tmp_path):
    with cltrace.open(recorded(script(MAKES_NAN))) as trace:
        assert CheckReport(trace, cltrace.check(trace)).headline == "1 warning"
        launch = trace.launches[0].index
        trim(trace, range(launch, launch + 1), tmp_path / "trimmed")
        redact(trace, tmp_path / "redacted", data=True)
    for name, start in ("trimmed", "Incomplete: 1 warning in"), ("redacted", "Incomplete: nothing found in"):
        with cltrace.open(tmp_path / name) as trace:
            assert CheckReport(trace, cltrace.check(trace)).headline.startswith(start)


@pytest.mark.parametrize(
    ("rule", "accepted"),
    [
        (Accepted("argument-type", reason="known"), True),
        (Accepted("argument-type", "sc*", "factor", "cases/scalar_*.py", "known"), True),
        (Accepted("argument-type", file="type.py"), False),
        (Accepted("argument-type", kernel="other"), False),
        (Accepted("argument-type", arg="values"), False),
        (Accepted("data-race"), False),
    ],
)
def test_an_accepted_finding_is_listed_and_does_not_fail(recorded, rule, accepted):
    with cltrace.open(recorded("cases/scalar_type.py")) as trace:
        report = CheckReport(trace, accept(cltrace.check(trace), [rule]))
        expected = (0, "1 accepted finding", "known") if accepted else (1, "1 error", None)
        assert (report.exit_status, report.headline, report.to_json()["findings"][0]["accepted"]) == expected
        assert ("accepted error: argument-type" in str(report)) == accepted


def test_kinds_and_lines_keep_their_released_forms():
    kind = Kind.DATA_RACE
    assert (f"{kind}", f"{kind:>10}", json.dumps(kind), {"data-race": 1}[kind]) == (
        kind,
        " data-race",
        '"data-race"',
        1,
    )
    program, line, text = KernelLine(6, 15, "x = 1;", "a.h")
    assert (program, line, text) == (6, 15, "x = 1;")


def test_one_group_may_work_in_place_across_a_barrier(script, recorded):
    program = script("""
        source = '''kernel void reverse(global const int *in, global int *out) {
            int i = get_global_id(0), held = in[15 - i];
            barrier(CLK_GLOBAL_MEM_FENCE);
            out[i] = held;
        }'''
        reverse = cl.Program(ctx, source).build().reverse
        x = cl.Buffer(ctx, mf.COPY_HOST_PTR, hostbuf=np.arange(16, dtype=np.int32))
        reverse(queue, (16,), (16,), x, x)
        reverse(queue, (16,), (8,), x, x).wait()
    """)
    with cltrace.open(recorded(program)) as trace:
        assert [(each.kind, each.call) for each in cltrace.check(trace)] == [("aliased-arguments", trace.launches[1])]
