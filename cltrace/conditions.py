"""Results that pass by default, and that a CI job may choose to fail on."""

from enum import Enum


class FailOn(str, Enum):
    """The values are the words that `--fail-on` takes."""

    WARNING = "warning"
    DRIFT = "drift"
    NONDETERMINISTIC = "nondeterministic"
    NOT_COMPARED = "not-compared"
