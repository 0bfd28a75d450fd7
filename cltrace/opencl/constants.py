"""OpenCL's constants, and their names."""

from __future__ import annotations

from enum import IntEnum, IntFlag

from cltrace.opencl.status import Status

SUCCESS = int(Status.SUCCESS)
COMPLETE, RUNNING = 0, 1
BUILD_PROGRAM_FAILURE = int(Status.BUILD_PROGRAM_FAILURE)
INVALID_VALUE = int(Status.INVALID_VALUE)
INVALID_OPERATION = int(Status.INVALID_OPERATION)
STATUS_NAMES = {each.value: f"CL_{each.name}" for each in Status}


def _numbered(first: int, step: int, names: str) -> dict[int, str]:
    return {first + step * place: f"CL_{name}" for place, name in enumerate(names.split())}


def status_name(status: int) -> str:
    return STATUS_NAMES.get(status, f"error {status}")


class Mem(IntFlag):
    READ_WRITE = 1
    WRITE_ONLY = 1 << 1
    READ_ONLY = 1 << 2
    USE_HOST_PTR = 1 << 3
    ALLOC_HOST_PTR = 1 << 4
    COPY_HOST_PTR = 1 << 5
    HOST_WRITE_ONLY = 1 << 7
    HOST_READ_ONLY = 1 << 8
    HOST_NO_ACCESS = 1 << 9
    SVM_FINE_GRAIN_BUFFER = 1 << 10
    SVM_ATOMICS = 1 << 11
    KERNEL_READ_AND_WRITE = 1 << 12


FROM_HOST = int(Mem.USE_HOST_PTR | Mem.COPY_HOST_PTR)
HOST_CANNOT_READ = int(Mem.HOST_WRITE_ONLY | Mem.HOST_NO_ACCESS)
HOST_CANNOT_WRITE = int(Mem.HOST_READ_ONLY | Mem.HOST_NO_ACCESS)


class Map(IntFlag):
    READ = 1
    WRITE = 2
    WRITE_INVALIDATE_REGION = 4


MAP_WRITES = int(Map.WRITE | Map.WRITE_INVALIDATE_REGION)


class QueueFlag(IntFlag):
    OUT_OF_ORDER_EXEC_MODE_ENABLE = 1
    PROFILING_ENABLE = 2
    ON_DEVICE = 4
    ON_DEVICE_DEFAULT = 8


QUEUE_PROPERTIES = 0x1093
PROGRAM_BUILD_LOG = 0x1183
BUFFER_CREATE_TYPE_REGION = 0x1220
DEVICE_SVM_FINE_GRAIN_BUFFER = 2


class DeviceType(IntFlag):
    DEFAULT = 1
    CPU = 2
    GPU = 4
    ACCELERATOR = 8
    CUSTOM = 16


class ImageType(IntEnum):
    IMAGE2D = 0x10F1
    IMAGE3D = 0x10F2
    IMAGE2D_ARRAY = 0x10F3
    IMAGE1D = 0x10F4
    IMAGE1D_ARRAY = 0x10F5
    IMAGE1D_BUFFER = 0x10F6


CHANNEL_ORDERS = _numbered(
    0x10B0,
    1,
    "R A RG RA RGB RGBA BGRA ARGB INTENSITY LUMINANCE Rx RGx RGBx DEPTH DEPTH_STENCIL sRGB sRGBx sRGBA sBGRA ABGR",
)
CHANNEL_ORDER_NUMBERS = {name: number for number, name in CHANNEL_ORDERS.items()}
CHANNEL_TYPES = _numbered(
    0x10D0,
    1,
    """SNORM_INT8 SNORM_INT16 UNORM_INT8 UNORM_INT16 UNORM_SHORT_565 UNORM_SHORT_555 UNORM_INT_101010
    SIGNED_INT8 SIGNED_INT16 SIGNED_INT32 UNSIGNED_INT8 UNSIGNED_INT16 UNSIGNED_INT32 HALF_FLOAT FLOAT
    UNORM_INT24 UNORM_INT_101010_2""",
)
SAMPLER_MODES = {
    **_numbered(0x1130, 1, "ADDRESS_NONE ADDRESS_CLAMP_TO_EDGE ADDRESS_CLAMP ADDRESS_REPEAT"),
    0x1134: "CL_ADDRESS_MIRRORED_REPEAT",
    **_numbered(0x1140, 1, "FILTER_NEAREST FILTER_LINEAR"),
}

_FLAG_PREFIXES = {Mem: "CL_MEM_", Map: "CL_MAP_", QueueFlag: "CL_QUEUE_", DeviceType: "CL_DEVICE_TYPE_"}


def flag_names(kind: type[IntFlag], value: int) -> str:
    """`CL_MEM_READ_ONLY|CL_MEM_COPY_HOST_PTR`, with any unknown bits as a number."""
    if kind is DeviceType and value == 0xFFFFFFFF:
        return "CL_DEVICE_TYPE_ALL"
    names = [f"{_FLAG_PREFIXES[kind]}{flag.name}" for flag in kind if value & flag.value]
    unknown = value & ~sum(flag.value for flag in kind)
    return "|".join([*names, hex(unknown)] if unknown else names) or "0"
