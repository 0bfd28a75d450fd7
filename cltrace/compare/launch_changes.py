"""What differs in how two traces ran one launch: the driver, the code and the scalars."""

from __future__ import annotations

from functools import cached_property, lru_cache

import numpy as np

from cltrace.compare.changes import sources_of
from cltrace.compare.difference import judge
from cltrace.compare.elements import is_normalised
from cltrace.compare.precision import FILTER_ERROR, Precision, full_form, is_relaxed, precision_of
from cltrace.compare.results import replays
from cltrace.compare.tolerance import Rounding, Tolerance
from cltrace.model.call import Argument, Call
from cltrace.model.device import Device
from cltrace.model.objects import Kernel
from cltrace.model.trace import Trace
from cltrace.opencl.build_options import parse_options

_DENORM = 1  # CL_FP_DENORM
_FLUSHING = frozenset(["-cl-denorms-are-zero"])
_HOST_ROUNDING = Tolerance(rms=0)


@lru_cache(maxsize=256)
def _flags(options: str) -> frozenset[str]:
    return frozenset(each for each in parse_options(options).others if each != "-cl-kernel-arg-info")


def flags_of(kernel: Kernel) -> frozenset[str]:
    """Its build options, but for macros and folders."""
    return _flags(kernel.build.options if kernel.build else "")


def same_program(ours: Kernel, theirs: Kernel) -> bool:
    """Whether the two were built from the same text, with the same options."""
    return _text(ours) == _text(theirs) and flags_of(ours) == flags_of(theirs)


def _text(kernel: Kernel) -> object:
    build = kernel.build
    if not build:
        return None
    options = parse_options(build.options)
    return sources_of(build), [each.source for each in build.program.inputs], options.defines, options.undefines


def is_edited(a: Trace, b: Trace) -> bool:
    """Whether any kernel was changed on purpose: by a replay's edits, or between two recordings on one driver."""
    if replays(b, a):
        return bool(b.header["replay"].get("edits"))
    if not all(one.same_as(two) for one, two in zip(a.devices, b.devices, strict=False)):
        return False
    return not all(same_program(one, two) for one, two in zip(a.kernels, b.kernels, strict=False))


class LaunchChanges:
    """`host_differs`: the host has read results that differ, and may have worked out scalars from them."""

    def __init__(self, calls: tuple[Call, Call], host_differs: bool = False, third: Device | None = None) -> None:
        self.calls, self._host_differs, self._third = calls, host_differs, third
        self.kernels = [call.trace.objects.kernel(call.args["kernel"]) for call in calls]
        self._devices = [each for each in (calls[0].device, calls[1].device, third) if each]

    @cached_property
    def driver(self) -> bool:
        return not all(each.same_as(self._devices[0]) for each in self._devices)

    @cached_property
    def code(self) -> bool:
        """An edit elsewhere in the program leaves this kernel's code as it was."""
        ours, theirs = self.kernels
        if same_program(ours, theirs):
            return False
        if flags_of(ours) != flags_of(theirs) or ours.source.problem or theirs.source.problem:
            return True
        return ours.source.code != theirs.source.code

    @property
    def third_driver(self) -> Device | None:
        """The device of the experiments, if it is not that of the second trace."""
        device = self.calls[1].device
        return self._third if self._third and device and not self._third.same_as(device) else None

    @cached_property
    def _scalars(self) -> list[tuple[Argument, bool]]:
        pairs = zip(self.calls[0].arguments, self.calls[1].arguments, strict=False)
        differing = [(ours, theirs) for ours, theirs in pairs if theirs.kind == "scalar" and ours.raw != theirs.raw]
        return [(ours, self._rounded_on_host(ours, theirs)) for ours, theirs in differing]

    @property
    def rounded_scalars(self) -> list[Argument]:
        """The first trace's scalars that the host worked out with other rounding in the second."""
        return [each for each, rounded in self._scalars if rounded]

    def _rounded_on_host(self, ours: Argument, theirs: Argument) -> bool:
        if not self._host_differs or ours.kind != "scalar" or ours.dtype is None:
            return False
        if not len(ours.raw) == len(theirs.raw) == ours.dtype.itemsize:
            return False
        a, b = (np.frombuffer(each.raw, np.uint8) for each in (ours, theirs))
        return not judge(a, b, ours.dtype, _HOST_ROUNDING).count

    @property
    def any(self) -> bool:
        return len(self._scalars) > len(self.rounded_scalars) or self.code

    @property
    def edited(self) -> bool:
        """Whether someone changed it on purpose. Libraries also write other code for each device."""
        return self.any and (not self.driver or replays(self.calls[1].trace, self.calls[0].trace))

    @cached_property
    def precisions(self) -> dict[str, Precision]:
        """Of the built-in functions whose results may differ. On one driver, the same function gives the same."""
        if not self.driver and not self.code:
            return {}
        ours, theirs = (
            {(name, precision_of(name, is_relaxed(flags_of(kernel)))) for name in kernel.source.builtins}
            for kernel in self.kernels
        )
        found: dict[str, Precision] = {}
        for name, precision in ours | theirs if self.driver else ours ^ theirs:
            for form in {name, full_form(name)} if precision else ():
                found[form] = max(filter(None, (precision, found.get(form))))
        if self.filters:
            images = (each.memory for each in self.calls[0].arguments if each.memory)
            found["read_imagef"] = Precision(0, FILTER_ERROR if any(map(is_normalised, images)) else 0)
        return found

    @cached_property
    def filters(self) -> bool:
        """Whether two drivers interpolate between an image's texels."""
        call = self.calls[0]
        if not self.driver or not any(each.memory and each.memory.kind == "image" for each in call.arguments):
            return False
        return any(each.linear for each in call.samplers.values()) or self.kernels[0].source.linear_filter

    @property
    def builtin_error(self) -> float:
        """The share of a typical result by which built-in functions may differ."""
        shares = [each.share for each in self.precisions.values()]
        return max([FILTER_ERROR if self.filters else 0.0, *shares])

    @cached_property
    def rounding(self) -> Rounding:
        """With what the specification allows. Each side may err, in opposite ways."""
        flags = [flags_of(each) for each in self.kernels]
        flushes = {not each.single_fp_config & _DENORM for each in self._devices}
        asked = [bool(each & _FLUSHING) or is_relaxed(each) for each in flags]
        underflow = len(flushes) > 1 or (any(asked) if self.driver else asked[0] != asked[1])
        return Rounding(2 * max((each.steps for each in self.precisions.values()), default=0), underflow)
