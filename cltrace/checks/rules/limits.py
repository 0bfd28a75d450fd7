"""Sizes past a limit of the device or of a kernel. Drivers don't enforce their own."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from cltrace.analysis.launches import launch_groups
from cltrace.checks.checked_device import CheckedDevice, version
from cltrace.checks.evidence import exact_size, shape
from cltrace.checks.finding import Finding, Kind, Severity
from cltrace.model.call import Call
from cltrace.model.device import Device
from cltrace.model.facts import KernelLimits
from cltrace.model.trace import Trace
from cltrace.opencl.constants import ImageType

_IMAGE_LIMITS = {
    ImageType.IMAGE2D: ("image2d", ("width", "height")),
    ImageType.IMAGE2D_ARRAY: ("image2d", ("width", "height")),
    ImageType.IMAGE3D: ("image3d", ("width", "height", "depth")),
}


def allocations(trace: Trace, checked: CheckedDevice) -> Iterator[Finding]:
    for call in trace.calls.of("clCreateBuffer", "clSVMAlloc", "clCreateImage"):
        device = checked.device_for(call)
        if device is None:
            continue
        made = next(iter(call.made), None)
        memory = trace.objects.memory(made) if made else None
        name = repr(memory.name) if memory else "The memory"
        size = call.args.get("size") or (memory.size if memory else 0)
        limit = device.max_mem_alloc_size
        if limit and size > limit:
            message = f"{name} has {exact_size(size)}; {device.name} allows {exact_size(limit)} in one allocation."
            fix = "Split the data into parts of at most CL_DEVICE_MAX_MEM_ALLOC_SIZE."
            yield Finding(call, Kind.OVER_ALLOCATION_LIMIT, "error", message + checked.reaction(call), fix, memory=made)
        family, sides = _IMAGE_LIMITS.get(call.args.get("image_type", 0), ("", ()))
        for side in sides:
            pixels, limit = call.args[f"image_{side}"], device.properties.get(f"{family}_max_{side}", 0)
            if limit and pixels > limit:
                message = f"{name} has a {side} of {pixels:,} pixels; {device.name} allows {limit:,}."
                fix = "Cut the image into tiles, or use a buffer."
                yield Finding(
                    call, Kind.OVER_ALLOCATION_LIMIT, "error", message + checked.reaction(call), fix, memory=made
                )


def sub_buffers(trace: Trace, checked: CheckedDevice) -> Iterator[Finding]:
    for call in trace.calls.of("clCreateSubBuffer"):
        device, origin = checked.device_for(call), call.args["origin"]
        alignment = device.mem_base_addr_align // 8 if device else 0
        if device and alignment and origin % alignment:
            parent = trace.objects.memory(call.args["buffer"])
            yield Finding(
                call,
                Kind.SUB_BUFFER_ALIGNMENT,
                "error",
                f"The sub-buffer starts {origin:,} bytes into {parent.name!r}; {device.name} needs a multiple of "
                f"{alignment:,}.{checked.reaction(call)}",
                f"Start it at {origin + -origin % alignment:,} (CL_DEVICE_MEM_BASE_ADDR_ALIGN is in bits), "
                "or pass the whole buffer and an offset.",
                memory=parent.id,
            )


def launches(trace: Trace, checked: CheckedDevice) -> Iterator[Finding]:
    for call, _, times in launch_groups(trace):
        if device := checked.device_for(call):
            for limit in _group, _local_memory, _constant_memory:
                if finding := limit(call, device, checked):
                    yield replace(finding, message=finding.message + checked.reaction(call), count=times)


def _group(call: Call, device: Device, checked: CheckedDevice) -> Finding | None:
    def found(problem: str, fix: str, severity: Severity = "error") -> Finding:
        return Finding(call, Kind.WORK_GROUP_LIMIT, severity, f"Work-groups have {asked}; {problem}.", fix)

    group, grid, limits = call.args["local_work_size"], call.args["global_work_size"], checked.kernel_limits(call)
    required = limits.compile_work_group_size
    asked = f"{shape(group)} work-items" if group else "no given size"
    if any(required) and (*(group or ()), 1, 1, 1)[:3] != required and not checked.accepted(call):
        return found(f"the kernel requires {shape(required)}", "Launch it with its reqd_work_group_size.")
    if not group or not all(group):
        return None
    items = math.prod(group)
    if len(group) > 1:
        asked += f", {items:,} in all"
    ask = "Ask clGetKernelWorkGroupInfo for CL_KERNEL_WORK_GROUP_SIZE and stay within it, or pass no local size."
    most, sides = device.max_work_group_size, device.max_work_item_sizes
    if most and items > most:
        return found(f"{device.name} allows {most:,}", ask)
    if any(side > limit for side, limit in zip(group, sides, strict=False)):
        return found(f"{device.name} allows sides of {shape(sides)}", "Stay within CL_DEVICE_MAX_WORK_ITEM_SIZES.")
    if 0 < limits.work_group_size < items:
        # rusticl reports 32 for every kernel and runs larger groups well.
        severity: Severity = "warning" if checked.accepted(call) else "error"
        return found(f"{device.name} allows {limits.work_group_size:,} for this kernel", ask, severity)
    uniform = (version(device) or (2,)) < (2,) or not device.properties.get("non_uniform_work_group_support", True)
    uneven = any(total % side for total, side in zip(grid or (), group, strict=False))
    if uneven and (checked.refused(call) or (uniform and not checked.accepted(call))):
        fix = "Round the global size up to whole groups, and let the extra work-items return."
        return found(f"that does not divide the global size of {shape(grid)}, as {device.name} needs", fix)
    return None


def _kernel_limits(call: Call, checked: CheckedDevice) -> list[KernelLimits]:
    """Those on the checked device, and on the recording device if that is another."""
    elsewhere = checked.device and call.device and not checked.device.same_as(call.device)
    own = [CheckedDevice(None, call.trace).kernel_limits(call)] if elsewhere or not checked.ran else []
    return [checked.kernel_limits(call), *own]


def _local_memory(call: Call, device: Device, checked: CheckedDevice) -> Finding | None:
    limit = device.local_mem_size
    given = [each for each in call.arguments if each.kind == "local"]
    passed = sum(each.given.size for each in given)
    counts = [each.local_mem_size for each in _kernel_limits(call, checked) if each.local_mem_size is not None]
    declared = counts[0] if counts else 0
    if not limit or passed + declared <= limit:
        return None
    # Drivers count declared arrays in different ways, some twice over, so it takes two to prove it.
    proved = passed + (min(counts) if len(counts) > 1 else 0) > limit or not checked.accepted(call)
    parts = [f"{each.given.size:,} for {each.name!r}" for each in given]
    if declared:
        parts.append(f"{declared:,} in its source")
    return Finding(
        call,
        Kind.LOCAL_MEMORY_LIMIT,
        "error" if proved else "warning",
        f"The kernel needs {exact_size(passed + declared)} of local memory: {', '.join(parts)}. "
        f"{device.name} has {exact_size(limit)}.",
        "Size the tiles from CL_DEVICE_LOCAL_MEM_SIZE, or keep the data in global memory.",
        max(given, key=lambda each: each.given.size).name if given and passed >= declared else None,
    )


def _constant_memory(call: Call, device: Device, checked: CheckedDevice) -> Finding | None:
    limit = device.max_constant_buffer_size
    for each in call.arguments:
        if (
            limit
            and each.memory
            and each.memory.size > limit
            and each.parameter
            and each.parameter.address == "constant"
        ):
            return Finding(
                call,
                Kind.OVER_ALLOCATION_LIMIT,
                "warning" if checked.accepted(call) else "error",
                f"{each.name!r} has {exact_size(each.memory.size)} of constant memory; "
                f"{device.name} allows {exact_size(limit)}.",
                f"Declare {each.name!r} as __global const.",
                each.name,
                each.memory.id,
            )
    return None
