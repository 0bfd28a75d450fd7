"""The names that the classes of `cltrace.capture.queues` had in 1.0.0."""

from cltrace.capture.queues import DeviceResources, TrackedQueue

Lane, Station = TrackedQueue, DeviceResources
