"""The kernels whose source the parser could not read."""

from __future__ import annotations

import numpy as np

from cltrace.analysis.cache import once_per_trace
from cltrace.model.state import Mask
from cltrace.model.trace import Trace

_LISTED = 4


@once_per_trace
def unread_sources(trace: Trace) -> list[str]:
    """A sentence for each reason. Kernels that were never launched, or that have no source, don't count."""
    return unread_sources_of(trace, np.ones(len(trace.calls), np.bool_))


def unread_sources_of(trace: Trace, chosen: Mask) -> list[str]:
    """For the launches among these calls."""
    names: dict[str, dict[str, None]] = {}
    for identity in np.unique(trace.calls.kernel[trace.calls.mask("launch") & chosen]).tolist():
        kernel = trace.objects.kernel(identity)
        has_source = kernel.build and any(each.program.source is not None for each in kernel.build.compiled)
        if has_source and kernel.source.problem:
            names.setdefault(kernel.source.problem, {})[kernel.name] = None
    return [
        f"the source of {', '.join(list(kernels)[:_LISTED])}{', …' if len(kernels) > _LISTED else ''} could not be "
        f"read ({problem}), so only the driver's account of the arguments is used"
        for problem, kernels in names.items()
    ]
