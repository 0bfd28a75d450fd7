"""Facts about one trace, which checks, comparison, replay and export share. Nothing here runs a kernel or judges."""
