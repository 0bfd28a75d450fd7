"""The names that `cltrace_replay.engine.device` had in 1.0.0."""

from cltrace_replay.engine.device import ReplayDevice

Target = ReplayDevice
