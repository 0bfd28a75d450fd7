"""A project's `[tool.cltrace]` table: tolerances, findings to accept, and what else should fail. See docs/ci.md."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cltrace.checks.acceptance import Accepted
from cltrace.checks.finding import KINDS
from cltrace.compare.tolerance import Tolerance, ToleranceRule
from cltrace.conditions import FailOn
from cltrace.errors import CltraceError
from cltrace.text import listed

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_NUMBERS = ("rtol", "atol", "rms")


@dataclass(frozen=True)
class Config:
    """`path` is the file that it was read from, and `fail_on_source` says who asked for `fail_on`."""

    tolerance: Tolerance = Tolerance()
    accept: tuple[Accepted, ...] = ()
    fail_on: frozenset[FailOn] = frozenset()
    path: Path | None = None
    fail_on_source: str = "--fail-on"

    def overridden(
        self, tolerance: Tolerance | None = None, fail_on: Collection[FailOn] = (), source: str = "--fail-on"
    ) -> Config:
        """With the choices of the command line, or of another `source`, in place of the file's."""
        config = replace(self, tolerance=tolerance or self.tolerance)
        return replace(config, fail_on=frozenset(fail_on), fail_on_source=source) if fail_on else config


def find(folder: Path | None = None) -> Config:
    """From the nearest pyproject.toml in or above the folder, which is the working directory by default."""
    try:
        start = (folder or Path()).absolute()
    except FileNotFoundError:  # the working directory was removed
        return Config()
    for each in start, *start.parents:
        if os.path.isfile(path := each / "pyproject.toml"):
            return _read(path) or Config()
    return Config()


def load(path: str | os.PathLike[str]) -> Config:
    """From a TOML file, which must have the table."""
    config = _read(Path(path))
    if config is None:
        raise CltraceError(f"{path} has no [tool.cltrace] table. Add one, or choose another file.")
    return config


def parse_conditions(words: Iterable[str], what: str) -> frozenset[FailOn]:
    """Each word may be several, with commas between them. `what` names them in an error."""
    known = {each.value: each for each in FailOn}
    given = [part.strip() for word in words for part in word.split(",")]
    for word in given:
        if word not in known:
            raise CltraceError(f"{what} takes {listed(known, 'or')}, not {word!r}.")
    return frozenset(known[word] for word in given)


def _read(path: Path) -> Config | None:
    try:
        tools = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("tool")
    except OSError as error:
        raise CltraceError(f"Can't read {path}: {error.strerror}. Choose another with --config.") from None
    except UnicodeDecodeError:
        raise CltraceError(f"{path} is not in UTF-8, as TOML must be. Save it so, or give --no-config.") from None
    except tomllib.TOMLDecodeError as error:
        raise CltraceError(f"{path} is not valid TOML: {error}. Correct it, or give --no-config.") from None
    if not isinstance(tools, dict) or "cltrace" not in tools:
        return None
    table = _Table(tools["cltrace"], f"{path}: tool.cltrace", ("fail-on", "tolerance", "accept"))
    rules = tuple(map(_rule, table.entries("tolerance", ("kernel", "arg", "exact", *_NUMBERS))))
    accept = tuple(map(_acceptance, table.entries("accept", ("kind", "kernel", "arg", "file", "reason"))))
    fail_on = parse_conditions(table.words("fail-on"), f"{table.name}.fail-on")
    return Config(Tolerance(rules=rules), accept, fail_on, path, f"fail-on in {path}")


def _rule(table: _Table) -> ToleranceRule:
    exact, (rtol, atol, rms) = table.flag("exact"), map(table.number, _NUMBERS)
    if exact and (rtol, atol, rms) != (None, None, None):
        raise CltraceError(f"{table.name}.exact allows no tolerance. Leave out either it or rtol, atol and rms.")
    return ToleranceRule(table.text("kernel") or "*", table.text("arg"), Tolerance(exact, rtol, atol or 0.0, rms))


def _acceptance(table: _Table) -> Accepted:
    kind = table.text("kind")
    if kind is None or kind not in KINDS:
        problem = "is missing" if kind is None else f"can't be {kind!r}"
        raise CltraceError(f"{table.name}.kind {problem}. Choose from: {', '.join(sorted(KINDS))}.")
    return Accepted(kind, table.text("kernel"), table.text("arg"), table.text("file"), table.text("reason") or "")


class _Table:
    """A TOML table whose values are checked as they are taken. `name` says where it is, for errors."""

    def __init__(self, values: Any, name: str, keys: Collection[str]) -> None:
        if not isinstance(values, dict):
            raise CltraceError(f"{name} must be a table, with keys such as {listed(keys, 'or')}.")
        self._values: Mapping[str, Any] = values
        self.name = name
        for key in values:
            if key not in keys:
                raise CltraceError(f"{name} has no key {key!r}. Its keys are {listed(keys)}.")

    def _wrong(self, key: str, wanted: str) -> CltraceError:
        return CltraceError(f"{self.name}.{key} takes {wanted}, not {self._values[key]!r}.")

    def text(self, key: str) -> str | None:
        value = self._values.get(key)
        if value is not None and not (isinstance(value, str) and value.strip()):
            raise self._wrong(key, "some text in quotes")
        return value.strip() if value else None

    def flag(self, key: str) -> bool:
        value = self._values.get(key, False)
        if not isinstance(value, bool):
            raise self._wrong(key, "true or false")
        return value

    def number(self, key: str) -> float | None:
        value = self._values.get(key)
        if value is not None and not (type(value) in (int, float) and 0 <= value < math.inf):
            raise self._wrong(key, "a finite number, 0 or more and without quotes")
        return value

    def words(self, key: str) -> list[str]:
        words = self._listed(key)
        if not all(isinstance(each, str) for each in words):
            raise self._wrong(key, "a list of words in quotes")
        return words

    def entries(self, key: str, keys: Collection[str]) -> Iterator[_Table]:
        for number, values in enumerate(self._listed(key), 1):
            yield _Table(values, f"{self.name}.{key}[{number}]", keys)

    def _listed(self, key: str) -> list[Any]:
        """One value may stand for a list of one."""
        value = self._values.get(key, [])
        return value if isinstance(value, list) else [value]
