"""The pytest plugin's options and marker. With neither in use, it loads nothing more. See docs/ci.md."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pytest

_MARKER = (
    "cltrace(path=None, *, exact=False, rtol=None, atol=0, rms=None, fail_on=()): "
    "compare the test's OpenCL calls with a stored trace."
)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("cltrace").addoption
    add("--cltrace", metavar="DIR", help="Keep an OpenCL trace of each failing test.")
    add("--cltrace-diagnose", action="store_true", help="Diagnose each failing test, and print the findings with it.")
    add("--cltrace-update", action="store_true", help="Store the traces of passing tests that are marked cltrace.")
    add("--cltrace-device", metavar="D", help="The device for experiments. By default, the one that the test used.")
    add("--cltrace-budget", metavar="SECONDS", type=float, default=60.0, help="How long a diagnosis may take (60).")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER)
    if not config.getoption("--cltrace-budget") >= 0:
        raise pytest.UsageError("--cltrace-budget takes a number of seconds, 0 or more.")
    if any(map(config.getoption, ("--cltrace", "--cltrace-diagnose"))):
        _activate(config)


def pytest_collection_finish(session: pytest.Session) -> None:
    if any(item.get_closest_marker("cltrace") for item in session.items):
        _activate(session.config)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    for reports in list(terminalreporter.stats.values()):
        for note in filter(None, (getattr(each, "cltrace_note", None) for each in reports)):
            terminalreporter.line(f"cltrace: {note}")


def _activate(config: pytest.Config) -> None:
    from cltrace import CltraceError
    from cltrace_recorder.testing.hooks import Options, TestRecorder

    if config.pluginmanager.has_plugin(TestRecorder.NAME):
        return
    folder = config.getoption("--cltrace")
    options = Options(
        Path(folder).absolute() if folder else None,
        *(config.getoption(f"--cltrace-{name}") for name in ("diagnose", "update", "device", "budget")),
    )
    try:
        options.check()
    except CltraceError as error:
        raise pytest.UsageError(str(error)) from None
    config.pluginmanager.register(TestRecorder(options), TestRecorder.NAME)
