"""The names that 1.0.0 had here."""

from cltrace.analysis.usage import Usage, body, may_write, only_moves, usage, usage_of
from cltrace.source.reading import read
from cltrace.source.tokens import closing
from cltrace.source.tree import Request

__all__ = ["Usage", "body", "closing", "may_write", "only_moves", "unconditional_lines", "usage", "usage_of"]


def unconditional_lines(source: str) -> list[tuple[int, str]]:
    """The numbered lines that the preprocessor keeps when it is given no macros."""
    return [(place.line, text) for place, text in read(Request((("", source),))).lines()]
