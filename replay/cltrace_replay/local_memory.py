"""Rewrites a kernel so that its local memory starts with known bytes. No call can do that."""

from __future__ import annotations

import re
from dataclasses import replace

from cltrace.checks.source import body
from cltrace.model.call import Call
from cltrace.model.source_types import plain
from cltrace_replay.edits import Edits

_ALIAS = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+(?:__)?local[ \t]*$", re.MULTILINE)
_STATEMENT = re.compile(r"#.*|[{}]|[^;{}#]+;?")
_BRACKETED = re.compile(r"\[[^][]*\]|__attribute__\s*\(\([^;]{0,80}?\)\)\)?")
_ITEM = "get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2))"
_ITEMS = "get_local_size(0) * get_local_size(1) * get_local_size(2)"


def _filling(address: str, size: object, byte: int) -> str:
    return (
        f" for (size_t cltrace_at = {_ITEM}; cltrace_at < {size}; cltrace_at += {_ITEMS})"
        f" ((volatile __local uchar *){address})[cltrace_at] = {byte}; barrier(CLK_LOCAL_MEM_FENCE); "
    )


def _declared(text: str, keywords: set[str]) -> list[tuple[int, str]]:
    """Each local variable, and where its declaration ends, while all work-items are sure to get that far."""
    found, depth = [], 0
    for statement in _STATEMENT.finditer(text):
        code = _BRACKETED.sub("", statement[0]).strip()
        depth += (code == "{") - (code == "}")
        words = set(re.findall(r"\w+", code))
        if {"return", "goto"} & words:
            break
        if depth == 1 and keywords & words and code.endswith(";") and not re.search(r"[#*=(]", code):
            found += [(statement.end(), name) for name in re.findall(r"(\w+)\s*[,;]", code)]
    return found


def with_local_bytes(call: Call, byte: int, edits: Edits = Edits()) -> Edits | None:
    """None if the kernel shows no local memory, or its source is being replaced."""
    kernel = call.kernel
    text = body(kernel) if kernel else None
    if kernel is None or text is None or kernel.program.id in edits.sources:
        return None
    source = plain(kernel.program.source or "")
    given = [each for each in call.arguments if each.kind == "local" and each.parameter]
    fills = [(1, _filling(each.name, each.raw[1], byte)) for each in given]
    for end, name in _declared(text, {"local", "__local", *_ALIAS.findall(source)}):
        fills.append((end, _filling(f"&{name}", f"sizeof {name}", byte)))
    if not fills or source.count(text) > 1:
        return None
    filled = text
    for end, code in reversed(fills):
        filled = filled[:end] + code + filled[end:]
    return replace(edits, sources={**edits.sources, kernel.program.id: source.replace(text, filled)})
