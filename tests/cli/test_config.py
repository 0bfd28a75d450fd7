"""`--fail-on` and `[tool.cltrace]`, on the four commands that take them."""

import json

import pytest

from support.running import assert_one_line

SCALE = """
    import sys
    source = "kernel void scale(global float *x, float by, long unused) { x[get_global_id(0)] *= by; }"
    scale = cl.Program(ctx, source).build().scale
    values = cl.Buffer(ctx, mf.COPY_HOST_PTR, hostbuf=np.arange(1, 65, dtype=np.float32))
    for _ in range(2):
        scale(queue, (64,), None, values, np.float32(sys.argv[1]), np.int64(0))
    cl.enqueue_copy(queue, np.empty(64, np.float32), values)
"""
UNSET = """
    copy = cl.Program(ctx, "kernel void copy(global int *to, global const int *from) { to[0] = from[0]; }").build().copy
    to, never_written = (cl.Buffer(ctx, mf.READ_WRITE, 4) for _ in range(2))
    copy(queue, (1,), None, to, never_written)
    queue.finish()
"""


@pytest.fixture
def configure(tmp_path, monkeypatch):
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    return (tmp_path / "pyproject.toml").write_text


@pytest.mark.parametrize("command", ["check", "diagnose --budget 0", "replay", "diff TRACE"])
def test_each_command_fails_on_what_was_left_out(command, recorded, script, cli):
    trace = recorded(script(SCALE), "2", flags=("--launches", "1:2"))
    words = [trace if word == "TRACE" else word for word in command.split()]
    assert json.loads(cli(*words, trace, "--fail-on", "drift,warning", "--json").stdout)["failed_on"] == []
    done = cli(*words, trace, "--fail-on", "not-compared")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "Failed on not-compared, as --fail-on asks.")


def test_a_warning_fails_only_if_asked_and_not_accepted(recorded, script, configure, cli):
    trace = recorded(script(UNSET))
    strict = '[tool.cltrace]\nfail-on = ["warning"]\n'
    configure(strict)
    assert (cli("check", trace).returncode, cli("check", trace, "--no-config").returncode) == (1, 0)
    accept = '[[tool.cltrace.accept]]\nkind = "uninitialised-read"\nkernel = "{}"\nreason = "padding"\n'
    configure(strict + accept.format("co*"))
    done = cli("check", trace)
    assert done.returncode == 0 and "Accepted: padding" in done.stdout
    configure(strict + accept.format("other"))
    assert cli("check", trace).returncode == 1


def test_a_diagnosis_accepts_findings(recorded, configure, cli):
    configure('[[tool.cltrace.accept]]\nkind = "argument-type"\nfile = "faults/float_*.py"')
    found = json.loads(cli("diagnose", recorded("faults/float_count.py"), "--budget", "0", "--json").stdout)
    assert [(each["kind"], each["accepted"]) for each in found["findings"]] == [("argument-type", "")]


def test_a_tolerance_holds_for_its_argument_alone(recorded, script, configure, cli):
    a, b = recorded(script(SCALE), "2"), recorded(script(SCALE), "2.02")
    rule = '[[tool.cltrace.tolerance]]\nkernel = "scale"\narg = "{}"\nrtol = 0.05\n'
    configure(rule.format("x"))
    done = cli("diff", a, b)
    assert done.returncode == 0 and "Tolerance for kernel scale, argument x: rtol 0.05" in done.stdout
    assert cli("diff", a, b, "--exact").returncode == 1
    configure(rule.format("y"))
    assert cli("diff", a, b).returncode != 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[tool.cltrace]\nfail-on = "all"', "fail-on takes warning, drift"),
        ('[[tool.cltrace.accept]]\nkind = "race"', "accept[1].kind can't be 'race'"),
        ('[[tool.cltrace.tolerance]]\nrtol = "1e-3"', "rtol takes a finite number"),
        ("[tool.cltrace", "is not valid TOML"),
    ],
)
def test_a_slip_in_the_file_is_refused(text, words, configure, cli):
    configure(text)
    assert_one_line(cli("check", "any.cltrace"), "pyproject.toml", words)
