"""`pytest --cltrace DIR` keeps a trace of each failing test."""
