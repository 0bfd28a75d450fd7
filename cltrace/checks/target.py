"""The names that `cltrace.checks.checked_device` had in 1.0.0."""

from cltrace.checks.checked_device import CheckedDevice, version

Target = CheckedDevice
__all__ = ["Target", "version"]
