"""A call's arguments in words and as JSON, for `dump`, reports and the app."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from cltrace.model.call import Argument, Call
from cltrace.model.objects import HostArray
from cltrace.opencl import constants
from cltrace.opencl.constants import flag_names
from cltrace.opencl.geometry import Box
from cltrace.text import byte_size, counted, elided

_FLAGS = {
    "mem_flags": constants.Mem,
    "map_flags": constants.Map,
    "queue_flags": constants.QueueFlag,
    "device_type": constants.DeviceType,
}
_ONE_OBJECT = ("queue", "memory", "context", "device", "program", "kernel", "sampler")
_LONGEST_HEX = 32
_IMAGE_TYPES = {each.value: f"CL_MEM_OBJECT_{each.name}" for each in constants.ImageType}


class Described(NamedTuple):
    """`text` is a stranger's: escape it for wherever it goes."""

    name: str
    text: str
    json: Any
    objects: tuple[int, ...] = ()  # the ids that it names
    calls: tuple[int, ...] = ()  # the indices of the calls whose events it names


def describe(call: Call) -> list[Described]:
    """Each parameter in order. A launch's `kernel_args` is left to `describe_argument`."""
    pairs = zip(call.function.params, call.function.kinds, strict=True)
    return [_parameter(call, name, kind, call.args[name]) for name, kind in pairs if kind != "values"]


def args_json(call: Call) -> dict[str, Any]:
    args = {each.name: each.json for each in describe(call)}
    if call.category == "launch":
        args["kernel_args"] = [describe_argument(call, each).json for each in call.arguments]
    return args


def describe_argument(call: Call, argument: Argument) -> Described:
    given, parameter = argument.given, argument.parameter
    json: dict[str, Any] = {
        "name": argument.name,
        "type": parameter and parameter.type,
        "kind": argument.kind,
    }
    objects: tuple[int, ...] = ()
    if argument.kind == "scalar":
        text = value_text(argument.value)
        json.update(value=argument.value, bytes=given.data)
    elif argument.kind == "local":
        text = f"{byte_size(given.size)} of local memory"
        json.update(size=given.size)
    elif argument.kind in ("null", "unknown"):
        text = "NULL" if argument.kind == "null" else "not known"
    else:
        objects, text = (given.object,), _pointer_text(call, given.object, given.offset)
        json.update(id=given.object, offset=given.offset)
    return Described(argument.name, text, json, objects)


def value_text(value: Any) -> str:
    """A scalar, vector or struct. Floats get the fewest digits that tell them apart."""
    if isinstance(value, bytes):
        return f"bytes {value.hex()}" if len(value) <= _LONGEST_HEX else counted(len(value), "byte")
    if isinstance(value, np.void) and value.dtype.names:
        return "{" + ", ".join(f"{name}: {value_text(value[name])}" for name in value.dtype.names) + "}"
    if isinstance(value, np.ndarray):
        return f"({elided(map(value_text, value[:17]), 16)})"
    return value_text(value.tobytes()) if isinstance(value, np.void) else str(value)


def type_name(dtype: np.dtype[Any]) -> str:
    """`float32`, `uint8x4`, `struct {x, y}`."""
    if dtype.subdtype:
        return "x".join([type_name(dtype.base), *map(str, dtype.shape)])
    return "struct {" + ", ".join(dtype.names) + "}" if dtype.names else dtype.name


def format_name(image_format: tuple[int, int]) -> str:
    order, channel = image_format
    return f"{constants.CHANNEL_ORDERS.get(order, order)}/{constants.CHANNEL_TYPES.get(channel, channel)}"


def _object_text(call: Call, identity: int) -> str:
    objects = call.trace.objects
    name = objects.device(identity).name if objects.kinds[identity] == "device" else objects[identity].name
    return f"{name.removesuffix(f' {identity}')}#{identity}"


def _pointer_text(call: Call, identity: int, offset: int) -> str:
    text = _object_text(call, identity)
    return f"{text} + {offset}" if offset else text


def _parameter(call: Call, name: str, kind: str, value: Any) -> Described:
    if (value is None and kind != "value") or (kind == "memory" and not value):
        return Described(name, "host memory" if kind == "pointer" else "NULL", None)
    if kind in _ONE_OBJECT:
        return Described(name, _object_text(call, value), value, objects=(value,))
    if kind in ("memories", "devices", "programs"):
        return Described(name, f"[{', '.join(_object_text(call, each) for each in value)}]", value, objects=value)
    if kind == "pointer":
        identity, offset = value
        return Described(name, _pointer_text(call, identity, offset), {"id": identity, "offset": offset}, (identity,))
    if kind in ("event", "events"):
        events = (value,) if kind == "event" else value
        text = ", ".join("foreign event" if each is None else f"call {each}" for each in events)
        known = tuple(each for each in events if each is not None)
        return Described(name, text if kind == "event" else f"[{text}]", value, calls=known)
    if kind == "value":
        return describe_argument(call, call.arguments[0])._replace(name=name)
    if kind == "array":
        array = HostArray.decode(value)
        json = array and {"dtype": type_name(array.dtype), "shape": array.shape}
        return Described(name, f"{type_name(array.dtype)}{list(array.shape)}" if array else "bytes", json)
    if kind == "written":
        box = Box(*value[1:])
        return Described(name, f"{counted(box.size, 'byte')} from {box.offset}", value)
    if kind in ("bytes", "blobs"):
        blobs = value if kind == "blobs" else (value,)
        return Described(name, ", ".join(map(value_text, blobs)), value)
    named = _constant(kind, value)
    return Described(name, named or (repr(value) if kind == "text" else str(value)), named or value)


def _constant(kind: str, value: Any) -> str | None:
    if kind in _FLAGS:
        return flag_names(_FLAGS[kind], value)
    if kind == "format":
        return format_name(value)
    return {"sampler_mode": constants.SAMPLER_MODES, "image_type": _IMAGE_TYPES}.get(kind, {}).get(value)
