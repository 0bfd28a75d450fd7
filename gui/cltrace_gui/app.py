"""Starts the app. Qt is loaded only once it is known that it can be."""

from __future__ import annotations

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

from cltrace.errors import CltraceError
from cltrace.model.trace import Trace
from cltrace_gui.models.navigation import open_pair
from cltrace_gui.system_libraries import missing_packages


def has_display() -> bool:
    platform = os.environ.get("QT_QPA_PLATFORM", "")
    if platform.startswith(("offscreen", "minimal")):
        return False
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def _check_system(windowed: bool) -> None:
    if windowed and not has_display():
        raise CltraceError("There is no display for a window. Save a picture with --screenshot PNG.")
    x11 = windowed and not os.environ.get("WAYLAND_DISPLAY")
    if missing := missing_packages(x11):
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
