"""The names that `cltrace_replay.engine.trial_memory` had in 1.0.0."""

from cltrace_replay.engine.trial_memory import TrialMemory

Layout = TrialMemory
