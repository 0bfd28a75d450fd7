"""A kernel's parameters, read from its source.

Drivers name them only for a program that was built from source with -cl-kernel-arg-info. One from pyopencl's
binary cache, or from before a recording began, was not.
"""

from __future__ import annotations

import re

from cltrace.model.source_types import SourceTypes
from cltrace.source.accesses import space_of
from cltrace.source.tree import Form, Space, Variable

Declared = tuple[str, str, str, str, bool]  # the fields of a Parameter


def declared(parameter: Variable) -> Declared:
    """As a driver would give it."""
    is_pointer, space = parameter.type.form is Form.POINTER, space_of(parameter)
    base = parameter.type.element if is_pointer and parameter.type.element else parameter.type
    name = re.sub(r"^unsigned (?=char|short|int|long)", "u", base.written or base.name)
    const = is_pointer and (base.const or space is Space.CONSTANT)
    return parameter.name, f"{name}*" if is_pointer else name, space.value, base.access, const


class Signatures(SourceTypes):
    def of(self, kernel: str, count: int) -> list[Declared]:
        """Empty unless the source can be read, and gives the kernel that many parameters."""
        found = (unit.functions[kernel] for unit in self._units if kernel in unit.functions and not unit.problem)
        return next(([*map(declared, each.parameters)] for each in found if len(each.parameters) == count), [])
