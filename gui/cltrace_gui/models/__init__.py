"""View models: what each pane shows, in plain Python, with no Qt."""
