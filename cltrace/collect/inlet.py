"""The name that `cltrace.collect.spool_reader.SpoolReader` had in 1.0.0."""

from cltrace.collect.spool_reader import SpoolReader

Inlet = SpoolReader
