"""Rewrites that check a kernel's operations while it runs, on any driver."""
