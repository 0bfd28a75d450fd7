"""Compares two traces, and finds the first command whose status or output differs."""

from cltrace.compare.elements import Difference, judge
from cltrace.compare.engine import compare, diff, rejudge
from cltrace.compare.pattern import describe_pattern
from cltrace.compare.reruns import Rerunner, StoredReruns
from cltrace.compare.results import Change, Comparison, Counts, Divergence, Outcome
from cltrace.compare.tolerance import Tolerance, ToleranceRule

__all__ = [
    "Change",
    "Comparison",
    "Counts",
    "Difference",
    "Divergence",
    "Outcome",
    "Rerunner",
    "StoredReruns",
    "Tolerance",
    "ToleranceRule",
    "compare",
    "describe_pattern",
    "diff",
    "judge",
    "rejudge",
]
