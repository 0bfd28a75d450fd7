"""The samplers that an image is read through."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from cltrace.source.facts import KernelFacts
from cltrace.source.tokens import tokens
from cltrace.source.tree import Form, Node


class Addressing(IntEnum):
    """The values are those of the host's API."""

    NONE = 0x1130
    CLAMP_TO_EDGE = 0x1131
    CLAMP = 0x1132
    REPEAT = 0x1133
    MIRRORED_REPEAT = 0x1134


_LINEAR = 0x1141


class Sampler(NamedTuple):
    normalised: bool
    addressing: int
    linear: bool

    @classmethod
    def made_with(cls, normalized_coords: bool, addressing_mode: int, filter_mode: int) -> Sampler:
        """From the arguments of clCreateSampler."""
        return cls(normalized_coords, addressing_mode, filter_mode == _LINEAR)


def samplers_of(kernel: KernelFacts, call: Node, arguments: Mapping[int, Sampler]) -> list[Sampler | None]:
    """Each that a `read_image` call may use; None for one that is not known. `arguments` is by the kernel's slots."""
    given = next((each for each in call.children if each.type.form is Form.SAMPLER), None)
    if given is None:
        return []
    text = kernel.unit.text
    if given.is_constant:
        return [_spelled(text[given.start : given.end])]
    found = []
    for origin in kernel.accesses.origins(given):
        if origin and origin.slot is not None:
            found.append(arguments.get(origin.slot))
        else:
            found.append(_spelled(text[slice(*origin.initialiser)]) if origin and origin.initialiser else None)
    return found


def _spelled(text: str) -> Sampler | None:
    words = set(tokens(text)) - set("|()")
    if not all(word.startswith("CLK_") for word in words):
        return None
    addressing = next((each for each in Addressing if f"CLK_ADDRESS_{each.name}" in words), Addressing.NONE)
    return Sampler("CLK_NORMALIZED_COORDS_TRUE" in words, addressing, "CLK_FILTER_LINEAR" in words)
