"""The part of the recorder that runs inside the program. It needs only the program's own pyopencl and numpy."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from cltrace_recorder.agent import hooks, interruptions, patching
from cltrace_recorder.agent.process import PROCESS


def start(binding: Any, settings: Mapping[str, Any], late: bool = False) -> None:
    """Records from the next OpenCL call on. `late`: pyopencl has been imported, and holds copies of functions."""
    if PROCESS.driver is None:
        PROCESS.bind(binding)
        patching.install(binding, hooks.ALL, late)
        interruptions.pass_on_from_finalizers()
    PROCESS.settings = settings


def start_from_environment(binding: Any) -> None:
    start(binding, json.loads(os.environ["CLTRACE_RECORDING"]))


def stop(exiting: bool = False, error: BaseException | None = None) -> None:
    """Ends the recording. The hooks stay, and pass calls through."""
    PROCESS.stop(exiting, error)
