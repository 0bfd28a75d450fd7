"""Traces that cltrace 1.0.0 wrote of the programs in tests/programs/released. Never write them or the digests again.

`chaos-drift` and `chaos-diverged` are saved replays, with -DREGROUPED and -DWRONG. The others with a hyphen come from
`trim --range 28:41`, `redact` and `redact --data`.
"""

import json

import pytest

import cltrace
from cltrace.opencl.roles import Role
from support.digests import digests
from support.running import POCL
from support.stored import VERSION_1, readers

FOLDER = VERSION_1.with_name("1.0.0")
DIGESTS = json.loads((FOLDER / "digests.json").read_text())


def stored(name):
    return cltrace.open(FOLDER / f"{name}.cltrace")


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.cltrace")))
def test_opens_whole_and_checks(name):
    with stored(name) as trace:
        trace.validate()
        trace.verify()
        assert trace.complete and digests(trace) == DIGESTS[name]
        errors = [each.kind for each in cltrace.check(trace) if each.severity == "error"]
        assert errors == (["crash"] if name == "crash" else [])


@pytest.mark.parametrize(
    ("name", "compared"), [("particles", 16), ("particles-redacted", 16), ("particles-trimmed", 6), ("chaos", 25)]
)
def test_replays_to_a_match(name, compared):
    result = cltrace.replay(stored(name), POCL)
    assert (result.verdict, result.counts.compared, result.counts.not_compared) == ("match", compared, 0)


def test_crash_is_named_and_replays():
    trace = stored("crash")
    assert (trace.ended.signal, trace.ended.in_flight[0].kernel.name) == ("SIGSEGV", "wild")
    result = cltrace.replay(trace, POCL)
    assert (result.verdict, result.first.call) == ("diverged", trace.launches[-1])


def test_trace_without_data_claims_no_match():
    assert cltrace.replay(stored("chaos-without-data"), POCL).verdict == "inconclusive"
    assert cltrace.diff(FOLDER / "chaos.cltrace", FOLDER / "chaos-without-data.cltrace").verdict == "inconclusive"


@pytest.mark.parametrize("other", ["particles", "particles-redacted", "particles-trimmed"])
def test_derived_trace_matches_its_source(other):
    result = cltrace.diff(FOLDER / "particles.cltrace", FOLDER / f"{other}.cltrace", cltrace.Tolerance(exact=True))
    assert result.verdict == "match" and result.counts.compared >= 6


def test_saved_replays_keep_their_reruns():
    diverged, drift = (
        cltrace.diff(FOLDER / "chaos.cltrace", FOLDER / f"chaos-{name}.cltrace") for name in ("diverged", "drift")
    )
    assert (diverged.verdict, diverged.first.call.index, diverged.first.offset) == ("diverged", 11, 20)
    assert drift.verdict != "diverged", drift.sentence
    assert all((each.b.snapshots.role == Role.RERUN).any() for each in (diverged, drift))


def test_structs_views_and_svm_have_their_values():
    trace = stored("particles")
    particles = trace.contents("particles")
    assert (particles["x"][:3].tolist(), particles["hits"][:3].tolist()) == ([1.5, 2.5, 3.5], [0, 15, 30])
    assert trace.contents("row")[:9].tolist() == [7, 6, 5, 4, 3, 2, 1, 0, 15]
    assert trace.contents("grid", dtype="i4")[[0, 2, 17, 67, -1]].tolist() == [-1, 7, -1, 99, 7]
    assert trace.contents("shared")[:5].tolist() == [3, 2, 1, 0, 7]


def test_every_command_reads_it(tmp_path):
    for read in readers(stored("particles"), stored("particles-redacted"), tmp_path).values():
        read()
    with cltrace.open(tmp_path / "redacted") as again:
        assert digests(again)["snapshots"] == DIGESTS["particles"]["snapshots"]
