"""The `.cltrace` file, as docs/format.md specifies it."""
