"""Programs, their builds, and making kernels."""

from __future__ import annotations

from types import FrameType
from typing import Any

from cltrace_recorder.agent.hooks.setup import answering, foreign
from cltrace_recorder.agent.hooks.values import host_bytes, size, text
from cltrace_recorder.agent.invocation import Invocation, status_of
from cltrace_recorder.agent.process import PROCESS
from cltrace_recorder.agent.records import Program
from cltrace_recorder.agent.session import Session

# Drivers keep the names and types of parameters only when asked to.
_ARG_INFO = "-cl-kernel-arg-info"
_DEVICE_VERSION, _BUILD_OPTIONS = 0x102F, 0x1182


def _register(session: Session, wrapper: Any, context: Any, made: Any, source: bytes | None = None) -> Program:
    facts = {**made, "source": source} if source is not None else made
    program = Program(session.objects.add("program", facts), wrapper.int_ptr, session.objects.context(context), source)
    session.objects.tag(wrapper, "program", program.handle, program)
    return program


def _encoded(source: str | bytes) -> bytes:
    return source.encode() if isinstance(source, str) else bytes(source)


def _cached_source(frame: FrameType) -> bytes | None:
    """Notes a program's source, since pyopencl's cache hands the driver binaries in its place."""
    if frame.f_globals.get("__name__") == "pyopencl.cache" and "src" in frame.f_locals:
        return _encoded(frame.f_locals["src"])
    return None


def program(session: Session, call: Invocation, self: Any, context: Any, *rest: Any, **named: Any) -> None:
    given = {**dict(zip(("src",) if len(rest) + len(named) == 1 else ("devices", "binaries"), rest)), **named}
    owner = session.objects.context(context).id
    if "src" in given:
        source: bytes | None = _encoded(given["src"])
        made = session.make(call, "clCreateProgramWithSource", owner, source)
    else:
        source = _cached_source(call.frame)
        binaries = [] if source else [host_bytes(each).tobytes() for each in given["binaries"]]
        made = session.make(
            call, "clCreateProgramWithBinary", owner, session.objects.devices(given["devices"]), binaries
        )
    if made:
        _register(session, self, context, made, source)


def program_with_il(session: Session, call: Invocation, context: Any, il: bytes) -> None:
    made = session.make(call, "clCreateProgramWithIL", session.objects.context(context).id, _encoded(il))
    if made:
        _register(session, call.result, context, made)


def built_in_program(session: Session, call: Invocation, context: Any, devices: Any, kernel_names: str) -> None:
    ids = session.objects.context(context).id, session.objects.devices(devices)
    made = session.make(call, "clCreateProgramWithBuiltInKernels", *ids, text(kernel_names))
    if made:
        _register(session, call.result, context, made)


def specialize(session: Session, call: Invocation, self: Any, spec_id: int, buffer: Any) -> None:
    owner = session.objects.program(self).id
    session.make(call, "clSetProgramSpecializationConstant", owner, size(spec_id), host_bytes(buffer).tobytes())


def _versions(session: Session, context: int) -> list[str]:
    handles = session.objects.adoption.devices("Context", context)
    return [session.driver.text("Device", handle, _DEVICE_VERSION) for handle in handles]


def _ask_for_names(call: Invocation, place: int, options: str | bytes) -> None:
    more = f" {_ARG_INFO}"
    call.replace(place, "options", options + more if isinstance(options, str) else options + more.encode())


def _build(session: Session, call: Invocation, name: str, self: Any, options: Any, devices: Any, headers: Any) -> None:
    built, given = session.objects.program(self), text(options)
    old = any(version.startswith(("OpenCL 1.0", "OpenCL 1.1")) for version in _versions(session, built.context.handle))
    PROCESS.build_options.pop(built.handle, None)
    if built.source is not None and _ARG_INFO not in given and not old:
        _ask_for_names(call, 1, options)
        PROCESS.build_options[built.handle] = given
    programs, named = [session.objects.program(each) for _, each in headers or ()], {}
    if headers is not None:
        named = {"input_headers": [each.id for each in programs], "header_include_names": [text(n) for n, _ in headers]}
    device_ids = session.objects.devices(devices)
    facts = {"index": session.next_index, "options": given, "compile": headers is not None, **named}
    session.make(call, name, built.id, device_ids, given, *named.values())
    session.objects.adoption.build(built, {**facts, "status": status_of(call.error)[0] if call.error else 0}, programs)


def build(session: Session, call: Invocation, self: Any, options: Any = "", devices: Any = None) -> None:
    _build(session, call, "clBuildProgram", self, options, devices, None)


def compile_(
    session: Session, call: Invocation, self: Any, options: Any = "", devices: Any = None, headers: Any = ()
) -> None:
    call.replace(3, "headers", headers := list(headers))
    _build(session, call, "clCompileProgram", self, options, devices, headers)


def link(
    session: Session, call: Invocation, context: Any, programs: Any, options: Any = "", devices: Any = None
) -> None:
    objects, owner = session.objects, session.objects.context(context)
    inputs = [objects.program(each).id for each in programs]
    # It is no linker option, but PoCL forgets the names without it.
    asks = all("pocl" in version.lower() for version in _versions(session, owner.handle))
    if asks:
        _ask_for_names(call, 2, options)
    made = session.make(call, "clLinkProgram", owner.id, objects.devices(devices), text(options), inputs)
    if made:
        linked = _register(session, call.result, context, made)
        objects.adoption.build(linked, {"index": made["index"], "options": made["options"], "input_programs": inputs})
        if asks:
            PROCESS.build_options[linked.handle] = made["options"]


def _build_info(answer: Any, program: Any, device: Any, question: int) -> Any:
    if question == _BUILD_OPTIONS and answer.rstrip().endswith(_ARG_INFO):
        return PROCESS.build_options.get(program.int_ptr, answer)
    return answer


def _register_kernel(session: Session, wrapper: Any, made: Any, owner: Program) -> Any:
    handle = session.driver.handle_of(wrapper)
    return session.objects.tag(wrapper, "kernel", handle, session.objects.adoption.kernel(handle, made, owner))


def kernel(session: Session, call: Invocation, self: Any, program: Any, name: str) -> None:
    owner = session.objects.program(program)
    made = session.make(call, "clCreateKernel", owner.id, text(name))
    if made:
        _register_kernel(session, self, made, owner)


def all_kernels(session: Session, call: Invocation, program: Any) -> None:
    owner = session.objects.program(program)
    made = session.make(call, "clCreateKernelsInProgram", owner.id)
    for each in call.result if made else ():
        _register_kernel(session, each, made, owner)


def clone(session: Session, call: Invocation, self: Any) -> None:
    source = session.objects.kernel(self)
    made = session.make(call, "clCloneKernel", source.id)
    if made:
        copy = _register_kernel(session, call.result, made, source.program)
        copy.values, copy.adopted = list(source.values), source.adopted


HOOKS = {
    "_Program.__init__": program,
    "_create_program_with_il": program_with_il,
    "_Program.create_with_built_in_kernels": built_in_program,
    "_Program.set_specialization_constant": specialize,
    "_Program.from_int_ptr": foreign("program"),
    "_Program._build": build,
    "_Program.compile": compile_,
    "_Program.link": link,
    "_Program.get_build_info": answering(_build_info),
    "_Program.all_kernels": all_kernels,
    "Kernel.__init__": kernel,
    "Kernel.clone": clone,
    "Kernel.from_int_ptr": foreign("kernel"),
}
