"""Turns what a process sends through its spool into a trace file."""
