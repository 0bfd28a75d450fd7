"""A parsed program as plain data: its preprocessed text, its types, and a tree for each function."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple


class Space(str, Enum):
    PRIVATE = "private"
    GLOBAL = "global"
    LOCAL = "local"
    CONSTANT = "constant"
    GENERIC = "generic"

    @property
    def keyword(self) -> str:
        return f"__{self.value}"


class Form(Enum):
    """What sort of type it is."""

    SIGNED = auto()
    UNSIGNED = auto()
    FLOAT = auto()
    BOOL = auto()
    VECTOR = auto()
    POINTER = auto()
    ARRAY = auto()
    STRUCT = auto()
    UNION = auto()
    IMAGE = auto()
    SAMPLER = auto()
    VOID = auto()
    OTHER = auto()


class Field(NamedTuple):
    name: str  # empty for a struct or union without a name
    offset: int
    type: Type


@dataclass(eq=False)
class Type:
    form: Form
    name: str  # with typedefs resolved and no qualifiers: `uint4`, `struct body`
    written: str = ""  # as the source names it, without qualifiers; empty unless every function can name it so
    size: int = 0
    alignment: int = 1
    space: Space = Space.PRIVATE
    const: bool = False
    volatile: bool = False
    element: Type | None = None  # of a vector or an array, or what a pointer points to
    count: int = 0  # of lanes or elements
    fields: tuple[Field, ...] = field(default=(), repr=False)
    access: str = ""  # of an image: read_only, write_only or read_write

    @property
    def scalar(self) -> Type:
        """A vector's lane, or else the type itself."""
        return self.element if self.element and self.form is Form.VECTOR else self

    @property
    def lanes(self) -> int:
        return self.count if self.form is Form.VECTOR else 1

    @property
    def is_float(self) -> bool:
        return self.scalar.form is Form.FLOAT

    @property
    def is_integer(self) -> bool:
        return self.scalar.form in (Form.SIGNED, Form.UNSIGNED)

    @property
    def is_number(self) -> bool:
        """A scalar or a vector."""
        return self.is_float or self.is_integer

    def decayed(self) -> Type:
        """The pointer that an array stands for."""
        element = replace(self.element or VOID, space=self.space, const=self.const, volatile=self.volatile)
        return Type(Form.POINTER, f"{element.name} *", element=element)


VOID = Type(Form.VOID, "void", "void")


@dataclass(eq=False)
class Variable:
    name: str
    type: Type
    position: int  # of its name in the text
    function: str | None = None  # None at program scope
    slot: int | None = None  # of a parameter
    static: bool = False  # it lives as long as the program
    initialiser: tuple[int, int] | None = None  # where that is in the text


class Syntax(Enum):
    """The comments give a node's children, and what its `name` is."""

    BLOCK = auto()  # statements
    DECLARATION = auto()  # VARIABLEs
    VARIABLE = auto()  # its initialiser, if it has one that is worked out at run time
    IF = auto()  # condition, statement, and the statement after `else` if any
    FOR = auto()  # start, condition, step, body; one that is left out is NOTHING
    WHILE = auto()  # condition, body
    DO = auto()  # body, condition
    SWITCH = auto()  # value, body
    CASE = auto()  # statement; also for `default`
    LABEL = auto()  # statement
    GOTO = auto()
    BREAK = auto()
    CONTINUE = auto()
    RETURN = auto()  # its value, if any
    EVALUATION = auto()  # an expression, which with its semicolon is a statement
    NOTHING = auto()
    OTHER_STATEMENT = auto()  # such as a loop with its `#pragma unroll`

    CONSTANT = auto()  # a literal, an enumerator, `sizeof`, or a name such as M_PI
    REFERENCE = auto()  # to `variable`
    PARENTHESES = auto()
    CONVERSION = auto()  # operand; one that the compiler adds, as it does for every read of a variable
    CAST = auto()  # operand
    UNARY = auto()  # operand; name: - + ! ~
    BINARY = auto()  # left, right; name: the operator
    ASSIGNMENT = auto()  # target, value; name: `=`, `+=` and so on
    INCREMENT = auto()  # target; name: `++` or `--`
    CONDITIONAL = auto()  # condition, value, value
    ADDRESS = auto()  # operand
    DEREFERENCE = auto()  # pointer
    SUBSCRIPT = auto()  # pointer or vector, index
    MEMBER = auto()  # struct, or pointer to one; name: the field
    SWIZZLE = auto()  # vector; name: `xy`, `s3`, `lo`
    CALL = auto()  # arguments; name: the function
    LIST = auto()  # the values in braces, or in a vector literal
    OTHER = auto()


LOOPS = frozenset({Syntax.FOR, Syntax.WHILE, Syntax.DO})
_WRAPPERS = Syntax.PARENTHESES, Syntax.CONVERSION


class Node:
    """`start` and `end` are offsets in the unit's text. Children lie inside it, in order, and don't overlap."""

    __slots__ = "children", "end", "kind", "name", "parent", "start", "type", "variable"

    def __init__(
        self, kind: Syntax, start: int, end: int, type: Type = VOID, name: str = "", variable: Variable | None = None
    ) -> None:
        self.kind, self.start, self.end, self.type, self.name, self.variable = kind, start, end, type, name, variable
        self.children: list[Node] = []
        self.parent: Node | None = None

    def __repr__(self) -> str:
        return f"<{self.kind.name} {self.name} {self.start}:{self.end}>"

    def walk(self) -> Iterator[Node]:
        """Itself and all below it, in the order of the text."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += node.children[::-1]

    def ancestors(self) -> Iterator[Node]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    @property
    def is_statement(self) -> bool:
        return self.kind.value <= Syntax.OTHER_STATEMENT.value and self.kind is not Syntax.VARIABLE

    @property
    def bare(self) -> Node:
        """Without the parentheses and conversions around it."""
        node = self
        while node.kind in _WRAPPERS:
            node = node.children[0]
        return node

    @property
    def user(self) -> Node | None:
        """The nearest ancestor that is neither parentheses nor a conversion."""
        return next((each for each in self.ancestors() if each.kind not in _WRAPPERS), None)

    @property
    def is_constant(self) -> bool:
        return not any(each.kind in (Syntax.REFERENCE, Syntax.CALL) for each in self.walk())

    @property
    def condition(self) -> Node | None:
        """Of an `if` or a loop."""
        place = {Syntax.IF: 0, Syntax.WHILE: 0, Syntax.FOR: 1, Syntax.DO: 1}.get(self.kind)
        return None if place is None or self.children[place].kind is Syntax.NOTHING else self.children[place]

    def holds(self, other: Node) -> bool:
        return self.start <= other.start and other.end <= self.end


Row = tuple[int, int, int, int, Type, str, Variable | None]  # the parent's row, the kind's value, and a Node's fields


class Head(NamedTuple):
    """A declaration or the definition of a function."""

    start: int
    opening: int  # of the bracket before its parameters
    closing: int
    end: int


@dataclass(eq=False)
class Function:
    name: str
    result: Type = VOID
    heads: list[Head] = field(default_factory=list)
    parameters: list[Variable] = field(default_factory=list)
    is_kernel: bool = False
    rows: list[Row] = field(default_factory=list, repr=False)  # flat, since a deep tree can't be pickled
    problem: str | None = None  # the first error in it

    @cached_property
    def nodes(self) -> list[Node]:
        """In the order of the text. Empty if it is only declared, or if no kernel reaches it."""
        nodes: list[Node] = []
        kinds = [Syntax.OTHER, *Syntax]
        for above, kind, start, end, type_, name, variable in self.rows:
            node = Node(kinds[kind], start, end, type_, name, variable)
            if nodes:
                node.parent = nodes[above]
                nodes[above].children.append(node)
            nodes.append(node)
        return nodes

    @property
    def body(self) -> Node:
        return self.nodes[0]


class Place(NamedTuple):
    """A line as its author counts it, by `#line` and `#include`. `file` is None for the program's own source."""

    file: str | None
    line: int
    text: str

    @property
    def where(self) -> str:
        return f"line {self.line} of {self.file}" if self.file else f"line {self.line}"


class Declaration(NamedTuple):
    """Of a type or a variable at program scope."""

    names: frozenset[str]
    start: int
    end: int


@dataclass(eq=False)
class Unit:
    """One source with all that it includes. `text` is empty if even the preprocessor failed."""

    text: str = ""
    places: list[Place] = field(default_factory=list, repr=False)  # for each line of `text`
    functions: dict[str, Function] = field(default_factory=dict, repr=False)
    types: dict[str, Type] = field(default_factory=dict, repr=False)  # by typedef, or as `struct name`
    declarations: list[Declaration] = field(default_factory=list, repr=False)
    macros: tuple[str, ...] = ()  # those of the build's options, which `text` has been through already
    problem: str | None = None  # the first error outside every function
    digest: str = ""  # of the sources as they were given, where not even `text` could be made

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]

    def place(self, offset: int) -> Place:
        return self.places[min(bisect_right(self._line_starts, offset), len(self.places)) - 1]

    def spelled(self, node: Node) -> str:
        """Its text on one line."""
        return " ".join(self.text[node.start : node.end].split())

    def lines(self) -> Iterator[tuple[Place, str]]:
        """Each line of `text`, and where it came from."""
        return zip(self.places, self.text.split("\n"), strict=False)


class Request(NamedTuple):
    """All that decides how a source is read."""

    texts: tuple[tuple[str, str], ...]  # by path; the program's own source has the path ""
    includes: tuple[tuple[str, str, str], ...] = ()  # the including file, the name that it gives, and the path
    options: str = ""
    macros: tuple[tuple[str, str], ...] = ()  # that the device's compiler defines
    extensions: tuple[str, ...] = ("cl_khr_fp64",)
    pointer_bits: int = 64
    is_library: bool = False  # it is compiled to be linked, so kernels elsewhere may call any function
