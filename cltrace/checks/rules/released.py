"""Launches with an argument that the program has released. A kernel does not keep its arguments alive."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cltrace.analysis.launches import launch_groups
from cltrace.checks.evidence import named
from cltrace.checks.finding import Finding, Kind
from cltrace.model.call import Argument, Call
from cltrace.model.objects import Memory, Object
from cltrace.model.trace import Trace

_LOOKED_AT = 64  # launches of the kernel after the release


def released_arguments(trace: Trace) -> Iterator[Finding]:
    for first, last, _ in launch_groups(trace):
        for argument in first.arguments:
            given = trace.objects.get(argument.given.object)
            release = trace.find(given.released) if given else None
            if given and release and release.index < last:
                launch = _first_use_after(first, argument, release)
                if launch and not _was_revived(launch, given):
                    yield _finding(launch, argument, given, release)


def _first_use_after(like: Call, argument: Argument, release: Call) -> Call | None:
    calls, start = like.trace.calls, max(release.position, like.position)
    later = np.flatnonzero((calls.mask("launch") & (calls.kernel == calls.kernel[like.position]))[start:]) + start
    launches = (calls[at] for at in later[:_LOOKED_AT].tolist())
    return next((each for each in launches if argument.raw in each.args["kernel_args"]), None)


def _was_revived(launch: Call, given: Object) -> bool:
    """Whether the recorder followed the object again, as it does when a query returns one with no wrapper left."""
    finished = launch.execution_status is not None
    return any(each.memory == given.id and (each.known or finished) for each in launch.snapshots())


def _finding(launch: Call, argument: Argument, given: Object, release: Call) -> Finding:
    memory = given if isinstance(given, Memory) else None
    how = "when Python dropped its last reference" if release.implicit else "by the program"
    pooled = bool(memory and memory.pooled)
    risk = "The pool may have handed it out again." if pooled else "The launch may get whatever took its place."
    return Finding(
        launch,
        Kind.RELEASED_ARGUMENT,
        "warning" if pooled else "error",
        f"The argument {argument.name!r} was released {how}, in {named(release)}. {risk}",
        "Keep a reference to it until the launch is enqueued: setting an argument does not.",
        argument.name,
        memory.id if memory else None,
        (release.index,),
    )
