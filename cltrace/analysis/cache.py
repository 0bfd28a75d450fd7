"""Keeps the result of an analysis with its trace."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from cltrace.model.trace import Trace

Result = TypeVar("Result")


def once_per_trace(analyse: Callable[[Trace], Result]) -> Callable[[Trace], Result]:
    """Like `functools.cache`, but the result is freed with the trace."""

    @wraps(analyse, updated=())
    def cached(trace: Trace) -> Result:
        if analyse not in trace.analyses:
            trace.analyses[analyse] = analyse(trace)
        result: Result = trace.analyses[analyse]
        return result

    return cached
