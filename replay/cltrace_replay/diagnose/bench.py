"""The names that `cltrace_replay.diagnose.investigation` had in 1.0.0."""

from cltrace_replay.diagnose.investigation import Investigation, OutOfTime, StoredRun

Bench = Investigation
Witness = StoredRun
__all__ = ["Bench", "OutOfTime", "Witness"]
