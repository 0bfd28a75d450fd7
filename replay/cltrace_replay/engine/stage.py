"""The names that `cltrace_replay.engine.objects` had in 1.0.0."""

from cltrace_replay.engine.objects import LiveKernel, LiveObjects, work_sizes

Kernel = LiveKernel
Stage = LiveObjects
__all__ = ["Kernel", "Stage", "work_sizes"]
