"""The folder that `cltrace record` puts on PYTHONPATH."""
