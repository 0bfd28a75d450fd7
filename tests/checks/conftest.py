import json

import pytest

from support.running import cli_json


@pytest.fixture(scope="session")
def pocl_json():
    return json.dumps(next(each for each in cli_json("devices")["devices"] if "Portable" in each["platform"]))


@pytest.fixture(scope="session")
def devices_file(tmp_path_factory, pocl_json):
    """Writes what `cltrace devices --json` would print for devices that differ from PoCL's in these properties."""

    def write(*changes):
        devices = [{**json.loads(pocl_json), "position": f"0:{place}"} for place in range(len(changes))]
        for device, change in zip(devices, changes, strict=True):
            device["properties"].update({"name": "Small GPU", **change})
        path = tmp_path_factory.mktemp("devices") / "devices.json"
        path.write_text(json.dumps({"devices": devices}))
        return path

    return write
