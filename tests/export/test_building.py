"""Builds made portable, on the real compilers."""

import os

import numpy as np
import pyopencl as cl
import pytest

from cltrace.model.building import portable
from cltrace.model.objects import Objects
from cltrace.opencl.build_options import split_options
from cltrace.opencl.includes import gather
from support.running import OCLGRIND, POCL

KERNEL = b"\n__kernel void answer(__global int *out) { *out = VALUE; }\n"
CANARY = "canary_was_read"


@pytest.fixture(scope="module", params=[POCL, OCLGRIND])
def queue(request):
    return cl.CommandQueue(
        cl.Context(next(p for p in cl.get_platforms() if request.param in p.name.lower()).get_devices())
    )


def recorded_build(source, options="", cwd=None, headers=None):
    includes, resolved = gather(source, options, str(cwd)) if cwd else ((), ())
    headers = headers or {}
    facts = {"program": 1, "options": options, "includes": tuple(includes), "resolved": tuple(resolved)}
    facts.update(header_include_names=tuple(headers), input_headers=tuple(range(3, 3 + len(headers))))
    programs = zip((1, *facts["input_headers"]), (source, *headers.values()), strict=True)
    records = [(identity, "program", {"context": 9, "source": text}) for identity, text in programs]
    return Objects([*records, (2, "build", facts)])[2]


def answer(queue, made, folder):
    """What the kernel stores, or the log of a build that failed."""
    folder.mkdir()
    made.unpack(folder)
    program = cl._cl._Program(queue.context, made.source)
    try:
        program._build(" ".join([*made.options, f"-I{folder}"]).encode())
    except cl.Error:
        return program.get_build_info(queue.device, cl.program_build_info.LOG)
    buffer, out = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, 4), np.zeros(1, np.int32)
    cl.Kernel(program, "answer")(queue, (1,), None, buffer)
    cl.enqueue_copy(queue, out, buffer)
    return out[0]


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)


def test_includes_travel_with_the_build(queue, tmp_path):
    home = tmp_path / "home"
    files = {
        "my héaders/a.h": b'#pragma once\r\n#include "sub/b.h"\r\n#include_next <a.h>\r\n// caf\xe9\r\n',
        "my héaders/sub/b.h": b'#include "../a.h"\n#define B 1\n#define LATER "later.h"\n',
        "second/a.h": b"#define NEXT 2\n",
        "later.h": b"#define C 4\n",
        "option.h": b"#define D 8\n",
        "default.h": b"#define D 0\n",
        "single.h": b"#define E 0\n",
        "double.h": b"#define E 16\n",
        "quoted.h": b"#define F 32\n",
    }
    write_files(home, files)
    source = b"""#include <a.h>
#include LATER
#ifndef OPTION
#define OPTION "default.h"
#endif
#include OPTION
#if 0
#define PRECISION "single.h"
#include "absent.h"
#else
#define PRECISION "double.h"
#endif
# /* which? */ inc\\
lude PRECISION
#define QUOTE_(name) #name
#define QUOTE(name) QUOTE_(name)
#include QUOTE(BARE)
#if __has_include("later.h") && !__has_include(<absent.h>)
enum { LINE = __LINE__ };
#endif
#define VALUE B + NEXT + C + D + E + F + 100 * LINE"""
    build = recorded_build(source + KERNEL, r'-I "my héaders" -Isecond -DOPTION=\"option.h\" -D BARE=quoted.h', home)
    assert dict(build.facts["includes"]) == {str(home / name): text for name, text in files.items()}
    home.rename(tmp_path / "gone")
    made = portable(build)
    assert answer(queue, made, tmp_path / "out") == 1963
    assert any(text.endswith(b'.h"\r\n// caf\xe9\r\n') for text in made.files.values())


def test_a_changed_header_is_read_again(tmp_path):
    for version, text in enumerate((b"one", b"two")):
        (tmp_path / "a.h").write_bytes(text)
        os.utime(tmp_path / "a.h", (version, version))
        path = str(tmp_path / "a.h")
        assert gather(b'#include "a.h"', "", str(tmp_path)) == ([(path, text)], [("", "a.h", path)])


def test_headers_of_a_compilation_and_replaced_sources(queue, tmp_path):
    headers = {"lib/a.h": b'#include "b.h"', "lib/b.h": b"#define VALUE 5", "../../c.h": b""}
    made = portable(recorded_build(b"junk", headers=headers), '#include "lib/a.h"' + KERNEL.decode())
    assert answer(queue, made, tmp_path / "out") == 5
    assert len(list((tmp_path / "out").iterdir())) == 3


def test_defines_keep_their_meaning_and_other_options_are_filtered(queue, tmp_path):
    options = r"""-D "VALUE=SUM(sizeof TEXT, N) + 'a'" -DSUM(a,b)=a+b -DTEXT="\"a -o b\"" -DN=1 -DGONE -UGONE
        -cl-mad-enable -Werror -cl-nv-verbose -cl-intel-dump-asm -include /x -o y -Xclang @file -save-temps"""
    made = portable(recorded_build(KERNEL, options), vendor="Someone")
    assert made.options == ["-cl-mad-enable", "-Werror", "-DN=1"]
    assert made.dropped == split_options(options)[-9:]
    assert answer(queue, made, tmp_path / "out") == 7 + 1 + 97
    assert "-cl-nv-verbose" in portable(recorded_build(KERNEL, options), vendor="NVIDIA Corporation").options


OUTSIDE = [
    '#include "PATH"',
    '#include "../canary.h"',
    "#include <canary.h>",
    '#inc\\ \r\nlude "PATH"',
    '/* a\n*/ # /* b\n*/ include /* c */ "PATH"',
    '#/*LONG*/include "PATH"',
    '#/*\n#include "*/include <PATH>\n',
    '%:include "PATH"',
    '??=inc??/\nlude "PATH"',
    '\u00a0#include "PATH"',
    '\\u00a0#\\u00a0include "PATH"',
    '//\r#\0include "PATH"',
    '#define NAME "PATH"\n#include NAME',
    '#line 1 "PATH"\n#include __FILE__',
    '#include_next "PATH"',
    '#import "PATH"',
    '#embed "PATH"',
    '__asm__(".include \\"PATH\\"");',
    '#undef __asm__\n#define asm asm\n__asm__(".include \\"PATH\\"");',
    '#undef \u00a0__asm__\n__asm__(".include \\"PATH\\"");',
    '#define JOIN(a, b) a##b\nJOIN(__as, m__)(".incbin \\"PATH\\"");',
]


@pytest.mark.parametrize("line", OUTSIDE)
def test_a_build_reads_nothing_outside_its_folder(queue, tmp_path, monkeypatch, line):
    canary = tmp_path / "canary.h"
    canary.write_text(f"#error {CANARY}\n")
    monkeypatch.chdir(tmp_path)
    source = line.replace("PATH", str(canary)).replace("LONG", "x" * 500).encode() + KERNEL
    log = answer(queue, portable(recorded_build(source, f"-I{tmp_path} -DVALUE=1")), tmp_path / "out")
    assert "error" in log and CANARY not in log


def test_assembly_that_is_never_used_does_no_harm(queue, tmp_path):
    source = b'#define UNUSED asm("mul.hi.u32");\n#define __asm__ asm\n#define VALUE 2'
    assert answer(queue, portable(recorded_build(source + KERNEL, "-Werror")), tmp_path / "out") == 2
    assert b"refuses" not in b"".join(portable(recorded_build(source), vendor="NVIDIA Corporation").files.values())


def test_a_build_does_not_learn_which_files_exist(queue, tmp_path):
    source = f"""#pragma GCC dependency "{tmp_path}/absent"
        #define JOIN(a, b) a##b
        #if __has_include("{__file__}") || JOIN(__has_, include)("{__file__}")
        #error found
        #endif"""
    options = f'-Werror "-DVALUE=3\n#include <{__file__}>"'
    assert answer(queue, portable(recorded_build(source.encode() + KERNEL, options)), tmp_path / "out") == 3
