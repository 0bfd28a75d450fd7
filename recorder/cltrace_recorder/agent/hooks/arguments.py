"""Every way of setting kernel arguments. They come before each launch, so they avoid the general path."""

from __future__ import annotations

import ctypes
import re
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cltrace_recorder.agent.hooks.values import host_bytes, size
from cltrace_recorder.agent.invocation import Invocation, without_own_frames
from cltrace_recorder.agent.patching import Raw
from cltrace_recorder.agent.process import PROCESS
from cltrace_recorder.agent.records import UNKNOWN_VALUE, Kernel
from cltrace_recorder.agent.registry import Finalizer
from cltrace_recorder.agent.session import Session

_PACKERS = {code.encode(): struct.Struct(code).pack for code in "bBhHiIlLfd"}
_C_TYPES: dict[bytes, Any] = {
    b"c": ctypes.c_byte,
    **{code: np.ctypeslib.as_ctypes_type(code.decode()) for code in _PACKERS},
}
_FAILED_SLOT = re.compile(r"arg#(\d+)")

Encoder = Callable[[Session, Kernel, Any], Any]


def _packed(code: bytes, value: Any) -> bytes:
    try:
        return _PACKERS[code](value)
    except (KeyError, OverflowError, struct.error):  # C++ converts what struct refuses
        return bytes(_C_TYPES[code](float(value) if code in b"fd" else int(value)))


def _raw(session: Session, kernel: Kernel, value: Any) -> bytes:
    return value.tobytes() if isinstance(value, np.generic) else host_bytes(value).tobytes()


def _pointer(session: Session, kernel: Kernel, svm: Any) -> Any:
    objects, address = session.objects, svm.svm_ptr
    memory = objects.svm_at(address) or objects.adoption.svm(svm, kernel.program.context.handle, even_hosts=True)
    return memory and ("svm", memory.id, address - memory.address)


def _anything(session: Session, kernel: Kernel, value: Any) -> Any:
    objects = session.objects
    tag = getattr(value, objects.key, None)
    if type(tag) is Finalizer and tag.args[1] == "memory":
        return "memory", tag.args[0].id
    if isinstance(value, np.number):
        return value.data.tobytes()
    binding = session.driver.binding
    if isinstance(value, binding.MemoryObjectHolder):
        return "memory", objects.memory(value).id
    if value is None:
        return None
    if isinstance(value, binding.SVMPointer):
        return _pointer(session, kernel, value)
    if isinstance(value, binding.LocalMemory):
        return "local", value.size
    if isinstance(value, binding.Sampler):
        return "sampler", objects.record_of(value, "sampler").id
    if isinstance(value, binding.CommandQueue):
        return "queue", objects.queue(value).id
    if type(value).__name__ == "DevicePointerEXT":
        objects.gap("uncovered-call", "a kernel argument is a bare device address, whose memory is not followed")
        return UNKNOWN_VALUE
    return _raw(session, kernel, value)


def record_settings(session: Session, call: Invocation, kernel: Kernel) -> None:
    for slot in kernel.unrecorded:
        session.note(call, _setter(kernel.values[slot]), kernel.id, slot, kernel.values[slot])
    kernel.unrecorded = []


def _setter(value: Any) -> str:
    return "clSetKernelArgSVMPointer" if type(value) is tuple and value[0] == "svm" else "clSetKernelArg"


def _note_type(session: Session, kernel: Kernel, slot: int, given: Any, is_code: bool) -> None:
    """Records a scalar's type on the host. The driver sees only bytes, so nothing else shows an int for a float."""
    dtype = np.dtype(_C_TYPES[given]) if is_code else given.dtype if isinstance(given, np.number) else None
    kernel.scalar_types[slot, given if is_code else type(given)] = None if dtype is None else dtype.str
    if dtype is not None:
        known = [(int(slot), name) for (slot, _), name in kernel.scalar_types.items() if name]
        session.objects.amend(kernel.id, {"scalar_types": known})


def _store(session: Session, kernel: Kernel, flat: Sequence[Any], encode: Encoder | None) -> None:
    """`flat` has slots and values in turn; with no encoder, a type code comes between them."""
    values, items = kernel.values, iter(flat)
    for slot in items:
        given = next(items)
        value = encode(session, kernel, given) if encode else _packed(given, next(items))
        if type(value) is bytes:
            if (slot, type(given) if encode else given) not in kernel.scalar_types:
                _note_type(session, kernel, slot, given, not encode)
            if type(values[slot]) is not bytes:
                kernel.touched_as_of, kernel.objects = -1, None
        elif value != values[slot]:
            kernel.touched_as_of, kernel.objects = -1, None
        values[slot] = value
        kernel.unrecorded.append(slot if type(slot) is int else size(slot))


def _record_failure(
    session: Session, call: Invocation, wrapper: Any, flat: Sequence[Any], encode: Encoder | None, error: Exception
) -> None:
    kernel, step, named = session.objects.kernel(wrapper), 2 if encode else 3, _FAILED_SLOT.search(str(error))
    at = step * (list(flat[::step]).index(int(named[1]) - 1) if named and len(flat) > step else 0)
    _store(session, kernel, flat[:at], encode)
    record_settings(session, call, kernel)
    value = encode(session, kernel, flat[at + 1]) if encode else _packed(flat[at + 1], flat[at + 2])
    index = session.begin(call, _setter(value), (kernel.id, size(flat[at]), value))
    call.result, call.error = None, error
    session.end(call, index)
    call.error = None


def _try_failure(session: Session, call: Invocation, *args: Any) -> None:
    try:  # noqa: SIM105
        _record_failure(session, call, *args)
    except (TypeError, ValueError, OverflowError, BufferError, AttributeError):
        pass  # pyopencl could not read the value either, so the driver saw nothing


def _hook(encode: Encoder | None, flatten: Callable[..., Sequence[Any]] | None = None) -> Raw:
    def wrap(original: Any) -> Any:
        def wrapper(self: Any, *args: Any, **kwargs: Any) -> None:
            session = PROCESS.session or (PROCESS.settings and PROCESS.begin())
            try:
                original(self, *args, **kwargs)
            except Exception as error:
                if session and isinstance(error, session.driver.binding.Error):
                    session.implicitly(
                        _try_failure, self, flatten(*args, **kwargs) if flatten else args[0], encode, error
                    )
                without_own_frames(error)
                raise
            if session:
                with session.lock:
                    try:
                        kernel = session.objects.record_of(self, "kernel")
                        _store(session, kernel, flatten(*args, **kwargs) if flatten else args[0], encode)
                    except Exception as error:
                        return session.fail(error)
                # pyopencl's generated code launches at once, and the launch then records these too.
                if kernel.handed_out or not sys._getframe(1).f_code.co_name.startswith("enqueue_knl_"):
                    session.implicitly(_settle, kernel)

        return wrapper

    return Raw(wrap)


def _settle(session: Session, call: Invocation, kernel: Kernel) -> None:
    record_settings(session, call, kernel)
    for value in kernel.values if kernel.handed_out else ():
        if type(value) is tuple and value[0] in ("memory", "svm") and value[1] in session.objects.memories:
            session.objects.memories[value[1]].hand_out()


def _handed_out(original: property) -> property:
    """Watches a kernel's memory once the program reads its handle, since native code can then launch it."""

    def mark(session: Session, call: Invocation, wrapper: Any) -> None:
        kernel = session.objects.kernel(wrapper)
        kernel.handed_out = True
        _settle(session, call, kernel)

    def getter(self: Any) -> Any:
        if PROCESS.session:
            PROCESS.session.implicitly(mark, self)
        return original.__get__(self)

    return property(getter, doc=original.__doc__)


def _pair(arg_index: int, arg: Any = None) -> Sequence[Any]:
    return arg_index, arg


HOOKS = {
    "Kernel.set_arg": _hook(_anything, _pair),
    "Kernel._set_arg_null": _hook(_anything, _pair),
    "Kernel._set_arg_buf": _hook(_raw, _pair),
    "Kernel._set_arg_svm": _hook(_pointer, _pair),
    "Kernel._set_arg_multi": _hook(_anything),
    "Kernel._set_arg_buf_multi": _hook(_raw),
    "Kernel._set_arg_buf_pack_multi": _hook(None),
    "Kernel.int_ptr": Raw(_handed_out),
}
