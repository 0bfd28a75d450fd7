"""Asks the driver for the facts that a trace keeps about devices, builds and kernels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from ctypes import byref, c_uint32
from typing import Any

from cltrace.capture.native import Driver, DriverError
from cltrace.opencl.constants import ImageType, Mem

_VENDOR_EXTENSIONS = {"NV": "cl_nv_", "AMD": "cl_amd_", "INTEL": "cl_intel_", "QCOM": "cl_qcom_", "ARM": "cl_arm_"}
_NOT_PROPERTIES = ("PLATFORM", "PARENT_DEVICE", "REFERENCE_COUNT", "GLOBAL_FREE_MEMORY_AMD")
_NARROW = {"device_enqueue_capabilities"}  # PoCL 3.0 fills only half of the answer
_ADDRESS_SPACES = {0x119B: "global", 0x119C: "local", 0x119D: "constant", 0x119E: "private"}
_ACCESS = {0x11A0: "read_only", 0x11A1: "write_only", 0x11A2: "read_write"}
_LIMITS = {
    "work_group_size": 0x11B0,
    "local_mem_size": 0x11B2,
    "preferred_work_group_size_multiple": 0x11B3,
    "private_mem_size": 0x11B4,
}
CONTEXT_DEVICES, PROGRAM_DEVICES = 0x1081, 0x1163


def all_devices(driver: Driver) -> Iterator[tuple[str, Any]]:
    """pyopencl's devices, each with its place as PYOPENCL_CTX gives it."""
    with suppress(driver.binding.Error):
        for platform_number, platform in enumerate(driver.platforms()):
            with suppress(driver.binding.Error):
                for number, device in enumerate(driver.devices_of(platform)):
                    yield f"{platform_number}:{number}", device


def _plain(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_plain(each) for each in value]
    if isinstance(value, (str, bytes, bool)):
        return value
    return int(value) if isinstance(value, int) else getattr(value, "name", None)


def device_facts(driver: Driver, device: Any) -> dict[str, Any]:
    names = driver.binding.device_info
    extensions = driver.device_info(device, names.EXTENSIONS)
    properties = {}
    for name in filter(str.isupper, dir(names)):
        if name not in _NOT_PROPERTIES and _VENDOR_EXTENSIONS.get(name.rpartition("_")[2], "") in extensions:
            # Drivers refuse what their version lacks, and pyopencl what it can't convert.
            with suppress(Exception):
                properties[name.lower()] = _plain(driver.device_info(device, getattr(names, name)))
    for name in _NARROW.intersection(properties):
        properties[name] &= 0xFFFFFFFF
    platform, names = driver.device_info(device, names.PLATFORM), driver.binding.platform_info
    return {
        "properties": {name: value for name, value in properties.items() if value is not None},
        "platform": {
            name: platform.get_info(getattr(names, name.upper()))
            for name in ("name", "vendor", "version", "profile", "extensions")
        },
    }


def image_formats(driver: Driver, context: int) -> list[tuple[int, int]]:
    """The formats of two-dimensional images that kernels can read."""
    count, formats = c_uint32(), (c_uint32 * 2 * 1024)()
    if driver.GetSupportedImageFormats(context, Mem.READ_ONLY, ImageType.IMAGE2D, 1024, formats, byref(count)):
        return []
    return [(order, channel) for order, channel in formats[: count.value]]


def build_logs(driver: Driver, program: int, devices: Mapping[int, int]) -> list[tuple[int, str]]:
    """Each device's build log. `devices` has an id for each handle."""
    logs = []
    for handle, identity in devices.items():
        with suppress(DriverError):
            logs.append((identity, driver.text("ProgramBuild", program, handle, 0x1183)))
    return logs


def _parameter(driver: Driver, kernel: int, slot: int) -> tuple[str, str, str, str, bool]:
    address, access, qualifiers = (driver.number("KernelArg", kernel, slot, key) for key in (0x1196, 0x1197, 0x1199))
    name, type_name = (driver.text("KernelArg", kernel, slot, key) for key in (0x119A, 0x1198))
    return name, type_name, _ADDRESS_SPACES.get(address, "private"), _ACCESS.get(access, ""), bool(qualifiers & 1)


def kernel_facts(driver: Driver, kernel: int, devices: Mapping[int, int]) -> dict[str, Any]:
    count = driver.number("Kernel", kernel, 0x1191)
    facts: dict[str, Any] = {"kernel_name": driver.text("Kernel", kernel, 0x1190), "num_args": count}
    with suppress(DriverError):
        facts["parameters"] = [_parameter(driver, kernel, slot) for slot in range(count)]
    facts["limits"] = [(identity, kernel_limits(driver, kernel, handle)) for handle, identity in devices.items()]
    return facts


def kernel_limits(driver: Driver, kernel: int, device: int) -> dict[str, Any]:
    limits: dict[str, Any] = {}
    with suppress(DriverError):
        limits.update((name, driver.number("KernelWorkGroup", kernel, device, key)) for name, key in _LIMITS.items())
        limits["compile_work_group_size"] = driver.numbers("KernelWorkGroup", kernel, device, 0x11B1)
    return limits
