"""Included files, compile and link, pyopencl's cache, and sources with odd text."""

import tempfile
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.characterize

from common import ADD, ctx, expect, queue, ramp, upload


def check(name, program, wanted):
    values = upload(ramp(8))
    cl.Kernel(program, "set")(queue, (8,), None, values)
    expect(name, values, np.full(8, wanted, np.int32))


SET = "__kernel void set(__global int *to) { to[get_global_id(0)] = %s; }"
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "deep").mkdir()
    Path(folder, "deep", "inner.h").write_text("#define INNER 40\n")
    Path(folder, "outer.h").write_bytes('// größer\r\n#include "deep/inner.h"\r\n#define OUTER (INNER + BY)\r\n'.encode())
    source = '// ∑ über\r\n#include "outer.h"\r\n' + SET % "OUTER"
    check("included", cl.Program(ctx, source).build(["-I", folder, "-DBY=2"]), 42)

    pyopencl.characterize.has_src_build_cache = lambda device: False
    for name in "cache_miss", "cache_hit":
        check(name, cl.Program(ctx, SET % "17").build(cache_dir=folder), 17)

header = cl.Program(ctx, "int seven(void);")
library = cl.Program(ctx, "int seven(void) { return 7; }").compile()
user = cl.Program(ctx, '#include "seven.h"\n' + SET % "seven()" + ADD).compile(headers=[("seven.h", header)])
check("linked", cl.link_program(ctx, [user, library]), 7)
queue.finish()
