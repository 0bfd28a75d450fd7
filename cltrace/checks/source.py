"""Where 1.0.0 had what is now in `cltrace.analysis.usage`."""

from cltrace.analysis.usage import Usage, body, may_write, only_moves, usage, usage_of

__all__ = ["Usage", "body", "may_write", "only_moves", "usage", "usage_of"]
