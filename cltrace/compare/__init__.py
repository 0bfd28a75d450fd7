"""Compares two traces, and finds the first command whose status or output differs."""

from cltrace.compare.difference import Difference, judge
from cltrace.compare.engine import compare, diff, rejudge
from cltrace.compare.pattern import describe_pattern
from cltrace.compare.reruns import Rerunner, StoredReruns
from cltrace.compare.results import Change, Comparison, Counts, Divergence, Excuse, Excused, Outcome
from cltrace.compare.tolerance import Rounding, Tolerance, ToleranceRule

__all__ = [
    "Change",
    "Comparison",
    "Counts",
    "Difference",
    "Divergence",
    "Excuse",
    "Excused",
    "Outcome",
    "Rerunner",
    "Rounding",
    "StoredReruns",
    "Tolerance",
    "ToleranceRule",
    "compare",
    "describe_pattern",
    "diff",
    "judge",
    "rejudge",
]
