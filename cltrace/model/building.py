"""Makes a recorded build fit to run elsewhere: it needs no file of this machine, and can read none."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import xxhash

from cltrace.model.objects import Build
from cltrace.opencl.build_options import BuildOptions, parse_options
from cltrace.opencl.directives import (
    ASSEMBLY,
    Directive,
    decoded,
    encoded,
    find_directives,
    header_names,
    is_literal,
    rewritten,
)

_PLAIN_DEFINE = re.compile(r"[A-Za-z_]\w*=[\w.+*(),-]*", re.ASCII)
_ALLOWED = re.compile(
    r"-(w|g|Werror|create-library|enable-link-options|O[0-5]|U\w+|cl-[\w-]+(=[\w.+,-]+)?)",
    re.ASCII,
)
_NAMES_FILES = re.compile(r"-cl-.*(dump|temp|file|path|dir|include|output|save)")
_VENDORS = {"-cl-nv-": "nvidia", "-cl-intel-": "intel", "-cl-amd-": "advanced micro", "-O": "advanced micro"}
# Token pasting can spell any of these, so the compiler itself has to refuse them.
_NEEDS_GUARDS = re.compile(r"##|%:%:|asm|__has_(include|embed)")
_SPLICES = re.compile(r"\\\s*[\r\n]")
_NO_PROBES = """\
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wbuiltin-macro-redefined"
#undef __has_include
#undef __has_include_next
#undef __has_embed
#define __has_include(name) 0
#define __has_include_next(name) 0
#pragma clang diagnostic pop
"""
_NO_ASSEMBLY = "".join(f"#undef {word}\n#define {word} cltrace_refuses_inline_assembly\n" for word in ASSEMBLY)
_REFUSAL = "#error This file hides an include in a way that cltrace can not follow.\n"
_COMPLEX_DOUBLES = re.compile(rb"^[ \t]*#[ \t]*define[ \t]+PYOPENCL_DEFINE_CDOUBLE[ \t]*$", re.MULTILINE)
_MAIN = ""


class Portable(NamedTuple):
    """Build `source` with `options` and `-I` for a folder that holds `files`. No option has a space or quote."""

    source: bytes
    files: dict[str, bytes]
    options: list[str]
    dropped: list[str]  # options that were left out, besides -I
    paths: Mapping[str, str] = {}  # by a name in `files`: the included file that it stands for

    def unpack(self, folder: Path) -> None:
        for name, text in self.files.items():
            (folder / name).write_bytes(text)


def without_complex_doubles(source: bytes) -> bytes:
    """Takes out the complex doubles that pyopencl declares in every reduction if the device has doubles."""
    return _COMPLEX_DOUBLES.sub(b"", source)


def portable(
    build: Build, source: str | None = None, *, vendor: str | None = None, allow_assembly: bool = False
) -> Portable:
    """`source` replaces the program's own. With the target's `vendor`, other vendors' options are dropped.

    Inline assembly can read files while it is built, so it is refused except on NVIDIA, where it is PTX.
    """
    parsed = parse_options(build.options)
    options, dropped, spelled_out = _filtered(parsed, vendor)
    sources = Sources(build, None if source is None else source.encode(errors="replace"))
    refuses_assembly, guards = not allow_assembly and "nvidia" not in (vendor or "").lower(), ""
    if any(_NEEDS_GUARDS.search(_SPLICES.sub("", text)) for text in (*sources.texts.values(), *options, spelled_out)):
        guards = _NO_PROBES + _NO_ASSEMBLY if refuses_assembly else _NO_PROBES
    flattener = _Flattener(sources, refuses_assembly)
    main = flattener.flatten()
    if guards or spelled_out:
        name = flattener.add("prelude.h", spelled_out, guards)
        main = f'#include "{name}"\n#line 1\n' + main.removeprefix("\ufeff")
    files = {name: encoded(text) for name, text in flattener.files.items()}
    return Portable(encoded(main), files, options, dropped, {name: path for path, name in flattener.names.items()})


def _filtered(parsed: BuildOptions, vendor: str | None) -> tuple[list[str], list[str], str]:
    """The options to keep, those to drop, and a #define for each -D that needs quotes, on which drivers disagree."""
    options: list[str] = []
    dropped: list[str] = []
    spelled_out = ""
    for word in (*(f"-U{name}" for name in parsed.undefines), *parsed.others):
        owner = next((name for prefix, name in _VENDORS.items() if word.startswith(prefix)), "")
        fits = _ALLOWED.fullmatch(word) and not _NAMES_FILES.match(word) and owner in (vendor or owner).lower()
        (options if fits else dropped).append(word)
    for name, value in parsed.defines.items():
        if _PLAIN_DEFINE.fullmatch(f"{name}={value}"):
            options.append(f"-D{name}={value}")
        else:
            spelled_out += re.split(r"[\r\n]", f"#define {name} {value}")[0] + "\n\n"
    return options, dropped, decoded(spelled_out.encode(errors="replace"))


class Sources:
    """A build's source, under the path "", and the files that it includes."""

    def __init__(self, build: Build, source: bytes | None = None) -> None:
        self.texts = {path: decoded(text) for path, text in build.included_files}
        self._given = {}
        for name, header in zip(build.header_names, build.headers, strict=False):
            self._given[posixpath.normpath(name)] = header.source_bytes
        self.texts.update({path: decoded(text) for path, text in self._given.items()})
        self.texts[_MAIN] = decoded(build.program.source_bytes if source is None else source)
        self.directives = {path: find_directives(text) for path, text in self.texts.items()}
        self._resolved = {(includer, name): path for includer, name, path in build.resolved_includes}
        self._by_name = {name: path for (_, name), path in self._resolved.items()}
        self._edited = source is not None
        self.defines = parse_options(build.options).defines
        self.macros = defaultdict(list, {name: [value] for name, value in self.defines.items()})
        for directives in self.directives.values():
            for each in directives:
                if each.kind == "define":
                    self.macros[each.macro].append(each.operand)

    def find(self, includer: str, name: str) -> str | None:
        """The path of the file that `name`, without its quotes, means in that file."""
        for given in posixpath.join(posixpath.dirname(includer), name), name:
            if posixpath.normpath(given) in self._given:
                return posixpath.normpath(given)
        path = self._resolved.get((includer, name))
        if path is None and (includer in self._given or (includer == _MAIN and self._edited)):
            path = self._by_name.get(name)
        return path if path and path in self.texts else None

    def candidates(self, includer: str, operand: str) -> list[str]:
        found = (self.find(includer, name[1:-1]) for name in header_names(operand, self.macros))
        return list(dict.fromkeys(path for path in found if path))


class _Flattener:
    def __init__(self, sources: Sources, refuses_assembly: bool) -> None:
        self._sources = sources
        self._harmless = ("define",) if refuses_assembly else ("define", "assembly")
        self.files: dict[str, str] = {}
        self.names = {}
        # A name that depends on the text can't be shadowed by a file here, or fool a driver's cache.
        whole = xxhash.xxh3_64_intdigest(encoded("\0".join(sources.texts.values())))
        for number, path in enumerate(sources.texts):
            if path != _MAIN:
                self.names[path] = _flat_name(path, f"{whole} {number}")
        self._safe = set(self.names.values())
        self._chosen_by = {
            each.operand
            for path, directives in sources.directives.items()
            for each in directives
            if not each.macro and each.operand in sources.macros and len(sources.candidates(path, each.operand)) > 1
        }

    def flatten(self) -> str:
        for path, name in self.names.items():
            self.files[name] = self._rewrite(path)
        return self._rewrite(_MAIN)

    def add(self, label: str, text: str, guards: str = "") -> str:
        name = _flat_name(label, guards + text)
        self._safe.add(name)
        self.files[name] = guards + self._checked(text)
        return name

    def _rewrite(self, path: str) -> str:
        return self._checked(rewritten(self._sources.texts[path], list(self._edits(path))))

    def _checked(self, text: str) -> str:
        """The text, or a refusal if it still names a file. An edit inside a comment can move the comment's end."""
        for each in find_directives(text):
            named = each.kind in ("include", "import") and each.operand[:1] == '"' and each.operand[1:-1] in self._safe
            if not named and each.kind not in self._harmless:
                return _REFUSAL
        return text

    def _edits(self, path: str) -> Iterator[tuple[Directive, str]]:
        for each in self._sources.directives[path]:
            if each.kind in self._harmless:
                if each.kind == "define" and each.macro in self._chosen_by:
                    yield each, f'#include "{self._marked_definition(each)}"'
            elif each.kind == "assembly":
                yield each, "#pragma cltrace ignores"
            elif each.kind == "pragma":
                yield each, "cltrace ignored"
            elif each.kind == "forbidden":
                yield each, "#error cltrace refuses #"
            elif each.kind.startswith("has_"):
                yield each, f"({int(bool(self._sources.candidates(path, each.operand)))})"
            else:
                yield each, f'#{each.kind.removesuffix("_next")} "{self._target(path, each.operand)}"'

    def _target(self, includer: str, operand: str) -> str:
        paths = self._sources.candidates(includer, operand)
        if len(paths) == 1:
            return self.names[paths[0]]
        if operand in self._chosen_by:
            return self._chooser(includer, operand)
        words = re.sub(r"[^\w.-]+", " ", operand, flags=re.ASCII).strip()
        why = "The trace lacks the file" if is_literal(operand) or not paths else "Several files may be meant by"
        return self.add("missing.h", f"#error {why} {words}\n")

    def _marked_definition(self, definition: Directive) -> str:
        """Adds a file that defines the macro and numbers this definition, since the preprocessor
        can't compare names.
        """
        macro, value = definition.macro, definition.operand
        number = self._sources.macros[macro].index(value)
        mark = f"#undef cltrace_{macro}\n#define cltrace_{macro} {number}\n"
        return self.add("define.h", f"#define {macro} {value}\n{mark}")

    def _chooser(self, includer: str, macro: str) -> str:
        """Adds a file that includes what the macro's numbered definition names. With no number, that is the first."""
        lines = []
        for number, value in enumerate(self._sources.macros[macro][:64]):
            target = self._target(includer, "" if value in self._chosen_by else value)
            lines += [f"#{'elif' if number else 'if'} cltrace_{macro} == {number}", f'#include "{target}"']
        return self.add("choice.h", "\n".join([*lines, "#else", "#error Too many definitions", "#endif\n"]))


def _flat_name(path: str, identity: str) -> str:
    stem = re.sub(r"[^A-Za-z0-9_]+", "_", posixpath.splitext(posixpath.basename(path))[0])[:40]
    return f"{stem}_{xxhash.xxh3_64_hexdigest(encoded(identity))[:12]}.h"
