"""Reads a trace's sources as a device's compiler would."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from cltrace.model.building import Sources, without_complex_doubles
from cltrace.model.device import Device
from cltrace.model.objects import Build, Kernel
from cltrace.opencl.directives import encoded, header_names, rewritten
from cltrace.source.facts import KernelFacts
from cltrace.source.reading import read
from cltrace.source.tree import Request, Unit

# By a word in the platform's name.
_PLATFORM_MACROS = {
    "NVIDIA": {"__NV_CL_C_VERSION": "120"},
    "Oclgrind": {"PYOPENCL_USING_OCLGRIND": "1"},
    "AMD": {"__AMD__": "1"},
    "Apple": {"__APPLE__": "1"},
}
_VERSION = re.compile(r"(\d)\.(\d)")
_STANDARD = re.compile(r"-cl-std=CL(\d)\.(\d)")


def _macros(device: Device | None, options: str, extensions: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    properties = device.properties if device else {}
    version, standard = _VERSION.search(properties.get("version", "")), _STANDARD.search(options)
    yield "__OPENCL_VERSION__", f"{version[1]}{version[2]}0" if version else "120"
    yield "__OPENCL_C_VERSION__", f"{standard[1]}{standard[2]}0" if standard else "120"
    flags = {
        "__ENDIAN_LITTLE__": properties.get("endian_little", True),
        "__IMAGE_SUPPORT__": properties.get("image_support", True),
        "__EMBEDDED_PROFILE__": properties.get("profile") == "EMBEDDED_PROFILE",
        "__FAST_RELAXED_MATH__": "-cl-fast-relaxed-math" in options,
        "__opencl_c_fp64": "cl_khr_fp64" in extensions,
        "__opencl_c_int64": True,
    }
    yield from ((name, "1") for name in (*extensions, *(name for name, is_set in flags.items() if is_set)))
    for word, macros in _PLATFORM_MACROS.items():
        yield from macros.items() if device and word in device.platform else ()


def _request(build: Build, device: Device | None, source: str | None, options: str | None) -> Request:
    options = build.options if options is None else options
    extensions = tuple(sorted(filter(str.isidentifier, device.extensions))) if device else ("cl_khr_fp64",)
    text = build.program.source_bytes if source is None else source.encode(errors="replace")
    if "cl_khr_fp64" not in extensions:
        text = without_complex_doubles(text)
    sources = Sources(build.with_options(options), text)
    texts, includes = {}, {}
    for path, directives in sources.directives.items():
        probes = [each for each in directives if each.kind.startswith("has_")]
        answers = [(each, f"({int(bool(sources.candidates(path, each.operand)))})") for each in probes]
        texts[path] = encoded(rewritten(sources.texts[path], answers)).decode(errors="replace")
        for each in directives:
            for name in header_names(each.operand, sources.macros) if each.kind == "include" else ():
                if found := sources.find(path, name[1:-1]):
                    includes[path, name[1:-1]] = found
    return Request(
        tuple(texts.items()),
        tuple((*key, path) for key, path in includes.items()),
        re.sub(r"-DPYOPENCL_USING_OCLGRIND\S*", "", options),
        tuple(_macros(device, options, extensions)),
        extensions,
        32 if device and device.properties.get("address_bits") == 32 else 64,
        build.only_compiles,
    )


def read_build(build: Build, device: Device | None, source: str | None = None, options: str | None = None) -> Unit:
    """`source` and `options` replace the recorded ones."""
    if source is None and build.program.source is None:
        return Unit(problem="the trace has no source for it")
    return read(_request(build, device, source, options))


def read_kernel(kernel: Kernel, device: Device | None, source: str | None, options: str | None) -> KernelFacts:
    build = kernel.build
    if build is None:
        return KernelFacts(kernel.name, Unit(problem="its program was never built"), kernel.program.id)
    builds = build.compiled
    units = [each.unit_on(device) for each in builds] if build.program.inputs else []
    defining = (
        at for at, unit in enumerate(units) if kernel.name in unit.functions and unit.functions[kernel.name].rows
    )
    place = next(defining, 0)
    own = builds[place] if builds else build
    unit = own.unit_on(device) if source is None and options is None else read_build(own, device, source, options)
    facts = KernelFacts(kernel.name, unit, own.program.id, units[:place] + units[place + 1 :])
    count = kernel.facts.get("num_args")
    if not facts.problem and source is None and count not in (None, len(facts.parameters)):
        problem = f"it has {len(facts.parameters)} parameters by its source, and {count} by the driver"
        return KernelFacts(kernel.name, replace(unit, problem=problem), own.program.id)
    return facts
