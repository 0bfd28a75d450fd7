"""Reads a build's options as most drivers do."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

_WORD = re.compile(r'(?:\\[" ]|"(?:\\"|[^"])*"?|[^\s"])+')
_QUOTING = re.compile(r'\\([" ])|"')
_WITH_VALUE = ("-D", "-U", "-I")


class BuildOptions(NamedTuple):
    defines: dict[str, str]  # a name may have parameters: `MAX(a,b)`
    undefines: list[str]  # those that no -D defined
    folders: list[str]
    others: list[str]


def split_options(options: str) -> list[str]:
    """Double quotes group, and a backslash protects a double quote or a space. Single quotes are text."""
    words = iter([_QUOTING.sub(lambda found: found[1] or "", word) for word in _WORD.findall(options)])
    return [word + next(words, "") if word in _WITH_VALUE else word for word in words]


def join_options(words: Iterable[str]) -> str:
    """The reverse of `split_options`."""
    escaped = (word.replace('"', '\\"') for word in words)
    return " ".join(f'"{word}"' if re.search(r"\s", word) else word for word in escaped)


def parse_options(options: str) -> BuildOptions:
    parsed = BuildOptions({}, [], [], [])
    for word in split_options(options):
        flag, rest = word[:2], word[2:]
        if flag == "-D" and rest:
            name, equals, value = rest.partition("=")
            parsed.defines[name] = value if equals else "1"
        elif flag == "-U" and rest:
            if parsed.defines.pop(rest, None) is None:
                parsed.undefines.append(rest)
        elif flag == "-I":
            parsed.folders.append(rest)
        else:
            parsed.others.append(word)
    return parsed
