"""The names that 1.0.0 had here."""

from cltrace.analysis.states import Held, differ, spans_over, state_of, suspects
from cltrace.compare.pairs import departures

__all__ = ["Held", "departures", "differ", "spans_over", "state_of", "suspects"]
