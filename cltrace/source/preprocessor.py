"""Runs pcpp over a source, with a map from each line of the result to the line that it came from."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import pcpp
import pcpp.parser

from cltrace.opencl.build_options import parse_options
from cltrace.opencl.directives import find_directives
from cltrace.source.predefined import standard_macros
from cltrace.source.tokens import TOKEN, would_join
from cltrace.source.tree import Place, Request

_TYPES = {"space": "CPP_WS", "block_comment": "CPP_COMMENT1", "line_comment": "CPP_COMMENT2", "name": "CPP_ID"}
_TYPES |= {"number": "CPP_INTEGER", "string": "CPP_STRING", "character": "CPP_CHAR"}
_OPERATORS = {
    pattern.replace("\\", ""): name[2:]
    for name, pattern in vars(pcpp.parser).items()
    if name.startswith("t_CPP_") and isinstance(pattern, str)
}
_SPLICE = re.compile(r"\\[ \t]*\n")
# Those that bear on the code. Others can make a compiler look at files.
_KEPT_PRAGMA = re.compile(r"(OPENCL|STDC|(no)?unroll|pack|clang (loop|fp))\b")
_MAX_INCLUDE_DEPTH = 64
_MAX_EXPANDED = 2_000_000  # tokens
_MAX_LINE = 400


class PreprocessorError(Exception):
    pass


class _Origin(NamedTuple):
    path: str
    name: str | None  # as `#line` gives it
    shift: int = 0  # from a line's true number to that by `#line`


class _Token:
    __slots__ = "expanded_from", "lexer", "lexpos", "lineno", "source", "type", "value"
    copies = 0

    def __init__(self, type: str | None, value: str, lineno: int = 0, source: Any = None) -> None:
        self.type, self.value, self.lineno, self.source = type, value, lineno, source
        self.expanded_from: list[str] = []

    def __copy__(self) -> _Token:
        _Token.copies += 1
        if _Token.copies > _MAX_EXPANDED:
            raise PreprocessorError("its macros expand to too much text")
        made = _Token(self.type, self.value, self.lineno, self.source)
        made.expanded_from = self.expanded_from[:]
        return made


def _token(found: re.Match[str], line: int = 0) -> _Token:
    return _Token(_TYPES.get(found.lastgroup or "") or _OPERATORS.get(found[0], found[0]), found[0], line)


class _Lexer:
    """In place of pcpp's, which splits `1.0f` so that a macro called `f` breaks it."""

    def input(self, text: str) -> None:
        self._found = TOKEN.finditer(text[1:-1] if _SPLICE.fullmatch(text) else text)

    def token(self) -> _Token | None:
        return next(map(_token, self._found), None)

    def clone(self) -> _Lexer:
        return _Lexer()


class _Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    def __init__(self, request: Request) -> None:
        super().__init__(_Lexer())
        self.undef("__PCPP__")
        self.rewrite_paths: list[Any] = []
        self.auto_pragma_once_enabled = False
        self.texts = {path: re.sub(r"\r\n?", "\n", text).removeprefix("\ufeff") for path, text in request.texts}
        self._includes = {(includer, name): path for includer, name, path in request.includes}
        self._origins: list[_Origin] = []

    def file(self, path: str) -> Iterator[_Token]:
        if len(self._origins) > _MAX_INCLUDE_DEPTH:
            raise PreprocessorError("its includes are nested too deeply")
        self._origins.append(_Origin(path, path or None))
        yield from self.parsegen(self.texts[path], path, path)
        self._origins.pop()

    def group_lines(self, text: str, _: str) -> Iterator[list[_Token]]:
        pieces = _SPLICE.split(text)
        text, seams = "".join(pieces) + "\n", list(accumulate(map(len, pieces[:-1])))
        line, number = [], 1
        for found in TOKEN.finditer(text):
            origin = self._origins[-1]
            token = _token(found, number + bisect_right(seams, found.start()) + origin.shift)
            token.source = origin
            number += token.value.count("\n")
            if found.lastgroup in ("block_comment", "line_comment"):
                token.type, token.value = "CPP_WS", " "
            line.append(token)
            if token.value == "\n":
                self._next_line = token.lineno - origin.shift + 1
                yield line
                line = []

    def include(self, tokens: list[_Token], line: list[_Token]) -> Iterator[_Token]:
        name = "".join(each.value for each in tokens).strip()[1:-1]
        path = self._includes.get((self._origins[-1].path, name))
        if path is None:
            self.on_error(line[0].source, line[0].lineno, f"the trace lacks the file {name}")
        elif path not in self.include_once:
            yield from self.file(path)

    def on_directive_handle(self, directive: _Token, tokens: list[_Token], *_: Any) -> bool:
        if directive.value in ("include_next", "import"):
            raise PreprocessorError(f"it uses #{directive.value}")
        if directive.value == "pragma" and not tokens:
            raise pcpp.OutputDirective(pcpp.Action.IgnoreAndRemove)
        return True

    def on_directive_unknown(self, directive: _Token, tokens: list[_Token], *_: Any) -> bool | None:
        if directive.value == "error":
            self.on_error(directive.source, directive.lineno, "#error " + "".join(each.value for each in tokens))
        elif directive.value == "pragma":
            words = tokens if tokens[0].value in ("OPENCL", "STDC") else self.expand_macros(tokens[:])
            directive.type, directive.value = "pragma", "".join(each.value for each in words)
            return None
        elif directive.value == "line" or directive.value.isdigit():
            given = self.expand_macros(tokens[:]) if directive.value == "line" else [directive, *tokens]
            number, *rest = (each.value for each in given if each.type != "CPP_WS")
            origin = self._origins[-1]
            name = rest[0][1:-1] if rest else origin.name
            self._origins[-1] = _Origin(origin.path, name, int(number) - self._next_line)
        return True

    def on_error(self, origin: Any, line: int, message: str) -> None:
        place = Place(origin.name if isinstance(origin, _Origin) else None, line, "")
        raise PreprocessorError(f"{place.where}: {message}")


def _without_pragma_lines(tokens: Iterable[_Token]) -> Iterator[_Token]:
    """Each `#pragma` line and each `_Pragma("…")` becomes one token."""
    stream = iter(tokens)
    for token in stream:
        if token.value == "#":
            pragma = next((each for each in stream if each.type != "CPP_WS"), token)
            if pragma.type != "pragma":
                raise PreprocessorError(f"line {token.lineno}: a stray #")
            next((each for each in stream if each.value == "\n" and each.type == "CPP_WS"), None)
            yield pragma
        elif token.value == "_Pragma":
            quoted = next((each.value for each in stream if each.type == "CPP_STRING"), '""')
            next((each for each in stream if each.value == ")"), None)
            yield _Token("pragma", quoted[1:-1].replace('\\"', '"'), token.lineno, token.source)
        else:
            yield token


def preprocess(request: Request) -> tuple[str, list[Place]]:
    """The text, in which the only directives are pragmas, and the place of each of its lines."""
    _Token.copies = 0
    preprocessor, options = _Preprocessor(request), parse_options(request.options)
    for name, value in *standard_macros("cl_khr_fp64" in request.extensions), *request.macros, *options.defines.items():
        preprocessor.define(f"{name} {value}".partition("\n")[0])
    for name in options.undefines:
        preprocessor.undef(name)
    originals = {path: text.split("\n") for path, text in preprocessor.texts.items()}
    lines: list[list[str]] = []
    places: list[Place] = []
    current, gap = None, ""
    for token in _without_pragma_lines(preprocessor.file("")):
        if token.type == "CPP_WS":
            gap = " "
            continue
        is_pragma, origin = token.type == "pragma", token.source
        if is_pragma and not _KEPT_PRAGMA.match(" ".join(token.value.split())):
            continue
        if is_pragma or (origin, token.lineno) != current:
            written = originals[origin.path][token.lineno - origin.shift - 1][:_MAX_LINE]
            places.append(Place(origin.name, token.lineno, written.strip()))
            lines.append([written[: len(written) - len(written.lstrip(" \t"))]])
        elif gap or would_join(lines[-1][-1], token.value):
            lines[-1].append(" ")
        lines[-1].append(f"#pragma {token.value}" if is_pragma else token.value)
        current, gap = None if is_pragma else (origin, token.lineno), ""
    text = "\n".join(map("".join, lines))
    if find_directives(text):
        raise PreprocessorError("its macros spell out a directive")
    return text, places or [Place(None, 1, "")]
