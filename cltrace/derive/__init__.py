"""Traces made from other traces."""

from cltrace.derive.redacting import redact
from cltrace.derive.trimming import trim

__all__ = ["redact", "trim"]
