import pytest

import cltrace
from support.running import POCL, PROGRAMS, record

PROGRAM = PROGRAMS / "stepping" / "launches.py"
# Each spoils one kernel. The last is right once its argument's text is long, as it is when a probe is in it.
MACROS = (
    "popcount(x) ((x) & 15u)",
    "fmax(a, b) ((a) > (b) ? (a) : (b))",
    "mul_hi(a, b) ((a) * (b))",
    "hadd(a, b) ((a) + (sizeof #a < 12 ? 1000 : (b)) >> 1)",
)


@pytest.fixture(scope="session")
def bad_compiler(quirks):
    """The environment in which PoCL gets four built-ins wrong, and Oclgrind none."""
    macro = "".join(f"\n#undef {each.partition('(')[0]}\n#define {each}" for each in MACROS[1:])
    return {**quirks("bad-compiler"), "CL_QUIRKS_MACRO": MACROS[0] + macro, "PYOPENCL_CTX": POCL}


@pytest.fixture
def miscompiling(bad_compiler, monkeypatch):
    for name, value in bad_compiler.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def launches(bad_compiler, tmp_path_factory):
    """Each kernel's launch, as the bad compiler ran it."""
    path = tmp_path_factory.mktemp("stepping") / "launches.cltrace"
    assert record(path, PROGRAM, env=bad_compiler).returncode == 0
    with cltrace.open(path) as trace:
        yield {each.kernel.name: each for each in trace.launches}
