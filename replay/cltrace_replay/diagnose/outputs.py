"""The names that `cltrace_replay.outputs` had in 1.0.0."""

from cltrace_replay.outputs import OutputDifference, allocation, dtype_of, memory_at, output_difference, recorded

Apart, apart = OutputDifference, output_difference
__all__ = ["Apart", "allocation", "apart", "dtype_of", "memory_at", "recorded"]
