"""`pytest --cltrace DIR` keeps a trace of each failing test. Without the option, this loads nothing."""

from __future__ import annotations

import re
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from cltrace_recorder.service import Service

_MAX_NAME = 150


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("cltrace").addoption("--cltrace", metavar="DIR", help="Keep an OpenCL trace of each failing test.")


def pytest_configure(config: pytest.Config) -> None:
    if folder := config.getoption("--cltrace"):
        from cltrace.errors import CltraceError
        from cltrace.store.output import check_writable

        path = Path(folder).absolute()
        try:
            path.mkdir(parents=True, exist_ok=True)
            check_writable(path / "test.cltrace")
        except (OSError, CltraceError):
            raise pytest.UsageError(f"Can't write traces into {folder}. Give --cltrace another folder.") from None
        config.pluginmanager.register(_Keeper(path))


class _Keeper:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._service: Service | None = None
        self._failed = False
        self._kept: list[Path] = []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        """The trace takes in the test's fixtures, and has its name from the start in case the process dies."""
        from cltrace.store.output import claim_unused
        from cltrace_recorder.block import recording
        from cltrace_recorder.choices import Choices
        from cltrace_recorder.service import Service

        self._service = self._service or Service()
        name = re.sub(r"[^\w.=-]+", "-", f"{item.path.stem}-{item.nodeid.partition('::')[2]}").strip("-")
        path, self._failed = claim_unused(self._folder / f"{name[:_MAX_NAME]}.cltrace"), False
        with recording(self._service, path, Choices()) as written:
            yield
        if self._failed and written:
            self._kept.append(path)
        else:
            path.unlink(missing_ok=True)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failed |= report.failed

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for path in self._kept:
            terminalreporter.line(f"cltrace: kept {path}")

    def pytest_unconfigure(self) -> None:
        if self._service:
            self._service.__exit__()
