"""The buffer pane, and its four views of the same bytes."""
