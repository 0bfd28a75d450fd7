"""What a kernel's text says about its pointer parameters.

This is no compiler. Whatever it can't follow, such as a pointer that is passed on, may be read and written.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from cltrace.model.call import Argument, Call
from cltrace.model.objects import Kernel
from cltrace.model.source_types import plain, without_comments
from cltrace.opencl.constants import Mem

_BRACKET = re.compile(r"[][(){}]")
_MEMBERS = re.compile(r"(?:\s*\.\s*\w+)*\s*")
_UPDATE = re.compile(r"(?:[-+*/%&|^]|<<|>>)=|\+\+|--")
_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(.*)$", re.MULTILINE)
_ASSIGNS = re.compile(r"(?<![=!<>])=(?!=)|\+\+|--|&")
_CONDITIONAL = re.compile(r"\s*#\s*(if|endif)")
_MOVE = re.compile(r"\w\[[^][]*\]=\w+\[[^][]*\]$")
_MAX_MENTIONS = 256


class Usage(NamedTuple):
    """`reads` and `writes` say what may happen; `loads` and `stores` are the subscripts that the text shows."""

    reads: bool = True
    writes: bool = True
    loads: frozenset[str] = frozenset()
    stores: frozenset[str] = frozenset()
    updates: bool = False  # every store is one such as `+=`, which reads first


def closing(text: str, opening: int) -> int:
    """The place after the bracket that closes the one at `opening`."""
    depth = 0
    for bracket in _BRACKET.finditer(text, opening):
        depth += 1 if bracket[0] in "[({" else -1
        if not depth:
            return bracket.end()
    return len(text)


@lru_cache(maxsize=256)
def _body(source: str, name: str) -> str | None:
    text, bodies = plain(source), []
    for found in list(re.finditer(rf"\b{re.escape(name)}\s*\(", text))[:_MAX_MENTIONS]:
        end = closing(text, found.end() - 1)
        if text[end : end + 200].lstrip().startswith("{"):
            start = text.index("{", end)
            bodies.append(text[start : closing(text, start)])
    return bodies[0] if len(bodies) == 1 else None


def body(kernel: Kernel) -> str | None:
    """None where the source is missing, makes the kernel with macros, or defines it twice."""
    return _body(kernel.program.source or "", kernel.name)


@lru_cache(maxsize=1024)
def _usage(source: str, kernel: str, name: str) -> Usage:
    text, word = _body(source, kernel), re.compile(rf"\b{re.escape(name)}\b")
    if text is None or "#include" in text:
        return Usage()
    mentions, words = list(word.finditer(text)), set(re.findall(r"\w+", text))
    macros = _MACRO.findall(plain(source))
    if len(mentions) > _MAX_MENTIONS or any(word.search(meaning) or "##" in meaning for _, meaning in macros):
        return Usage()
    reads = writes = bool(mentions) and any(macro in words and _ASSIGNS.search(meaning) for macro, meaning in macros)
    loads, stores, updates = set(), set(), not writes
    for found in mentions:
        before, end = text[max(found.start() - 40, 0) : found.start()].rstrip(), found.end()
        if not text.startswith("[", end) or re.search(r"(?<!&)&[\s(]*$", before):
            reads, writes, updates = True, True, False
            continue
        subscript = "".join(text[end : closing(text, end)].split())
        while text.startswith("[", end):
            end = _MEMBERS.match(text, closing(text, end)).end()  # type: ignore[union-attr]
        rest = text[end : end + 40].lstrip(") \t\n")
        updated = bool(_UPDATE.match(rest)) or before.endswith(("++", "--"))
        assigned = rest.startswith("=") and not rest.startswith("==")
        if updated or assigned:
            stores.add(subscript)
        if not assigned:
            loads.add(subscript)
        updates &= not assigned
    return Usage(reads or bool(loads), writes or bool(stores), frozenset(loads), frozenset(stores), updates)


def usage(call: Call, argument: Argument) -> Usage:
    """By the text, the parameter's qualifiers and the memory's flags."""
    kernel, parameter = call.kernel, argument.parameter
    if argument.memory is None or kernel is None:
        return Usage(False, False)
    if parameter and parameter.type.startswith("image"):
        return Usage(parameter.access != "write_only", parameter.access != "read_only")
    found = _usage(kernel.program.source or "", kernel.name, parameter.name) if parameter else Usage()
    constant = bool(parameter and (parameter.const or parameter.address == "constant"))
    sealed = constant or bool(argument.memory.flags & Mem.READ_ONLY)
    return found._replace(writes=bool(found.stores) or (found.writes and not sealed))


def usage_of(call: Call, memory: int) -> Usage:
    """Of all a launch's arguments in that memory's allocation together."""
    root = call.trace.objects.extent(memory).root
    found = [usage(call, each) for each in call.arguments if each.memory and each.memory.extent.root == root]
    return Usage(
        any(each.reads for each in found),
        any(each.writes for each in found),
        frozenset().union(*(each.loads for each in found)),
        frozenset().union(*(each.stores for each in found)),
    )


def only_moves(kernel: Kernel, name: str) -> bool:
    """Whether each statement with that array copies an element from one array to another."""
    statements = [each for each in re.split(r"[;{}]", body(kernel) or "") if re.search(rf"\b{re.escape(name)}\b", each)]
    return bool(statements) and all(_MOVE.search("".join(each.split())[-400:]) for each in statements)


def may_write(call: Call, memory: int) -> bool:
    """Whether any call may change that memory's allocation."""
    if call.category == "launch":
        return not call.status and usage_of(call, memory).writes
    extent = call.trace.objects.extent
    return any(each.writes and extent(each.memory).root == extent(memory).root for each in call.accesses)


def unconditional_lines(source: str) -> list[tuple[int, str]]:
    """The numbered lines outside every `#if`, without comments."""
    lines, depth = [], 0
    for number, line in enumerate(without_comments(source).split("\n"), 1):
        if found := _CONDITIONAL.match(line):
            depth += 1 if found[1] == "if" else -1
        elif depth <= 0:
            lines.append((number, line))
    return lines
