"""Puts hooks into pyopencl's native module, in place, so that its classes stay what they are."""

from __future__ import annotations

import ctypes
import gc
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from types import CellType
from typing import Any, NamedTuple

from cltrace_recorder.agent.invocation import Invocation, without_own_frames
from cltrace_recorder.agent.process import PROCESS

_HAS_VECTORCALL = 1 << 11
_QUERIES = ("get_", "__eq__", "__ne__", "__hash__")


class Raw(NamedTuple):
    """A hook that wraps pyopencl's function, or property, by itself: for speed, or to act with no session."""

    wrap: Callable[[Any], Any]


def entry_points(binding: Any) -> Iterator[tuple[str, Any, str, Any]]:
    """Each native function: its full name, its owner, its name there, and itself."""
    for owner in (binding, *(each for each in vars(binding).values() if isinstance(each, type))):
        for name, member in list(vars(owner).items()):
            if type(member).__name__ in ("nb_func", "nb_method") or isinstance(member, property):
                yield name if owner is binding else f"{owner.__name__}.{name}", owner, name, member


def hooked(original: Callable[..., Any], hook: Callable[..., None], depth: int = 1) -> Callable[..., Any]:
    """`hook(session, invocation, *args, **kwargs)` runs under the session's lock. The caller is `depth` frames up."""
    parameters = list(inspect.signature(hook).parameters)[2:]
    waits_at = parameters.index("wait_for") if "wait_for" in parameters else 0

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        session = PROCESS.session or (PROCESS.settings and PROCESS.begin())
        call: Any = Invocation(original, args, kwargs, waits_at, sys._getframe(depth))
        try:
            if waits_at:
                waits = args[waits_at] if waits_at < len(args) else kwargs.get("wait_for")
                if waits is not None and type(waits) is not list and isinstance(waits, Iterator):
                    call.replace(waits_at, "wait_for", list(waits))  # it can be read only once
            if session:
                session.guarded(hook, call)
            if not call.ran:
                call.run(in_place=True)
            if call.error:
                raise call.error
            return call.result
        except BaseException as error:
            call.error = call.frame = None  # no cycle may keep the program's objects alive
            without_own_frames(error)
            raise

    return wrapper


def _stop_skipping_init(cls: type) -> None:
    """Clears the class's vectorcall slot, through which nanobind would go past a replaced `__init__`."""
    if type(cls).__flags__ & _HAS_VECTORCALL:
        offset = ctypes.c_ssize_t.from_address(id(type(cls)) + 7 * ctypes.sizeof(ctypes.c_void_p)).value
        slot = ctypes.c_void_p.from_address(id(cls) + offset)
        lookup = getattr(ctypes.pythonapi, "PyVectorcall_Function", None)
        if lookup:
            lookup.restype = ctypes.c_void_p
            if lookup(ctypes.py_object(cls)) != slot.value:
                raise RuntimeError("this Python lays out its classes in an unknown way")
        slot.value = None


def _check_constructors(binding: Any) -> None:
    cls, reached = binding.LocalMemory, []
    original = vars(cls)["__init__"]

    def probe(self: Any, size: int) -> None:
        reached.append(original(self, size))

    cls.__init__ = probe
    _stop_skipping_init(cls)
    cls(4)
    cls.__init__ = original
    if not reached:
        raise RuntimeError("this pyopencl's constructors can't be hooked")


def _captured(binding: Any) -> Iterator[tuple[str, Any, str, Any]]:
    """The native functions that pyopencl's own import has replaced, and now calls through a variable."""
    for module in sys.modules.get("pyopencl._monkeypatch"), binding:
        for name, member in vars(module).items() if module else ():
            if type(member).__name__ == "nb_method":
                yield member.__qualname__, None, name, member
    for owner in (each for each in vars(binding).values() if isinstance(each, type)):
        for name, member in vars(owner).items():
            for cell in getattr(member, "__closure__", None) or ():
                if type(cell.cell_contents).__name__ == "nb_method":
                    yield cell.cell_contents.__qualname__, None, name, cell.cell_contents


def hook_for(name: str, member: Any, hooks: Mapping[str, Any]) -> Any:
    """Finds a function's hook: by its own name, else None for a query, else by `Class.*`, else by `*`."""
    if name not in hooks and (isinstance(member, property) or name.rpartition(".")[2].startswith(_QUERIES)):
        return None
    return hooks.get(name, hooks.get(name.partition(".")[0] + ".*", hooks["*"]))


def install(binding: Any, hooks: Mapping[str, Any], late: bool) -> None:
    _check_constructors(binding)
    points = [*entry_points(binding), *(_captured(binding) if late else ())]
    copies = gc.get_referrers(*(member for *_, member in points)) if late else []
    wrappers: dict[int, Any] = {}
    for full_name, owner, name, member in points:
        hook = hook_for(full_name, member, hooks)
        if hook is None:
            continue
        wrapper: Any = wrappers.get(id(member)) or (
            hook.wrap(member) if isinstance(hook, Raw) else hooked(member, hook)
        )
        wrappers[id(member)] = wrapper
        if not isinstance(member, property):
            wrapper.__name__, wrapper.__qualname__, wrapper.__doc__ = member.__name__, full_name, member.__doc__
            wrapper.__module__, wrapper.__wrapped__ = binding.__name__, member
        if owner:
            is_static = owner is not binding and type(member).__name__ == "nb_func"
            setattr(owner, name, staticmethod(wrapper) if is_static else wrapper)
            if name == "__init__":
                _stop_skipping_init(owner)
    _replace_copies(copies, wrappers)


def _replace_copies(holders: list[Any], wrappers: Mapping[int, Any]) -> None:
    for holder in holders:
        if isinstance(holder, CellType):
            holder.cell_contents = wrappers.get(id(holder.cell_contents), holder.cell_contents)
        elif isinstance(holder, dict) and "__builtins__" in holder:
            holder.update({name: wrappers[id(value)] for name, value in holder.items() if id(value) in wrappers})
