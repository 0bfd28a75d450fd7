"""Typed views of an object's facts, which a trace holds as a map."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from cltrace.opencl.geometry import image_region

Value = TypeVar("Value")


class Fact(Generic[Value]):
    """An attribute that reads the fact of its own name, or `key`. `cltrace.model.shapes` has checked its type."""

    def __init__(self, default: Value, key: str = "") -> None:
        self._default, self._key = default, key

    def __set_name__(self, owner: type, name: str) -> None:
        self._key = self._key or name

    def __get__(self, instance: Any, owner: type) -> Value:
        value: Value = self._facts_of(instance).get(self._key, self._default)
        return value

    def _facts_of(self, instance: Any) -> Mapping[str, Any]:
        return {} if instance is None else instance.facts


class DeviceProperty(Fact[Value]):
    """The same for an answer of clGetDeviceInfo."""

    def _facts_of(self, instance: Any) -> Mapping[str, Any]:
        return {} if instance is None else instance.properties


def _known(record: type[Any], facts: Mapping[str, Any]) -> dict[str, Any]:
    return {name: facts[name] for name in record._fields if name in facts}


class MemoryDescription(NamedTuple):
    """What it takes to make a buffer, sub-buffer, image or SVM allocation."""

    context: int = 0
    flags: int = 0
    size: int = 0
    origin: int = 0  # within its parent
    alignment: int = 0
    image_format: tuple[int, int] = (0, 0)  # the channel order and the channel type
    image_type: int = 0
    image_width: int = 0
    image_height: int = 0
    image_depth: int = 0
    image_array_size: int = 0
    image_row_pitch: int = 0

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> MemoryDescription:
        """From an object's facts, or the arguments of a call that failed to make one."""
        return cls(**_known(cls, facts))

    @property
    def region(self) -> tuple[int, int, int]:
        """All of an image."""
        return image_region(self._asdict())


class SamplerDescription(NamedTuple):
    context: int
    normalized_coords: bool
    addressing_mode: int
    filter_mode: int

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> SamplerDescription:
        return cls(**_known(cls, facts))


class KernelLimits(NamedTuple):
    """What clGetKernelWorkGroupInfo said on one device, before any argument was set."""

    work_group_size: int = 0  # 0 if it is not known
    local_mem_size: int | None = None
    compile_work_group_size: tuple[int, ...] = ()

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> KernelLimits:
        return cls(**_known(cls, facts))
