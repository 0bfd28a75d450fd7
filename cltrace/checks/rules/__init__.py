"""A rule takes a `Survey` and yields findings. One that depends on the device takes a `CheckedDevice` too."""
