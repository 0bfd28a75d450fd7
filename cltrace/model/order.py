"""Where `cltrace.analysis.order` was in 1.0.0."""

from cltrace.analysis.order import Order

__all__ = ["Order"]
