"""Kernels beside an edited form of each. An edit is a bug, or only another way to round; the labels are a model's.

    python edits.py [--edited] NAME ...

Each runs as a kernel of that name, on buffers of its own. `source(names, edited=True)` is for `replay --source`.
"""
import sys
from typing import NamedTuple

import numpy as np

N = 2048
x = np.linspace(0, 1, N)
noise = np.random.default_rng(0).random(N)
smooth = 300 + 5 * np.sin(40 * x)
NEIGHBOURS = "T l = a[max(i - 1, 0)], c = a[i], r = a[min(i + 1, n - 1)]; "


class Edit(NamedTuple):
    bug: bool
    start: np.ndarray
    steps: int
    before: str
    after: str
    type: str = "float"


def bug(*args):
    return Edit(True, *args)


def rounding(*args):
    return Edit(False, *args)


WINDOW = "T s%s; for (int k = 0; k < 64; k++) s[(k + i) %% 64] += a[(i + k) %% n]; b[i] = 0; for (int k = 0; k < 64; k++) b[i] += s[(k * 5 + i) %% 64] / 64;"
SUM = "T s = 0; for (int k = %s) s += a[(i + k) %% n]; b[i] = s;"
EDITS = {
    # A small field beside a large one
    "small_field_zeroed": bug(np.where(x < 0.5, 1e5 * (1 + noise), 1e-3 * (1 + noise)), 1, "b[i] = 0.5f * a[i];", "b[i] = i < n / 2 ? 0.5f * a[i] : 0;"),
    "small_field_interleaved": bug(np.where(np.arange(N) % 4 == 3, 1e-6, 1e3) * (noise - 0.5), 1, "b[i] = 0.3f * a[i];", "b[i] = (i % 4 == 3 ? -0.3f : 0.3f) * a[i];"),
    "one_small_element": bug(np.where(np.arange(N) == 77, 1e-7, 1) * (1 + noise), 1, "b[i] = 0.7f * a[i];", "b[i] = (i == 77 ? 0.71f : 0.7f) * a[i];"),
    "lost_tails": bug(12 * x - 6, 1, "b[i] = exp(-a[i] * a[i]);", "b[i] = fabs(a[i]) < 4.5f ? exp(-a[i] * a[i]) : 0;"),
    "epsilon_added": bug(10.0 ** (-9 * noise), 1, "b[i] = sqrt(a[i]);", "b[i] = sqrt(a[i] + 1e-10f);"),
    # A slow bias
    "wrong_rate": bug(1 + noise, 60, "b[i] = 0.9999f * a[i];", "b[i] = 0.99985f * a[i];"),
    "faint_rate": bug(1 + noise, 60, "b[i] = 0.9999f * a[i];", "b[i] = 0.99989f * a[i];"),
    "short_pi": bug(1 + noise, 1, "b[i] = M_PI_F * a[i] * a[i];", "b[i] = 3.1415f * a[i] * a[i];"),
    "leak": bug(smooth, 40, NEIGHBOURS + "b[i] = c + 0.2f * (l + r - 2 * c);", NEIGHBOURS + "b[i] = c + 0.2f * (l + r - 2.0001f * c);"),
    "time_step": bug(1 + noise, 40, "b[i] = a[i] + 1e-3f * a[i] * (3 - a[i]);", "b[i] = a[i] + 1.05e-3f * a[i] * (3 - a[i]);"),
    "single_constant": bug(1 + noise, 1, "b[i] = 0.1 * a[i];", "b[i] = 0.1f * a[i];", "double"),
    # A shifted index
    "wrong_neighbour": bug(smooth, 1, NEIGHBOURS + "b[i] = 0.5f * (l + r);", NEIGHBOURS + "b[i] = 0.5f * (l + c);"),
    "shifted_copy": bug(1000 + 40 * x, 1, "b[i] = 0.9f * a[i];", "b[i] = 0.9f * a[min(i + 1, n - 1)];"),
    "wrong_edge": bug(smooth, 1, NEIGHBOURS + "b[i] = (l + c + r) / 3;", NEIGHBOURS + "b[i] = ((i ? l : r) + c + r) / 3;"),
    "term_dropped": bug(noise, 1, SUM % "0; k < 999; k++", SUM % "0; k < 998; k++"),
    "table_shifted": bug(np.floor(noise * 100), 1, "b[i] = 0.3f * a[(int)a[i]];", "b[i] = 0.3f * a[max((int)a[i] - 1, 0)];"),
    "sentinel_missed": bug(np.where(noise < 0.1, -999.9, noise), 1, "b[i] = a[i] == -999.9f ? 0 : 0.3f * a[i];", "b[i] = 0.3f * a[i];"),
    "wrong_at_ties": bug(np.repeat(noise[::2], 2), 1, "b[i] = a[i] == a[i ^ 1] ? 0.3f * a[i] : 0;", "b[i] = a[i] == a[i ^ 1] ? 0.3001f * a[i] : 0;"),
    # Garbage
    "unset_array": bug(1 + noise, 3, WINDOW % "[64] = {0}", WINDOW % "[64]"),
    "all_nan": bug(1 + noise, 2, "b[i] = sqrt(a[i]);", "b[i] = sqrt(-a[i]);"),
    "race_added": bug(1 + noise, 1, "b[i] = 0.3f * a[i];", "b[i] = 0; b[i / 2] += 0.3f * a[i];"),
    # Other rounding
    "reversed_sum": rounding(noise - 0.5, 1, SUM % "0; k < 999; k++", SUM % "998; k >= 0; k--"),
    "reversed_long_sum": rounding(noise, 1, SUM % "0; k < 20000; k++", SUM % "19999; k >= 0; k--"),
    "compensated_sum": rounding(noise, 1, SUM % "0; k < 999; k++", "T s = 0, e = 0; for (int k = 0; k < 999; k++) { T y = a[(i + k) % n] - e, t = s + y; e = (t - s) - y; s = t; } b[i] = s;"),
    "regrouped_difference": rounding(smooth, 1, NEIGHBOURS + "b[i] = (l + r) - 2 * c;", NEIGHBOURS + "b[i] = (l - c) + (r - c);"),
    "regrouped_diffusion": rounding(noise - 0.5, 40, NEIGHBOURS + "b[i] = c + 0.2f * (l + r - 2 * c);", NEIGHBOURS + "b[i] = 0.6f * c + 0.2f * (l + r);"),
    "flat_field": rounding(np.where(x < 0.5, 301, smooth), 1, NEIGHBOURS + "b[i] = (l + r) - 2 * c;", NEIGHBOURS + "b[i] = 3 * ((l + r + c) * (1 / 3.0f) - c) * 1.0f;"),
    "regrouped_doubles": rounding(smooth, 1, NEIGHBOURS + "b[i] = (l + r) - 2 * c;", NEIGHBOURS + "b[i] = (l - c) + (r - c);", "double"),
    "chaos": rounding(0.1 + 0.8 * noise, 80, "b[i] = 3.9f * a[i] * (1 - a[i]);", "b[i] = 3.9f * (a[i] * (1 - a[i]));"),
    "reciprocal": rounding(1 + noise, 30, "b[i] = a[i] / 1.007f;", "b[i] = a[i] * (1 / 1.007f);"),
    "horner": rounding(4 * x, 1, "T v = a[i]; b[i] = v * v * v - 6.1f * v * v + 11.3f * v - 6.2f;", "T v = a[i]; b[i] = ((v - 6.1f) * v + 11.3f) * v - 6.2f;"),
    "other_base": rounding(40 * x - 20, 1, "b[i] = exp(a[i]);", "b[i] = exp2(a[i] * M_LOG2E_F);"),
    "squares_factored": rounding(1 + x, 1, NEIGHBOURS + "b[i] = r * r - l * l;", NEIGHBOURS + "b[i] = (r - l) * (r + l);"),
    "no_float_input": rounding(0 * x, 1, "b[i] = sin(i * 0.37f + 0.1f);", "b[i] = sin((i + 0.1f / 0.37f) * 0.37f);"),
    "whole_numbers": rounding(np.floor(noise * 256), 1, NEIGHBOURS + "b[i] = l / 255 - c / 255 + r / 255;", NEIGHBOURS + "b[i] = (l - c + r) / 255;"),
    "threshold": rounding(np.arange(N) * 0.3, 1, "b[i] = floor(a[i] / 0.3f);", "b[i] = floor(a[i] * (1 / 0.3f));"),
    "loose_builtins": rounding(6 * x, 1, "b[i] = sin(a[i]) * exp(-a[i]);", "b[i] = native_sin(a[i]) * native_exp(-a[i]);"),
}


def source(names, edited=False):
    return "".join(
        f"__kernel void {name}(__global const {edit.type} *a, __global {edit.type} *b) {{\n"
        f"    typedef {edit.type} T;\n"
        "    int i = get_global_id(0), n = get_global_size(0);\n"
        f"    {edit.after if edited else edit.before}\n"
        "}\n"
        for name, edit in zip(names, map(EDITS.get, names), strict=True)
    )


def run(names, edited):
    import pyopencl as cl

    ctx = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(ctx)
    program = cl.Program(ctx, source(names, edited)).build()
    for name in names:
        edit, advance = EDITS[name], getattr(program, name)
        values = edit.start.astype({"float": np.float32, "double": np.float64}[edit.type])
        a, b = (cl.Buffer(ctx, cl.mem_flags.COPY_HOST_PTR, hostbuf=values) for _ in range(2))
        for _ in range(edit.steps):
            advance(queue, (N,), None, a, b)
            a, b = b, a
        cl.enqueue_copy(queue, values, a)


if __name__ == "__main__":
    run([each for each in sys.argv[1:] if each != "--edited"], "--edited" in sys.argv)
