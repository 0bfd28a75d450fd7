"""Holds a kernel's reads and writes of images against each image's format and each sampler."""

from __future__ import annotations

from collections.abc import Iterator

from cltrace.checks.evidence import shape
from cltrace.checks.finding import Finding, Kind
from cltrace.checks.kernel_faults import Wording
from cltrace.model.objects import Memory
from cltrace.opencl.constants import CHANNEL_TYPES
from cltrace.source.checks.base import Check
from cltrace.source.checks.images import coordinates_of, sides_of
from cltrace.source.checks.launch import Fault
from cltrace.source.samplers import Addressing, Sampler, samplers_of
from cltrace.source.tree import Node

_WRAPPING = Addressing.REPEAT, Addressing.MIRRORED_REPEAT


def _channel_type(image: Memory) -> str:
    return CHANNEL_TYPES.get(image.description.image_format[1], "")


def _suffixes(image: Memory) -> tuple[str, ...]:
    """Of the `read_image` and `write_image` functions that are defined for it."""
    name = _channel_type(image)
    return ("ui",) if "_UNSIGNED_" in name else ("i",) if "_SIGNED_" in name else ("f", "h")


def _misuse(call: Node, sampler: Sampler) -> tuple[str, str] | None:
    """What is undefined about reading through that sampler, and what to do."""
    is_whole = coordinates_of(call).type.is_integer
    if is_whole and sampler.normalised:
        return "integer coordinates with a sampler that is normalised", "Use CLK_NORMALIZED_COORDS_FALSE."
    if is_whole and sampler.linear:
        return "integer coordinates with linear filtering", "Use CLK_FILTER_NEAREST, or float coordinates."
    if call.type.is_integer and sampler.linear:
        return "an image of integers with linear filtering", "Use CLK_FILTER_NEAREST."
    if sampler.addressing in _WRAPPING and not sampler.normalised:
        mode = f"CLK_ADDRESS_{Addressing(sampler.addressing).name}"
        return f"{mode} with coordinates that are not normalised", "Normalise them, or wrap them yourself."
    return None


def image_findings(wording: Wording, fault: Fault) -> Iterator[Finding]:
    """Where a function is given several images or samplers, only what holds for all of them."""
    call, origins = fault.site.node, fault.site.origins
    arguments = [wording.argument(each) for each in origins]
    images = [each.memory for each in arguments if each and each.memory and each.memory.kind == "image"]
    if not images or len(images) != len(origins):
        return
    samplers = samplers_of(wording.kernel, call, wording.call.samplers)
    origin = origins[0] if len(origins) == 1 else None
    subject, name = f"{wording.quoted(call)} in {wording.who(fault.item)}", repr(origin.name) if origin else "an image"
    if fault.site.check is Check.IMAGE_BOUNDS:
        if all(each and each.addressing == Addressing.NONE and not each.normalised for each in samplers):
            given, count = coordinates_of(call), len(sides_of(call.children[0].type.name))
            at = f"({', '.join(str(fault.value(axis, given.type)) for axis in range(count))})"
            size = f", which is {shape(images[0].description.region[:count])}" if origin else ""
            fix = "Test the coordinates against the image's size."
            if samplers:
                fix = "Use CLK_ADDRESS_CLAMP_TO_EDGE, or keep the coordinates inside."
            message = f"{subject} is at {at}, outside {name}{size}."
            yield wording.finding(fault, Kind.OUT_OF_BOUNDS, message, fix, origin, values=wording.named({given: at}))
        return
    function, _, suffix = call.name.partition("_image")
    if all(_channel_type(each) and suffix not in _suffixes(each) for each in images):
        message = f"{subject} is undefined for {name}, whose channels are {_channel_type(images[0])}."
        fix = f"Use {function}_image{_suffixes(images[0])[0]}, or make the image with another channel type."
        values = {"channel type": _channel_type(images[0])}
        yield wording.finding(fault, Kind.IMAGE_TYPE_MISMATCH, message, fix, origin, values=values)
    misuses = [each and _misuse(call, each) for each in samplers]
    if misuses and all(misuses) and misuses[0]:
        message = f"{subject} uses {misuses[0][0]}. That is undefined, and devices differ."
        yield wording.finding(fault, Kind.SAMPLER_MISMATCH, message, misuses[0][1], origin)
