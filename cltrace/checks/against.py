"""Reads what `cltrace devices --json` printed on someone else's machine."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from cltrace.errors import CltraceError
from cltrace.model import shapes
from cltrace.model.device import Device

_MAX_SIZE = 16 << 20
_NEEDED = ("name", "max_mem_alloc_size", "max_work_group_size", "local_mem_size", "mem_base_addr_align", "extensions")
_REMAKE = "Ask for a new one: cltrace devices --json > devices.json"


def load_devices(path: Path, wanted: str | None = None) -> list[Device]:
    """Those at the position `wanted`, of that type, or with it in their name or their platform's."""
    document = _document(path)
    listed = document.get("devices") if isinstance(document, dict) else None
    if not isinstance(listed, tuple):
        raise CltraceError(f'{path} has no list of "devices". {_REMAKE}')
    if not listed:
        raise CltraceError(f"{path} lists no devices: that machine has no working OpenCL driver.")
    devices = [_device(entry, f"Device {place} in {path}") for place, entry in enumerate(listed, 1)]
    word = (wanted or "").casefold()
    chosen = [each for each in devices if word in (each.position, each.kind)]
    chosen = chosen or [each for each in devices if word in f"{each.platform}\n{each.name}".casefold()]
    if not chosen:
        raise CltraceError(f"{path} has no device {wanted!r}. It has: {', '.join(each.name for each in devices)}.")
    return chosen


def _document(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_SIZE + 1)
        if len(data) > _MAX_SIZE:
            raise CltraceError(f"{path} is over {_MAX_SIZE >> 20} MiB, too large for a list of devices. {_REMAKE}")
        return _frozen(json.loads(data))
    except OSError as error:
        raise CltraceError(f"Can't read {path}: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise CltraceError(f"{path} is not JSON: {error}. {_REMAKE}") from None
    except (ValueError, RecursionError):
        raise CltraceError(f"{path} is not JSON in UTF-8 or UTF-16. {_REMAKE}") from None


def _frozen(value: Any) -> Any:
    """Converts JSON to the types of a trace. Some tools write large whole numbers as floats."""
    if isinstance(value, list):
        return tuple(map(_frozen, value))
    if isinstance(value, dict):
        return {key: _frozen(each) for key, each in value.items() if each is not None}
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _device(entry: Any, which: str) -> Device:
    properties = entry.get("properties") if isinstance(entry, dict) else None
    if not isinstance(properties, dict):
        raise CltraceError(f'{which} has no "properties". {_REMAKE}')
    for key in _NEEDED:
        if key not in properties:
            raise CltraceError(f'{which} lacks the property "{key}". {_REMAKE}')
    facts = {key: entry[key] for key in ("position", "image_formats") if key in entry}
    facts["platform"] = entry.get("platform_properties", {})
    for values, shape in (properties, shapes.DEVICE_PROPERTIES), (facts, shapes.FACTS["device"][1]):
        for key, value in values.items():
            if not shapes.conforms(value, shape.get(key, object)):
                raise CltraceError(f'{which} has {json.dumps(value)[:40]} for "{key}", which can\'t be. {_REMAKE}')
    return Device(0, {**facts, "properties": properties})
