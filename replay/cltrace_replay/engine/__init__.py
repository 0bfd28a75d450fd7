"""What runs in a replay's child process, with the drivers."""


class Unreplayable(Exception):
    """A call can't be made here. Its argument says why."""
