"""What a launch may do to the memory that it is given."""

from __future__ import annotations

from cltrace.model.call import Argument, Call
from cltrace.model.objects import Kernel
from cltrace.opencl.constants import Mem
from cltrace.source.facts import Usage as Usage


def body(kernel: Kernel) -> str | None:
    """After preprocessing. None where its source can't be read."""
    source = kernel.source
    return None if source.problem else source.unit.text[source.function.body.start : source.function.body.end]


def usage(call: Call, argument: Argument) -> Usage:
    """By the text, the parameter's qualifiers and the memory's flags."""
    kernel, parameter = call.kernel, argument.parameter
    if argument.memory is None or kernel is None:
        return Usage(False, False)
    if parameter and parameter.type.startswith("image"):
        return Usage(parameter.access != "write_only", parameter.access != "read_only")
    found = kernel.source.usage(argument.slot)
    constant = bool(parameter and (parameter.const or parameter.address == "constant"))
    sealed = constant or bool(argument.memory.flags & Mem.READ_ONLY)
    return found._replace(writes=bool(found.stores) or (found.writes and not sealed))


def usage_of(call: Call, memory: int) -> Usage:
    """Of all a launch's arguments in that memory's allocation together."""
    root = call.trace.objects.extent(memory).root
    found = [usage(call, each) for each in call.arguments if each.memory and each.memory.extent.root == root]
    return Usage(
        any(each.reads for each in found),
        any(each.writes for each in found),
        frozenset().union(*(each.loads for each in found)),
        frozenset().union(*(each.stores for each in found)),
    )


def only_moves(kernel: Kernel, name: str) -> bool:
    """Whether each statement with that array copies an element from one array to another."""
    return any(kernel.source.only_moves(slot) for slot, each in enumerate(kernel.parameters) if each.name == name)


def may_write(call: Call, memory: int) -> bool:
    """Whether any call may change that memory's allocation."""
    if call.category == "launch":
        return not call.status and usage_of(call, memory).writes
    extent = call.trace.objects.extent
    return any(each.writes and extent(each.memory).root == extent(memory).root for each in call.accesses)
