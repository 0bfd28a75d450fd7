"""The verdict that each kernel of a comparison would get by itself."""

from cltrace.compare import Outcome
from cltrace.compare.report import by_kernel


def verdicts_by_kernel(comparison):
    """For a comparison that went on past the first divergence."""
    names = {each.kernel.name for each in comparison.a.launches}
    return {name: _verdict(outcomes) for name, outcomes in by_kernel(comparison).items() if name in names}


def _verdict(outcomes):
    if Outcome.WRONG in outcomes:
        return "diverged"
    return "inconclusive" if Outcome.UNSETTLED in outcomes or Outcome.NOT_COMPARED in outcomes else "match"
