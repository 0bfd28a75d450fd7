"""Changes that take statements out of a kernel, or put them in place of their callers and readers."""

from __future__ import annotations

from collections.abc import Iterator

from cltrace.source.accesses import Access, path_of
from cltrace.source.facts import KernelFacts
from cltrace.source.reducing.changes import (
    Change,
    Replacement,
    applied,
    deleting,
    in_place_of,
    nodes_of,
    replacing,
    unconverted,
)
from cltrace.source.reducing.dead_code import parameter_texts, references
from cltrace.source.tree import LOOPS, Node, Space, Syntax, Variable


def outputs_of(kernel: KernelFacts) -> list[Access]:
    """The stores that the host may see."""
    stores = (each for each in kernel.accesses.all if each.writes and each.is_shared)
    return [each for each in stores if each.space is not Space.LOCAL]


def _statement_of(node: Node) -> Node:
    """The whole `for` for one of its clauses."""
    found = next(each for each in node.ancestors() if each.is_statement)
    is_clause = found.parent and found.parent.kind is Syntax.FOR and found is found.parent.children[0]
    return found.parent if found.parent and is_clause else found


def outputs(kernel: KernelFacts) -> Iterator[Change]:
    """Without a store, all that leads only to it is dead."""
    statements = dict.fromkeys(_statement_of(each.node) for each in outputs_of(kernel))
    return ([deleting(each)] for each in reversed(statements) if each.kind is Syntax.EVALUATION)


def _outermost_first(kernel: KernelFacts) -> list[Node]:
    """Within a level the last comes first, since it may use the others."""
    found = [each for each in nodes_of(kernel) if each.is_statement and each.parent and each.kind is not Syntax.NOTHING]
    return sorted(found, key=lambda each: (len(list(each.ancestors())), -each.start))


def statements(kernel: KernelFacts) -> Iterator[Change]:
    used = references(kernel)
    for node in _outermost_first(kernel):
        is_needed = node.kind is Syntax.DECLARATION and any(used[each.variable] for each in node.children)
        if node.parent and node.parent.kind is Syntax.BLOCK and not is_needed:
            yield [deleting(node)]


def directives(kernel: KernelFacts) -> Iterator[Change]:
    start = 0
    for line in kernel.unit.text.split("\n"):
        if line.startswith("#"):
            yield [Replacement(start, start + len(line))]
        start += len(line) + 1


def _only(outer: Node, inner: Node, before: str = "") -> Change:
    """Leaves the inner statement in place of the outer, without its braces where there is room for that."""
    has_room = outer.parent and outer.parent.kind is Syntax.BLOCK
    if inner.kind is Syntax.BLOCK and (has_room or (len(inner.children) == 1 and not before)):
        return [Replacement(outer.start, inner.start + 1, before), Replacement(inner.end - 1, outer.end)]
    opening, closing = (f"{{ {before}", "}") if before and not has_room else (before, "")
    return [Replacement(outer.start, inner.start, opening), Replacement(inner.end, outer.end, closing)]


def control_flow(kernel: KernelFacts) -> Iterator[Change]:
    """A branch in place of its `if`, one round in place of a loop, and a block's statements in place of the block."""
    for node in _outermost_first(kernel):
        if node.kind is Syntax.IF:
            yield from (_only(node, each) for each in node.children[1:])
            if node.children[2:]:
                yield [Replacement(node.children[1].end, node.end)]
        elif node.kind is Syntax.FOR:
            start = kernel.unit.spelled(node.children[0]).rstrip(";")
            yield _only(node, node.children[-1], f"{start};" if start else "")
        elif node.kind in LOOPS:
            yield _only(node, node.children[0 if node.kind is Syntax.DO else 1])
        elif node.kind is Syntax.SWITCH:
            cases = (each for each in node.children[1].children if each.kind is Syntax.CASE)
            yield from (_only(node, each.children[0]) for each in cases)
        elif node.kind in (Syntax.LABEL, Syntax.OTHER_STATEMENT) and len(node.children) == 1:
            yield _only(node, node.children[0])
        elif (
            node.kind is Syntax.BLOCK and node.parent and (node.parent.kind is Syntax.BLOCK or len(node.children) == 1)
        ):
            yield _only(node, node)


def forwarded(kernel: KernelFacts) -> Iterator[Change]:
    """For each variable or array: in place of each read, the value that was last stored to it in the text."""
    stored: dict[Variable, list[Node]] = {}
    for node in nodes_of(kernel):
        target = node.variable if node.kind is Syntax.VARIABLE and node.children else None
        if node.kind is Syntax.ASSIGNMENT and node.name == "=":
            target = path_of(node.children[0])[0].variable
        if target:
            stored.setdefault(target, []).append(node.children[-1])
    reads: dict[Variable | None, list[Node]] = {}
    for access in kernel.accesses.all:
        if not access.writes and not access.call and not access.pointer:
            reads.setdefault(path_of(access.node)[0].variable, []).append(access.node)
    for variable, values in reversed(stored.items()):
        change = []
        for read in reads.get(variable, ()):
            earlier = [each for each in values if each.end <= read.start and each.type.name == read.type.name]
            if earlier and unconverted(earlier[-1]).kind is not Syntax.LIST:
                change.append(_converted(kernel, earlier[-1], read))
        if change:
            yield change


def _converted(kernel: KernelFacts, value: Node, place: Node) -> Replacement:
    """With a cast where the store converted the value."""
    if unconverted(value).type.name == value.type.name or not value.type.is_number:
        return in_place_of(kernel, value, place)
    return replacing(place, f"({value.type.name})({kernel.unit.spelled(value)})")


def inlined(kernel: KernelFacts) -> Iterator[Change]:
    """A function's body in place of its only call. It may return only at its end."""
    text, used = kernel.unit.text, references(kernel)
    for function in list(kernel.reached.values())[1:]:
        calls, body = [each for each in kernel.calls if each.name == function.name], function.body
        returns = [each for each in function.nodes if each.kind is Syntax.RETURN]
        if len(calls) > 1 or returns not in ([], body.children[-1:]):
            continue
        call, declarations, arguments = calls[0], "", []
        parameters = zip(function.parameters, parameter_texts(text, function.heads[-1]), call.children, strict=False)
        for parameter, declaration, argument in parameters:
            if parameter in kernel.accesses.assigned or parameter in kernel.accesses.addressed:
                is_own_name = kernel.unit.spelled(argument) == parameter.name
                declarations += "" if is_own_name else f"{declaration} = {kernel.unit.spelled(argument)};"
            else:
                arguments += [in_place_of(kernel, argument, each) for each in used[parameter]]
        end = returns[0].start if returns else body.end - 1
        before = declarations + applied(text, [each for each in arguments if each.end <= end], body.start + 1, end)
        result = replacing(call)
        if returns and returns[0].children:
            value = returns[0].children[0]
            inside = [each for each in arguments if each.start >= end]
            result = in_place_of(kernel, value, call, applied(text, inside, value.start, value.end))
        statement = _statement_of(call)
        after = applied(text, [result], statement.start, statement.end)
        is_in_block = statement.parent and statement.parent.kind is Syntax.BLOCK
        yield [replacing(statement, f"{before} {after}" if is_in_block else f"{{ {before} {after} }}")]
