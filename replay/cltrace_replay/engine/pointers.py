"""Where `cltrace.analysis.pointers` was in 1.0.0."""

from cltrace.analysis.pointers import InnerPointers

__all__ = ["InnerPointers"]
