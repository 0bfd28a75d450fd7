"""Names for memory that the program gave none."""

import re

# pyopencl's generated kernels take an array `b` as `b__base`, and prefix their own names to keep them apart.
_GENERATED = re.compile(r"(?:pcl_|psc_)?(.+?)(?:__base)?", re.DOTALL)


def buffer_name(parameter: str) -> str:
    """The name for memory that was first given to a kernel as this parameter."""
    found = _GENERATED.fullmatch(parameter)
    return found[1] if found else parameter
