"""Facts about OpenCL. The agent loads this package, so it needs only the standard library and numpy."""
