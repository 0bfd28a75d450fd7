"""Finds each read and write in a kernel, and follows pointers back to the arguments and variables behind them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cltrace.source.builtins import atomic_operation, use_of
from cltrace.source.tree import Form, Function, Node, Space, Syntax, Variable

# A kernel's parameter stands for the memory that it is given, and any other variable for itself. None is unknown.
Origins = frozenset[Variable | None]

_HANDLES = Form.POINTER, Form.IMAGE, Form.SAMPLER
_LVALUES = Syntax.REFERENCE, Syntax.SUBSCRIPT, Syntax.DEREFERENCE, Syntax.MEMBER, Syntax.SWIZZLE
_CASTS = Syntax.CONVERSION, Syntax.CAST


def whole_of(node: Node) -> Node | None:
    """The array, struct or vector that an expression is a part of, with no pointer between them."""
    if node.kind is Syntax.PARENTHESES:
        return node.children[0]
    if node.kind not in (Syntax.SUBSCRIPT, Syntax.MEMBER, Syntax.SWIZZLE) or not node.children:
        return None
    base = node.children[0]
    if node.kind is Syntax.SUBSCRIPT and base.kind is Syntax.CONVERSION and base.children[0].type.form is Form.ARRAY:
        return base.children[0]
    return None if any(each.type.form is Form.POINTER for each in node.children) else base


def path_of(node: Node) -> list[Node]:
    """From the variable or the dereferenced pointer, through each element and field, to the expression."""
    path = [node]
    while whole := whole_of(path[-1]):
        path.append(whole)
    return path[::-1]


def pointer_of(root: Node) -> Node | None:
    """The `p` of `*p`, `p[i]` or `p->x`."""
    return next((each for each in root.children if each.type.form is Form.POINTER and root.kind in _LVALUES), None)


class Access(NamedTuple):
    """`node` is what is read or written; or, where `call` is a built-in, its pointer or image argument."""

    node: Node
    reads: bool
    writes: bool
    origins: Origins
    pointer: Node | None  # that it goes through
    function: Function
    call: Node | None = None

    @property
    def atomic(self) -> str | None:
        return atomic_operation(self.call.name) if self.call else None

    @property
    def space(self) -> Space:
        if self.node.type.form is Form.IMAGE:
            return Space.GLOBAL if self.call else Space.PRIVATE
        if self.pointer and self.pointer.type.element:
            return self.pointer.type.element.space
        return path_of(self.node)[0].type.space

    @property
    def is_shared(self) -> bool:
        """Whether other work-items may reach the same memory."""
        if self.space is Space.GENERIC:
            return any(each is None or space_of(each) is not Space.PRIVATE for each in self.origins)
        return self.space in (Space.GLOBAL, Space.LOCAL)


def space_of(origin: Variable) -> Space:
    if origin.slot is not None and origin.type.form is Form.POINTER and origin.type.element:
        return origin.type.element.space
    return Space.GLOBAL if origin.type.form is Form.IMAGE else origin.type.space


class Accesses:
    """It takes no account of the order of statements: a pointer may hold whatever is assigned to it anywhere."""

    def __init__(self, kernel: Function, functions: Mapping[str, Function]) -> None:
        self._kernel, self._functions = kernel, functions
        nodes = [(function, node) for function in functions.values() for node in function.nodes]
        self.addressed = {
            variable
            for _, node in nodes
            if node.kind is Syntax.ADDRESS and (variable := path_of(node.children[0])[0].variable)
        }
        self.escaped: set[Variable | None] = set()  # their addresses go where they can't be followed
        self._held: defaultdict[Variable | Function, set[Variable | None]] = defaultdict(set)
        for parameter in kernel.parameters:
            self._held[parameter].add(parameter)
        flows = [flow for function, node in nodes for flow in self._flows(function, node)]
        changed = True
        while changed:
            changed = False
            for holder, value in flows:
                held = self._held[holder] if holder else self.escaped
                if not (origins := self.origins(value)) <= held:
                    held |= origins
                    changed = True
        self.all = [access for function, node in nodes for access in self._accesses(function, node)]
        self.at = {access.node: access for access in self.all}
        self.of: defaultdict[Variable | None, list[Access]] = defaultdict(list)
        self.assigned: set[Variable] = set()  # variables that change after their declaration
        for access in self.all:
            if access.pointer or access.call or not self.is_handle(path_of(access.node)[0].variable):
                for origin in access.origins:
                    self.of[origin].append(access)
            if access.writes and not access.pointer and not access.call:
                self.assigned.update(filter(None, access.origins))

    def is_handle(self, variable: Variable | None) -> bool:
        return variable is not None and variable.type.form in _HANDLES

    def _is_followed(self, variable: Variable | None) -> bool:
        return variable is not None and self.is_handle(variable) and variable not in self.addressed

    def _flows(self, function: Function, node: Node) -> Iterator[tuple[Variable | Function | None, Node]]:
        """Each pointer that this hands on, and what holds it then."""
        for place, value in enumerate(node.children):
            if value.type.form not in _HANDLES:
                continue
            holder = None
            if node.kind is Syntax.VARIABLE:
                holder = node.variable
            elif node.kind is Syntax.ASSIGNMENT and place:
                holder = node.children[0].bare.variable
            elif node.kind is Syntax.RETURN:
                yield function, value
                continue
            elif node.kind is Syntax.CALL and node.name in self._functions:
                holder = next(iter(self._functions[node.name].parameters[place:]), None)
            elif node.kind is Syntax.CALL:
                if use_of(node.name, place) or value.type.form is Form.SAMPLER:
                    continue
            elif node.kind not in (Syntax.LIST, Syntax.OTHER) and not (node.kind in _CASTS and node.type.is_integer):
                continue
            yield holder if self._is_followed(holder) else None, value

    def origins(self, node: Node) -> Origins:
        """What a pointer, an image or a sampler may stand for."""
        kind, children, variable = node.kind, node.children, node.variable
        if node.type.form is Form.ARRAY:
            return self._storage(node)
        if kind is Syntax.ADDRESS:
            root = path_of(children[0])[0]
            return frozenset({None}) if self.is_handle(root.variable) else self._storage(children[0])
        if variable and variable.type.form is Form.SAMPLER and variable.slot is None:
            return frozenset({variable})
        if variable and self._is_followed(variable) and not variable.static:
            return frozenset(self._held[variable])
        if kind is Syntax.CALL and node.name in self._functions:
            return frozenset(self._held[self._functions[node.name]])
        if node.is_constant:
            return frozenset()
        if kind is Syntax.CONDITIONAL or node.name in (",", "="):
            children = children[1:]
        if kind not in (*_LVALUES, Syntax.CALL, Syntax.LIST, Syntax.OTHER):
            passed = [each for each in children if each.type.form in (*_HANDLES, Form.ARRAY)]
            if passed:
                return frozenset().union(*map(self.origins, passed))
        return frozenset({None, *self.escaped})

    def _storage(self, node: Node) -> Origins:
        root = path_of(node)[0]
        pointer = pointer_of(root)
        return self.origins(pointer) if pointer else frozenset({root.variable})

    def _accesses(self, function: Function, node: Node) -> Iterator[Access]:
        if node.kind is Syntax.CALL and node.name not in self._functions:
            for place, argument in enumerate(node.children):
                reads, writes = use_of(node.name, place) or (True, True)
                if argument.type.form in (Form.POINTER, Form.IMAGE) and (reads or writes):
                    pointer = argument if argument.type.form is Form.POINTER else None
                    yield Access(argument, reads, writes, self.origins(argument), pointer, function, node)
        if node.kind not in _LVALUES or node.type.form is Form.ARRAY:
            return
        outer, user = node, node.parent
        while user and user.kind is Syntax.PARENTHESES:
            outer, user = user, user.parent
        if user is None or user.kind is Syntax.ADDRESS or whole_of(user) is outer:
            return
        root = path_of(node)[0]
        pointer = pointer_of(root)
        if pointer or root.variable:
            writes = user.kind in (Syntax.ASSIGNMENT, Syntax.INCREMENT) and user.children[0] is outer
            yield Access(node, not writes or user.name != "=", writes, self._storage(node), pointer, function)
