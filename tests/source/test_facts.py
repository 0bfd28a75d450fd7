"""What a kernel's source says about it."""

import pytest

from cltrace.source import KernelFacts
from cltrace.source.reading import read
from cltrace.source.tree import Request, Syntax
from cltrace.source.uniformity import Uniformity

HELPERS = """
void add(volatile global float *to, float value) {
    union { uint bits; float real; } old, next;
    do { old.real = *to; next.real = old.real + value; }
    while (atomic_cmpxchg((volatile global uint *)to, old.bits, next.bits) != old.bits);
}
int bump(global int *counter) { return atomic_inc(counter); }
float first(global const float *from) { return native_sin(*from); }
void unused(global int *x) { atomic_dec(x); }
"""


def facts(body, before=HELPERS):
    head = "kernel void k(global int *a, global int *b, global float *x, local int *tile, int n)"
    found = KernelFacts("k", read(Request((("", f"{before}{head} {{ int i = get_global_id(0); {body} }}"),))))
    assert found.problem is None
    return found


def test_built_ins_are_followed_through_functions():
    found = facts("x[i] = first(x);")
    assert found.builtins == {"get_global_id", "native_sin"} and not found.uses_atomics and found.has_local_memory


@pytest.mark.parametrize(
    ("body", "uses"),
    [
        ("a[i] = b[i];", "w r -"),
        ("global int *p = n ? a : b; p += i; *p += first(x + 1);", "rw rw r"),
        ("vstore2(vload2(0, a), 0, b); sincos(1.0f, x); int size = sizeof a[0]++;", "r w w"),
        ("struct { global int *p; } held = {a}; held.p[i] = &b[i] - b;", "w - -"),
        ("*(global int *)((size_t)a + 4) = 1;", "w - -"),
    ],
)
def test_usage(body, uses):
    found = [facts(body).usage(slot) for slot in range(3)]
    assert [{0: "-", 1: "r", 2: "w", 3: "rw"}[each.reads + 2 * each.writes] for each in found] == uses.split()


@pytest.mark.parametrize(
    ("body", "slots"),
    [
        ("atomic_inc(&a[b[i]]);", []),
        ("add(x + b[i], 1); a[i] = 1;", []),
        ("bump(a); b[i] = 1;", []),
        ("b[bump(a)] = i;", [1]),
        ("atomic_xchg(a, i);", [0]),
        ("int at = i; while (atomic_cmpxchg(a + at, 0, i)) at++;", [0]),
    ],
)
def test_where_the_order_of_atomics_may_show(body, slots):
    found = facts(body)
    assert found.uses_atomics and [slot for slot in range(3) if found.order_may_show(slot)] == slots


@pytest.mark.parametrize(
    ("body", "may_race"),
    [
        ("if (i < n) a[i + n] += b[n - i];", False),
        ("a[get_global_id(1) * get_global_size(0) + i] = 1;", False),
        ("tile[get_local_id(0)] = 1; a[i] = tile[get_local_id(0)];", False),
        ("a[i] = a[i + 1];", True),
        ("a[i] = get_global_id(1);", True),
        ("a[i * n] = 1;", True),
        ("i /= 2; a[i] = 1;", True),
        ("a -= i; a[i] = 1;", True),
        ("a[get_local_id(0)] = 1;", True),
        ("a[(uchar)i] = 1;", True),
    ],
)
def test_may_race(body, may_race):
    assert facts(body).may_race == may_race


def test_a_launchs_sizes_show_whether_rows_overlap():
    found = facts("a[get_global_id(1) * n + i] = 1;")
    assert [found.ownership.is_own_in(found.parameters[0], (16, 4), {"n": n}) for n in (15, 16)] == [False, True]


def test_the_digest_changes_with_what_the_kernel_reaches_and_with_nothing_else():
    before = "constant float gain = 2; constant float spare = 3; float scaled(float v) { return gain * v; }" + HELPERS
    digest = facts("x[i] = scaled(x[i]);", before).code
    for old, new, is_same in [
        ("= 3", "= 4", True),
        ("_dec", "_inc", True),
        ("* v", "*v // \n", True),
        ("= 2", "= 5", False),
    ]:
        assert (facts("x[i] = scaled(x[i]);", before.replace(old, new)).code == digest) == is_same


def test_a_linear_sampler_counts_only_where_it_is_used():
    source = """constant sampler_t smooth = CLK_FILTER_LINEAR;
    kernel void with(global float4 *x, image2d_t im) { *x = read_imagef(im, smooth, (float2)(0)); }
    kernel void without(global float4 *x, image2d_t im) { *x = read_imagef(im, (int2)(0)); }"""
    assert [KernelFacts(name, read(Request((("", source),)))).linear_filter for name in ("with", "without")] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("body", "is_uniform"),
    [
        ("int v = get_local_size(0); while (v > n) v /= 2; v += a[get_group_id(0)];", True),
        ("int v = 0; if (i) v = 1;", False),
        ("int v = 0; for (; v < n; v++) if (a[v] == i) break;", False),
        ("int v = bump(a);", False),
        ("int v = 0, *p = &v; *p = i;", False),
    ],
)
def test_uniformity(body, is_uniform):
    found = facts(f"{body} if (v) return;")
    condition = [each for each in found.function.nodes if each.kind is Syntax.IF][-1].condition
    assert Uniformity(found).is_uniform(condition) == is_uniform
