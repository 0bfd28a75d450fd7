"""Looks at a launch statement by statement: for `cltrace inspect`, and for the first statement that differs."""
