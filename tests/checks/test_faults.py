"""Each known fault is found at its line, and is gone with `--fixed`."""

from functools import cache

import pytest

import cltrace
from cltrace.checks import KINDS
from cltrace.checks.against import load_devices
from support.faults import FAULTS, cases, line_in, marked, second_programs
from support.running import OCLGRIND, POCL

# The cases name rusticl, which the suite does not need. Oclgrind has its limit on groups, a quirk rounds as it
# does, and a description of its other limits goes to `check`.
DESCRIBED = {"fp64_missing", "sub_buffer_alignment"}
RUSTICL = {"extensions": "", "double_fp_config": 0, "mem_base_addr_align": 4096}
ALL = [*cases(), *second_programs()]
# Each quirk and target takes a recording and a diagnosis of its own.
each_fault = pytest.mark.parametrize(
    "fault",
    [pytest.param(each, marks=[pytest.mark.slow] if each.quirk or each.target else []) for each in ALL],
    ids=lambda fault: fault.program.stem,
)


def setting(fault):
    return "no-fma" if fault.program.stem == "fma_rounding" else fault.quirk, OCLGRIND if fault.target else POCL


@pytest.fixture(scope="module")
def findings(recorded, devices_file):
    """Those of `diagnose` and of `check` in one program. Programs with the same setting share a recording."""

    @cache
    def examined(quirk, target, fixed):
        programs = [each.program for each in ALL if setting(each) == (quirk, target)]
        trace = cltrace.open(recorded("faults/together.py", *programs, *["--fixed"] * fixed, quirk=quirk))
        assert trace.ended.exit == 0
        described = load_devices(devices_file(RUSTICL)) if target == OCLGRIND else None
        return cltrace.diagnose(trace, target, budget=600).findings, cltrace.check(trace, described)

    def of(fault, fixed):
        return [[each for each in found if line_in(fault.program, each)] for found in examined(*setting(fault), fixed)]

    return of


@each_fault
def test_the_fault_is_among_the_first_three(findings, fault):
    diagnosed, checked = findings(fault, fixed=False)
    first = (checked if fault.program.stem in DESCRIBED else diagnosed)[:3]
    found = next((each for each in first if (each.kind, each.call.site.line) == (fault.kind, fault.line)), None)
    assert found, first
    assert found.arg == fault.arg
    if fault.call:
        assert (found.call.name, found.call.place()["kernel"]) == (fault.call, fault.kernel)


@each_fault
@pytest.mark.slow
def test_fixed_has_neither_the_fault_nor_an_error(findings, fault):
    diagnosed, checked = findings(fault, fixed=True)
    relevant = diagnosed + [each for each in checked if fault.program.stem in DESCRIBED or each.device != "Small GPU"]
    assert [each for each in relevant if each.kind == fault.kind or each.severity == "error"] == []


def test_every_kind_has_a_second_program():
    assert {each.kind for each in second_programs()} >= {each.kind for each in cases()}
    assert {each.kind for each in second_programs()} <= set(KINDS)


@pytest.mark.slow
def test_an_effect_ranks_below_its_cause_and_does_not_blame_the_driver(findings):
    (fault,) = marked(FAULTS / "big_volume.py")
    for cause, effect in findings(fault, fixed=False):
        assert (cause.kind, effect.kind, effect.severity) == ("over-allocation-limit", "transfer-mismatch", "warning")
        assert effect.related == (cause.call.index,)
        assert "vendor" not in effect.fix


def test_repeats_fold_into_one_finding(findings):
    (fault,) = [each for each in ALL if each.program.stem == "host_array_reused"]
    assert [(each.kind, each.count) for each in findings(fault, fixed=False)[1]] == [("host-memory-race", 3)]


@pytest.mark.slow
def test_a_reproducer_from_a_faulty_recording_needs_a_sound_result(findings):
    (fault,) = marked(FAULTS / "svm_backup.py")
    assert "--expect" in findings(fault, fixed=False)[0][0].fix


@pytest.mark.slow
def test_faults_in_forms_that_are_easy_to_miss(recorded):
    program = FAULTS / "corners.py"
    with cltrace.open(recorded(program, quirk="svm-copy-noop,discrete-map")) as trace:
        found = [each for each in cltrace.diagnose(trace, POCL, budget=600).findings if each.severity != "note"]
        places = {(line_in(program, each), each.kind, each.arg): each for each in found}
        expected = {each[1:4] for each in marked(program)}
        assert expected <= places.keys()
        assert {place for place, each in places.items() if each.severity == "error"} <= expected
        (unfenced,) = [each for each in found if each.call.kernel and each.call.kernel.name == "swap"]
        assert (unfenced.severity, unfenced.fix) == ("warning", "Add CLK_GLOBAL_MEM_FENCE to the barrier's flags.")


@pytest.mark.slow
def test_sound_habits_are_cleared(recorded):
    with cltrace.open(recorded("faults/sound_habits.py")) as trace:
        assert trace.ended.exit == 0
        assert [each for each in cltrace.check(trace) if each.severity == "error"] == []
        assert cltrace.diagnose(trace, POCL, budget=600).findings == []
