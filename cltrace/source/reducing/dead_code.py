"""Finds what a kernel's result can't depend on: unread variables, empty statements, and unused declarations."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from cltrace.source.accesses import path_of
from cltrace.source.facts import KernelFacts
from cltrace.source.reducing.changes import Change, Replacement, deleting, has_effects, nodes_of, replacing
from cltrace.source.tokens import TOKEN, tokens
from cltrace.source.tree import Function, Head, Node, Syntax, Variable


def dead_code(kernel: KernelFacts) -> Iterator[Change]:
    """Taking these out may show more."""
    yield from _unreached(kernel)
    yield from _empty_statements(kernel)
    yield from _unread_variables(kernel)
    for function in list(kernel.reached.values())[1:]:
        yield from _unused_parameter(kernel, function)


def references(kernel: KernelFacts) -> defaultdict[Variable | None, list[Node]]:
    found = defaultdict(list)
    for node in nodes_of(kernel):
        if node.kind is Syntax.REFERENCE:
            found[node.variable].append(node)
    return found


def _unreached(kernel: KernelFacts) -> Iterator[Change]:
    unit, called = kernel.unit, {each.name for each in kernel.calls}
    for function in unit.functions.values():
        if function.name not in kernel.reached and function.name not in called:
            yield [Replacement(head.start, head.end) for head in function.heads]
    everywhere = Counter(tokens(unit.text))
    statements: defaultdict[int, list[tuple[int, frozenset[str]]]] = defaultdict(list)  # by where each ends
    for each in unit.declarations:
        statements[unit.text.find(";", each.end) + 1].append((each.start, each.names))
    for end, declarations in statements.items():
        start = min(start for start, _ in declarations)
        own = Counter(tokens(unit.text[start:end]))
        if end and all(everywhere[name] == own[name] for _, names in declarations for name in names):
            yield [Replacement(start, end)]


def _is_empty(statement: Node) -> bool:
    return statement.kind is Syntax.NOTHING or (statement.kind is Syntax.BLOCK and not statement.children)


def _does_nothing(kernel: KernelFacts, node: Node) -> bool:
    children = node.children
    if node.kind is Syntax.IF:
        return all(map(_is_empty, children[1:])) and not has_effects(kernel, children[0])
    if node.kind is Syntax.FOR:
        return children[0].kind is Syntax.DECLARATION and _is_empty(children[-1])
    if node.kind is Syntax.EVALUATION:
        return not has_effects(kernel, node)
    return _is_empty(node) and node.parent is not None and node.parent.kind is Syntax.BLOCK


def _empty_statements(kernel: KernelFacts) -> Iterator[Change]:
    for node in nodes_of(kernel):
        if _does_nothing(kernel, node):
            yield [deleting(node)]
        elif node.kind is Syntax.IF and node.children[2:] and _is_empty(node.children[2]):
            yield [Replacement(node.children[1].end, node.end)]


def _store_to(reference: Node) -> Node | None:
    """The whole statement, if all that it does is to store to that variable or to a part of it."""
    statement = next(each for each in reference.ancestors() if each.is_statement)
    store = statement.children[0].bare if statement.kind is Syntax.EVALUATION else None
    if store and store.kind in (Syntax.ASSIGNMENT, Syntax.INCREMENT):
        return statement if path_of(store.children[0])[0].variable is reference.variable else None
    return None


def _unread_variables(kernel: KernelFacts) -> Iterator[Change]:
    used = references(kernel)
    for declaration in (each for each in nodes_of(kernel) if each.kind is Syntax.DECLARATION):
        stores = {each: {_store_to(use) for use in used[each.variable]} for each in declaration.children}
        unread = [each for each, found in stores.items() if None not in found and not _stores_too(kernel, each)]
        change = []
        for statement in {statement for each in unread for statement in stores[each] if statement}:
            value = statement.children[0].bare.children[-1]
            text = kernel.unit.text[value.start : value.end]
            change.append(replacing(statement, f"{text};") if has_effects(kernel, value) else deleting(statement))
        if unread:
            yield [*change, *_without(kernel, declaration, unread)]


def _stores_too(kernel: KernelFacts, variable: Node) -> bool:
    """A call of the program's own is given up with the variable, since most only work out a value."""
    return any(each.kind in (Syntax.ASSIGNMENT, Syntax.INCREMENT) for each in variable.walk())


def _without(kernel: KernelFacts, declaration: Node, gone: list[Node]) -> list[Replacement]:
    variables, text = declaration.children, kernel.unit.text
    if len(gone) == len(variables):
        return [deleting(declaration)]
    first = len(text[: variables[0].start].rstrip("*( "))
    starts = [first, *(text.find(",", each.end) + 1 for each in variables[:-1])]
    kept = (text[start : each.end] for start, each in zip(starts, variables, strict=True) if each not in gone)
    return [Replacement(first, variables[-1].end, " " + ",".join(kept))]


def parameter_texts(text: str, head: Head) -> list[str]:
    parts, depth, start = [], 0, head.opening + 1
    for found in TOKEN.finditer(text, start, head.closing):
        depth += (found[0] in "([") - (found[0] in ")]")
        if found[0] == "," and not depth:
            parts.append(text[start : found.start()])
            start = found.end()
    return [each.strip() for each in (*parts, text[start : head.closing])]


def without_parameters(kernel: KernelFacts, function: Function, slots: set[int]) -> list[Replacement]:
    """Takes them out of the function's heads, and their arguments out of its calls."""
    text, change = kernel.unit.text, []
    for head in function.heads:
        kept = (each for slot, each in enumerate(parameter_texts(text, head)) if slot not in slots)
        change.append(Replacement(head.opening + 1, head.closing, ", ".join(kept)))
    for call in (each for each in kernel.calls if each.name == function.name):
        kept = (text[each.start : each.end] for slot, each in enumerate(call.children) if slot not in slots)
        change.append(Replacement(call.children[0].start, call.children[-1].end, ", ".join(kept)))
    return change


def unused_slots(kernel: KernelFacts, function: Function) -> set[int]:
    used = references(kernel)
    return {slot for slot, each in enumerate(function.parameters) if not used[each]}


def _unused_parameter(kernel: KernelFacts, function: Function) -> Iterator[Change]:
    if slots := unused_slots(kernel, function):
        yield without_parameters(kernel, function, slots)
