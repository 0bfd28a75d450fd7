"""`cltrace devices`."""

from __future__ import annotations

from cltrace.cli import options
from cltrace.cli.output import show, show_json


def command(as_json: options.AsJson = False) -> None:
    """List every device, its driver and its limits."""
    from cltrace.summary import device_lines
    from cltrace_replay.devices import list_devices

    devices = list_devices()
    if as_json:
        show_json({"devices": [device.to_json() for device in devices]})
        return
    for device in devices:
        show(f"{device.position:6}" + f"\n{'':6}".join(device_lines(device)))
