"""What Oclgrind finds by itself, with the other experiments left out."""

import pytest

import cltrace
from cltrace.checks import Finding, KernelLine, Kind
from cltrace.checks.merging import merged
from cltrace_replay import diagnose
from support.running import POCL

HEADER = "\n\nvoid put(global int *to, int at) {\n    to[at] = 1;\n}\n"
SOURCE = """#include "put.h"
kernel void in_header(global int *x) { put(x, get_global_id(0) + 1); }
kernel void askew(global const int *table, global int *x) {
    int4 head = *(global const int4 *)(table + 1);
    x[get_global_id(0)] = head.x + head.w;
}
kernel void hasty(global const int *table, global int *x) {
    local int tile[16];
    async_work_group_copy(tile, table, 16, 0);
    x[get_global_id(0)] = 0;
}
kernel void sealed(global int *table, global int *x) {
    int i = get_global_id(0);
    for (int k = 0; k < 100; k++) ((volatile global int *)table)[i] = k;
    x[i + 1] = 0;
}
kernel void overrun(global int *x) {
    int few[4];
    for (int k = 0; k < x[0] + 4; k++) few[k] = k;
    if (few[x[0]] < 0) x[1] = 0;
}
kernel void flat(global int *x) {
    local int tile[4][4];
    local int *all = &tile[0][0];
    all[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = all[15 - get_local_id(0)];
}
#line 70 "shift.mako"
kernel void generated(global int *x, global const int *table) {
    int i = get_global_id(0);
    int left = table[i] + x[max(i - 1, 0)];
    x[i] = left;
    x[15 - i] += left;
}
"""


@pytest.fixture(scope="module")
def findings(script, recorded, tmp_path_factory):
    folder = tmp_path_factory.mktemp("include")
    (folder / "put.h").write_text(HEADER)
    program = script(f"""
        program = cl.Program(ctx, {SOURCE!r}).build(["-I", {str(folder)!r}])
        def ones(flags=0):
            return cl.Buffer(ctx, flags | mf.COPY_HOST_PTR, hostbuf=np.ones(16, np.int32))
        for kernel in program.all_kernels():
            first = ones(mf.READ_ONLY if kernel.function_name == "sealed" else 0)
            kernel(queue, (16,), (16,), *[first, ones()][: kernel.num_args]).wait()
    """)
    with pytest.MonkeyPatch.context() as patch, cltrace.open(recorded(program, device="oclgrind")) as trace:
        patch.setattr(diagnose, "EXPERIMENTS", {"Oclgrind": diagnose.simulate.simulate})
        found = cltrace.diagnose(trace, "oclgrind", budget=600).findings
        yield lambda kernel: [each for each in found if each.call.kernel.name == kernel]


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("askew", [("misaligned-access", "table", 4)]),
        ("hasty", [("unawaited-copy", "tile", 9)]),
        ("sealed", [("access-flags", "table", 14), ("out-of-bounds", "x", 15)]),  # after 1,600 reports of the first
        ("overrun", [("out-of-bounds", None, 19)]),
        ("flat", []),
    ],
)
def test_each_kind_of_report_is_one_finding(findings, kernel, expected):
    assert [(each.kind, each.arg, each.kernel_line.line) for each in findings(kernel)] == expected


def test_a_line_in_an_included_file(findings):
    (stray,) = findings("in_header")
    line = stray.kernel_line
    assert (stray.arg, stray.work_item, line.line, line.text) == ("x", (15, 0, 0), 4, "to[at] = 1;")
    assert line.file.endswith("put.h")


def test_one_race_is_reported_once_and_as_line_directives_count(findings):
    (race,) = findings("generated")
    lines = {(each.file, each.line, each.text) for each in (race.kernel_line, *race.other_lines)}
    assert (race.kind, race.arg) == ("data-race", "x")
    assert lines == {("shift.mako", 72, "int left = table[i] + x[max(i - 1, 0)];"), ("shift.mako", 73, "x[i] = left;")}


def test_reports_of_one_fault_merge_into_the_most_detailed(recorded):
    with cltrace.open(recorded("cases/scalar_type.py", device=POCL)) as trace:

        def found(kind, severity, arg, line=None, **details):
            where = line and KernelLine(1, line, "")
            return Finding(trace.launches[0], kind, severity, "", "", arg, kernel_line=where, **details)

        (both,) = merged(found(Kind.OPTIMISATION_DEPENDENT, "error", "a", device=each) for each in ("CPU", "GPU"))
        assert (both.device, both.message.strip()) == (None, "It shows on GPU too.")
        findings = merged(
            [
                found(Kind.OUT_OF_BOUNDS, "error", "a"),
                found(Kind.OUT_OF_BOUNDS, "error", "a", 9),
                found(Kind.OUT_OF_BOUNDS, "warning", "a", 4, values={"i": "7"}),
                found(Kind.OUT_OF_BOUNDS, "error", "b", 4),
                found(Kind.INTEGER_OVERFLOW, "error", None, 4),
                found(Kind.INTEGER_OVERFLOW, "error", None, 5),
                found(Kind.FIRST_NAN, "warning", "out"),
                found(Kind.FIRST_NAN, "warning", None, 6),
            ]
        )
        assert sorted((each.kind, each.severity, each.arg or "", each.kernel_line.line) for each in findings) == [
            ("first-nan", "warning", "out", 6),
            ("integer-overflow", "error", "", 4),
            ("integer-overflow", "error", "", 5),
            ("out-of-bounds", "error", "a", 4),
            ("out-of-bounds", "error", "b", 4),
        ]
