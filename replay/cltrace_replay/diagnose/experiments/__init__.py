"""An experiment is a generator over a `Investigation`.

It yields each call before it works on it, so that the budget can be shared out, and adds to `investigation.findings`.
"""
