"""Starts the app. Qt is loaded only once it is known that it can be."""

from __future__ import annotations

import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

from cltrace.errors import CltraceError
from cltrace.model.trace import Trace
from cltrace_gui.models.navigation import open_pair

# What Qt's wheels need from the system, and the Debian package that has each.
_ALWAYS = {
    "libGL.so.1": "libgl1",
    "libEGL.so.1": "libegl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1 fonts-dejavu-core",
    "libxkbcommon.so.0": "libxkbcommon0",
}
_FOR_X11 = {
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-shape.so.0": "libxcb-shape0",
}


def has_display() -> bool:
    platform = os.environ.get("QT_QPA_PLATFORM", "")
    if platform.startswith(("offscreen", "minimal")):
        return False
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def missing_packages(libraries: dict[str, str]) -> list[str]:
    """Qt aborts the process when one is missing, and does not always say which."""
    missing = []
    for library, package in libraries.items():
        try:
            ctypes.CDLL(library)
        except OSError:
            missing.append(package)
    return missing


def _check_system(windowed: bool) -> None:
    if windowed and not has_display():
        raise CltraceError("There is no display for a window. Save a picture with --screenshot PNG.")
    x11 = windowed and not os.environ.get("WAYLAND_DISPLAY")
    if sys.platform == "linux" and (missing := missing_packages(_ALWAYS | (_FOR_X11 if x11 else {}))):
        raise CltraceError(f"The app needs system libraries. On Debian or Ubuntu: sudo apt install {' '.join(missing)}")


def prepare(path: Path | None, other: Path | None, windowed: bool) -> tuple[Trace | None, Trace | None]:
    """Reads the traces while Qt loads. A bad file is reported before a missing display or library."""
    with ThreadPoolExecutor(1) as pool:
        opening = pool.submit(lambda: open_pair(path, other) if path else (None, None))
        try:
            _check_system(windowed)
            import_module("cltrace_gui.launch")
        except ImportError as error:
            raise CltraceError(
                f"The app can't load Qt: {error}. Install what is missing; the other commands don't need it."
            ) from None
        finally:
            traces = opening.result()
    return traces


def run(
    path: Path | None = None, other: Path | None = None, call: int | None = None, screenshot: Path | None = None
) -> int:
    """Shows a trace, or two compared, until the window is closed. A screenshot needs no display."""
    if call is not None and not path:
        raise CltraceError("--call needs a trace. Write: cltrace view FILE --call N")
    trace, second = prepare(path, other, windowed=screenshot is None)
    if trace and call is not None:
        trace.call(call)
    from cltrace_gui import launch

    if screenshot:
        launch.take_screenshot(screenshot, trace, second, call)
        return 0
    return launch.show(trace, second, call)
