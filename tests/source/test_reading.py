"""The preprocessor and the parser: types, lines, and sources that can't be read."""

import numpy as np
import pytest

import cltrace
from cltrace.model.source_types import SourceTypes
from cltrace.source import KernelFacts, reading
from cltrace.source.tree import Request, Syntax
from support.running import OCLGRIND

STRUCTS = """
#if BITS == 64
typedef double real;
#else
typedef float real;
#endif
typedef struct __attribute__((packed)) { char a; real b; short c; } tight;
typedef struct { char a; int b __attribute__((aligned(16))); short c; } spaced;
typedef struct { char a; tight b; real c[3]; } __attribute__((aligned(64))) nested;
#pragma pack(push, 2)
typedef struct { char a; long b; char c; } pushed;
#pragma pack(pop)
typedef struct { char a; union { int i; float f; } b; float3 c; } mixed;
"""
NAMES = "tight", "spaced", "nested", "pushed", "mixed"


def unit_of(source, **others):
    return reading.read(Request((("", source), *others.pop("files", ())), **others))


def test_layouts_are_those_of_the_drivers_compiler(recorded, script):
    measures = "".join(
        f"{{ {name} v; *out++ = sizeof v; *out++ = (char *)&v.b - (char *)&v; *out++ = (char *)&v.c - (char *)&v; }}"
        for name in NAMES
    )
    source = f"{STRUCTS} kernel void k(global int *out, {', '.join(f'global {n} *{n}s' for n in (*NAMES, 'real'))}) {{"
    program = script(
        f"k = cl.Program(ctx, {source + measures + '}'!r}).build(['-DBITS=64']).k\n"
        "k(queue, (1,), None, cl.Buffer(ctx, 0, 60), *[None] * 6).wait()"
    )
    trace = cltrace.open(recorded(program, device=OCLGRIND))
    (launch,) = trace.launches
    *structs, real = (each.dtype for each in launch.arguments[1:])
    ours = [(each.itemsize, each.fields["b"][1], each.fields["c"][1]) for each in structs]
    assert np.array_equal(trace.contents(launch.arguments[0].memory).reshape(-1, 3), ours)
    assert real == np.float64 and SourceTypes(STRUCTS, "-DBITS=32").resolve("real").dtype == np.float32


def test_a_devices_pointers_and_extensions_count():
    source = "#ifdef cl_khr_fp64\ntypedef double real;\n#else\ntypedef float real;\n#endif\ntypedef size_t count;"
    small = unit_of(source, extensions=(), pointer_bits=32)
    large = unit_of(source, macros=(("cl_khr_fp64", "1"),))
    assert [(each.types["real"].size, each.types["count"].size) for each in (small, large)] == [(4, 4), (8, 8)]


def test_lines_follow_includes_macros_and_line_directives():
    source = """#include "steps.h"
#define TWICE(x) \\
    one(x); one(x)
kernel void k(global int *a) { /* a comment
    of two lines */ TWICE(a);
#line 100 "template.mako"
    two(a);
#if 0
#line 7
#endif
    three(a);
}"""
    header = "\n".join(f"void {name}(global int *a) {{ atomic_inc(a); }}" for name in ("one", "two", "three"))
    unit = unit_of(source, files=(("/src/steps.h", header),), includes=(("", "steps.h", "/src/steps.h"),))
    places = [unit.place(each.start) for each in KernelFacts("k", unit).calls]
    assert [each[:2] for each in places[:4]] == [(None, 5), (None, 5), ("template.mako", 100), ("template.mako", 104)]
    assert places[2].text == "two(a);"
    assert sorted(each[:2] for each in places[4:]) == [("/src/steps.h", line) for line in (1, 2, 3)]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("#define f 3\n#define e 4\nconstant float x = 1.0f + 1e-5f;", "constant float x = 1.0f + 1e-5f;"),
        ("#define LOW -1\nconstant int x = -LOW;", "constant int x = - -1;"),
        ("#define REAL(x) x ## f\nconstant float x = REAL(0.5);", "constant float x = 0.5f;"),
        ("#ifndef M_PI_F\n#error\n#endif\nconstant float x = M_PI_F;", "constant float x = M_PI_F;"),
        ("\ufeffconstant int\\\r\n x = __LINE__; // é\r\n", "constant int\n x = 2;"),
    ],
)
def test_preprocessing(source, text):
    unit = unit_of(source)
    assert (unit.text, unit.problem) == (text, None)


def test_every_node_lies_in_its_parent_after_its_siblings():
    unit = unit_of(
        "constant sampler_t s = CLK_FILTER_NEAREST; kernel void k(global float4 *v, image2d_t im) {"
        "for (;;) if (__builtin_expect(v->x > 0, 1)) break; else v[0] = read_imagef(im, s, (int2)(0)) * (float4)(2); }"
    )
    nodes = unit.functions["k"].nodes
    for node in nodes:
        edges = [node.start, *(edge for each in node.children for edge in (each.start, each.end)), node.end]
        assert edges == sorted(edges)
    assert [unit.spelled(each) for each in nodes if each.kind is Syntax.CAST] == ["(int2)(0)", "(float4)(2)"]


def test_opencl_c_2_is_read():
    unit = unit_of("kernel void k(global atomic_int *n) { atomic_fetch_add(n, work_group_reduce_add(1)); }")
    assert KernelFacts("k", unit).builtins == {"atomic_fetch_add", "work_group_reduce_add"}


def test_an_error_spoils_only_the_kernels_that_reach_it():
    unit = unit_of("void f(void) {\n vendor_magic(); }\nkernel void a(global int *x) { f(); }\nkernel void b(int y) {}")
    a, b = KernelFacts("a", unit), KernelFacts("b", unit)
    assert a.problem.startswith("line 2: ") and "vendor_magic" in a.problem and b.problem is None
    assert [each.name for each in a.parameters] == ["x"] and a.may_race and a.usage(0).writes


def test_only_the_traces_own_files_are_included(tmp_path):
    header = tmp_path / "here.h"
    header.write_text("typedef int here;")
    for source in f'#include "{header}"', f'#define HASH #\nHASH include "{header}"':
        unit = unit_of(source)
        assert unit.problem and "here" not in unit.types


@pytest.mark.parametrize("source", ["#if", "#ifdef", "#define", "#line x", "#include", "#if 1", "kernel void k( {"])
def test_a_malformed_source_has_a_problem(source):
    assert "crashed" not in unit_of(source).problem


def test_a_slow_source_is_given_up_and_the_next_is_read(monkeypatch, tmp_path):
    doubling = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40))
    with monkeypatch.context() as patch:
        patch.setattr(reading, "TIME_LIMIT", 0.05)
        assert "took over" in unit_of(f"// {tmp_path}\n{doubling}M40").problem
    assert unit_of(f"// {tmp_path}\ntypedef int fine;").problem is None


def test_a_source_that_was_read_once_needs_no_parser(monkeypatch):
    unit_of("typedef int kept;")
    reading.read.cache_clear()
    monkeypatch.setattr(reading, "_parser", None)
    assert unit_of("typedef int kept;").types["kept"].size == 4


def test_an_unread_source_is_said_to_be_so_and_keeps_the_drivers_account(recorded, script, cli):
    source = "#ifndef __clang__\\n#error no\\n#endif\\nkernel void odd(global float *x) { x[0] = 1; }"
    path = recorded(script(f'cl.Program(ctx, "{source}").build().odd(queue, (1,), None, cl.Buffer(ctx, 0, 4)).wait()'))
    for command in "info", "check":
        assert "source of odd could not be read (line 2: #error no)" in " ".join(cli(command, path).stdout.split())
    with cltrace.open(path) as trace:
        assert [(each.name, each.dtype) for each in trace.launches[0].arguments] == [("x", np.float32)]
