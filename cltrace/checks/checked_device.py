"""The device that a trace is checked against, and what is known of how the program fares there."""

from __future__ import annotations

import re
from dataclasses import dataclass

from cltrace.model.call import Call
from cltrace.model.device import Device
from cltrace.model.facts import KernelLimits
from cltrace.model.objects import Context, Kernel
from cltrace.model.trace import Trace


@dataclass(frozen=True)
class CheckedDevice:
    """With no `device`, each call's own. `ran` is a recording or replay made there, if there is one."""

    device: Device | None
    ran: Trace | None

    def device_for(self, call: Call) -> Device | None:
        """The device whose limits apply to the call. For a context's object, that is its busiest device."""
        if self.device or call.device:
            return self.device or call.device
        objects, args = call.trace.objects, call.args
        if "device" in args:
            return objects.device(args["device"])
        owner = args.get("buffer") or args.get("program")
        context = objects.get(args.get("context") or (objects[owner].context if owner else 0))
        members = context.device_ids if isinstance(context, Context) else ()
        return next((device for device in call.trace.devices if device.id in members), None)

    def counterpart(self, call: Call) -> Call | None:
        """The same call in the run on that device."""
        there = self.ran.find(call.index) if self.ran else None
        return there if there and there.name == call.name and not there.skipped else None

    def accepted(self, call: Call) -> bool:
        there = self.counterpart(call)
        return bool(there and there.ok and not there.execution_status)

    def refused(self, call: Call) -> bool:
        there = self.counterpart(call)
        return bool(there and (there.status or there.execution_status))

    def reaction(self, call: Call) -> str:
        """What the driver did about the call, as a sentence to append to a message."""
        there = self.counterpart(call)
        if there and there.status:
            return f" The call failed with {there.status_name}."
        return " The driver did not object, but need not make it work." if self.accepted(call) else ""

    def kernel_limits(self, call: Call) -> KernelLimits:
        kernel = self.ran.objects.get(call.args["kernel"]) if self.ran else None
        return kernel.limits_on(call.device) if isinstance(kernel, Kernel) and call.device else KernelLimits()


def version(device: Device, key: str = "version") -> tuple[int, int] | None:
    found = re.search(r"(\d{1,3})\.(\d{1,3})", device.properties.get(key, ""))
    return (int(found[1]), int(found[2])) if found else None
