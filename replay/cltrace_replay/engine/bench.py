"""The names that `cltrace_replay.engine.trials` had in 1.0.0."""

from cltrace_replay.engine.trials import TrialRunner

Bench = TrialRunner
