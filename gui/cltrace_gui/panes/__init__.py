"""The panes around the buffer. Each follows the session's selected call."""
