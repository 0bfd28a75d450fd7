"""Parses a source with libclang. This runs in the child process of `cltrace.source.reading`."""

from __future__ import annotations

import gc
import pickle
import sys
from collections.abc import Iterator
from typing import Any

from clang import cindex
from clang.cindex import CursorKind as Kind

from cltrace.opencl.build_options import parse_options
from cltrace.source.clang_types import TypeReader
from cltrace.source.predefined import prelude
from cltrace.source.preprocessor import PreprocessorError, preprocess
from cltrace.source.tokens import TOKEN, closing, tokens
from cltrace.source.tree import Declaration, Form, Function, Head, Node, Request, Row, Syntax, Unit, Variable

_FILE = "kernel.cl"
_ARGUMENTS = "-x cl -cl-no-stdinc -nostdinc -Wno-everything -ferror-limit=0 -fbracket-depth=1024 -fno-spell-checking"
_BUILTINS = "-Xclang -fdeclare-opencl-builtins"
_FEATURES = {
    "CL1.2": "named_address_space_builtins",
    "CL2.0": "generic_address_space images read_write_images atomic_order_seq_cst atomic_scope_device "
    "work_group_collective_functions pipes",
}
_STATEMENTS = {
    Kind.COMPOUND_STMT: Syntax.BLOCK,
    Kind.DECL_STMT: Syntax.DECLARATION,
    Kind.IF_STMT: Syntax.IF,
    Kind.FOR_STMT: Syntax.FOR,
    Kind.WHILE_STMT: Syntax.WHILE,
    Kind.DO_STMT: Syntax.DO,
    Kind.SWITCH_STMT: Syntax.SWITCH,
    Kind.CASE_STMT: Syntax.CASE,
    Kind.DEFAULT_STMT: Syntax.CASE,
    Kind.LABEL_STMT: Syntax.LABEL,
    Kind.GOTO_STMT: Syntax.GOTO,
    Kind.BREAK_STMT: Syntax.BREAK,
    Kind.CONTINUE_STMT: Syntax.CONTINUE,
    Kind.RETURN_STMT: Syntax.RETURN,
    Kind.NULL_STMT: Syntax.NOTHING,
}
_LITERALS = Kind.INTEGER_LITERAL, Kind.FLOATING_LITERAL, Kind.STRING_LITERAL, Kind.CHARACTER_LITERAL
_EXPRESSIONS = {
    **dict.fromkeys((*_LITERALS, Kind.CXX_UNARY_EXPR, Kind.CXX_BOOL_LITERAL_EXPR), Syntax.CONSTANT),
    Kind.DECL_REF_EXPR: Syntax.REFERENCE,
    Kind.MEMBER_REF_EXPR: Syntax.MEMBER,
    Kind.CALL_EXPR: Syntax.CALL,
    Kind.PAREN_EXPR: Syntax.PARENTHESES,
    Kind.UNARY_OPERATOR: Syntax.UNARY,
    Kind.ARRAY_SUBSCRIPT_EXPR: Syntax.SUBSCRIPT,
    Kind.BINARY_OPERATOR: Syntax.BINARY,
    Kind.COMPOUND_ASSIGNMENT_OPERATOR: Syntax.ASSIGNMENT,
    Kind.CONDITIONAL_OPERATOR: Syntax.CONDITIONAL,
    Kind.CSTYLE_CAST_EXPR: Syntax.CAST,
    Kind.INIT_LIST_EXPR: Syntax.LIST,
}
_KINDS = {kind.value: syntax for kind, syntax in (_STATEMENTS | _EXPRESSIONS).items()}
_UNARY = {"*": Syntax.DEREFERENCE, "&": Syntax.ADDRESS, "++": Syntax.INCREMENT, "--": Syntax.INCREMENT}
_EXPRESSION_IDS, _STATEMENT_IDS = range(100, 200), range(200, 300)
_WITH_SEMICOLON = Syntax.DO, Syntax.GOTO, Syntax.BREAK, Syntax.CONTINUE, Syntax.RETURN
_SUBSTATEMENTS = {  # which children are statements
    **dict.fromkeys((Syntax.BLOCK, Syntax.CASE, Syntax.LABEL), slice(None)),
    **dict.fromkeys((Syntax.IF, Syntax.WHILE, Syntax.SWITCH), slice(1, None)),
    Syntax.FOR: slice(3, None),
    Syntax.DO: slice(1),
}
_MAY_BE_ARRAYS = Syntax.SUBSCRIPT, Syntax.MEMBER, Syntax.UNARY, Syntax.LIST
_TYPE_DECLARATIONS = Kind.TYPEDEF_DECL, Kind.STRUCT_DECL, Kind.UNION_DECL, Kind.ENUM_DECL
_MAX_DEPTH = 20_000


def serve() -> None:
    """Answers each Request with a Unit."""
    sys.setrecursionlimit(_MAX_DEPTH)
    gc.set_threshold(200_000)  # tokens and nodes are many, and live until the answer
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        answers.write(pickle.dumps(parse(pickle.load(sys.stdin.buffer))))
        answers.flush()


def parse(request: Request) -> Unit:
    """As OpenCL C 1.2 if it is that, since there every pointer says its address space."""
    try:
        text, places = preprocess(request)
    except PreprocessorError as error:
        return Unit(problem=str(error))
    except (IndexError, ValueError, RecursionError):  # how pcpp meets a directive that lacks a part
        return Unit(problem="it has a malformed directive")
    macros = tuple(name.partition("(")[0] for name in parse_options(request.options).defines)
    best = None
    for standard in _FEATURES:
        reader = _Reader(Unit(text, places, macros=macros), request, standard)
        best = reader if best is None or len(reader.errors) < len(best.errors) else best
        if not best.errors:
            break
    assert best
    return best.read()


class _Reader:
    def __init__(self, unit: Unit, request: Request, standard: str) -> None:
        self._unit, self._text, self._is_library = unit, unit.text, request.is_library
        extensions = request.extensions
        before = prelude(set(tokens(unit.text)), "cl_khr_fp64" in extensions, "cl_khr_fp16" in extensions)
        arguments = [
            *f"{_ARGUMENTS} {_BUILTINS} -cl-std={standard}".split(),
            *("-target", "spir" if request.pointer_bits == 32 else "spir64"),
            *(f"-D__opencl_c_{name}=1" for name in _FEATURES[standard].split()),
            *(() if "cl_khr_fp64" in extensions else ("-Xclang", "-cl-ext=-cl_khr_fp64,-__opencl_c_fp64")),
            *(() if "cl_khr_fp16" in extensions else ("-Ucl_khr_fp16",)),
            *(each for each in parse_options(request.options).others if each == "-cl-single-precision-constant"),
        ]
        ascii_text = unit.text.encode("ascii", "replace").decode()  # so that bytes and characters count alike
        self._parsed = cindex.Index.create().parse(_FILE, arguments, [(_FILE, before + ascii_text)])
        self._skipped = len(before)
        self._first = self._parsed.get_location(_FILE, len(before)).int_data
        self.errors = [
            (each.location.offset - len(before), each.spelling)
            for each in self._parsed.diagnostics
            if each.severity >= cindex.Diagnostic.Error
        ]
        self._types = TypeReader()
        self._variables: dict[int, Variable] = {}  # by the address of clang's declaration
        self._function = ""

    def read(self) -> Unit:
        unit, bodies = self._unit, {}
        for cursor in self._parsed.cursor.get_children():
            start, end = self._extent(cursor)
            if start < 0 or end <= start:
                continue
            if cursor.kind == Kind.FUNCTION_DECL:
                if body := self._declare_function(cursor, start, end):
                    bodies[cursor.spelling] = body
            elif cursor.kind == Kind.VAR_DECL:
                self._declare(cursor, None)
                unit.declarations.append(Declaration(frozenset({cursor.spelling}), start, end))
            elif cursor.kind in _TYPE_DECLARATIONS:
                made = self._types.read(cursor.type)
                unit.types[made.written] = made
                inner = (each.spelling for each in cursor.walk_preorder() if each.kind == Kind.ENUM_CONSTANT_DECL)
                unit.declarations.append(Declaration(frozenset({cursor.spelling, *inner}), start, end))
        self._blame()
        pending = [name for name in bodies if self._is_library or unit.functions[name].is_kernel]
        while pending and not unit.problem:
            self._function = pending.pop()
            function = unit.functions[self._function]
            if function.name in bodies and not function.rows and not function.problem:
                body = self._node(bodies[function.name])
                function.rows = list(_rows(body))
                pending += [each.name for each in body.walk() if each.kind is Syntax.CALL and each.name in bodies]
        return unit

    def _blame(self) -> None:
        """An error inside a function spoils only the kernels that reach it."""
        unit = self._unit
        for offset, message in reversed(self.errors):
            inside = (
                each for each in unit.functions.values() for head in each.heads if head.closing < offset < head.end
            )
            next(inside, unit).problem = f"{unit.place(max(offset, 0)).where}: {message}"

    def _extent(self, cursor: Any) -> tuple[int, int]:
        """A location in the file is a plain count, which saves four calls for each node."""
        extent = cindex.conf.lib.clang_getCursorExtent(cursor)
        start, end = extent.begin_int_data - self._first, extent.end_int_data - self._first
        if max(start, end) > len(self._text):  # in one of clang's own macros
            return extent.start.offset - self._skipped, extent.end.offset - self._skipped
        return start, end

    def _declare_function(self, cursor: Any, start: int, end: int) -> Any:
        """Returns its body, if it has one here."""
        name, position = cursor.spelling, cursor.location.offset - self._skipped
        if name not in tokens(self._text[start : position + len(name)])[1:]:
            return None  # a built-in, which clang declares where it is first called
        function = self._unit.functions.setdefault(name, Function(name, self._types.read(cursor.result_type)))
        opening = self._text.find("(", position)
        body = next((each for each in cursor.get_children() if each._kind_id == Kind.COMPOUND_STMT.value), None)
        function.heads.append(
            Head(start, opening, closing(self._text, opening) - 1, end if body else self._after(end, ";"))
        )
        function.is_kernel |= not {"kernel", "__kernel"}.isdisjoint(tokens(self._text[start:position]))
        if body and function.parameters:
            function.problem = f"{self._unit.place(position).where}: {name} is overloaded"
        if body:
            function.parameters = [self._declare(each, name, slot) for slot, each in enumerate(cursor.get_arguments())]
        return body

    def _after(self, position: int, sign: str) -> int:
        return self._text.find(sign, position) + 1 or position

    def _declare(self, cursor: Any, function: str | None, slot: int | None = None) -> Variable:
        made = Variable(
            cursor.spelling, self._types.read(cursor.type), cursor.location.offset - self._skipped, function
        )
        made.slot = slot
        if slot is not None and made.type.form is Form.ARRAY:
            made.type = made.type.decayed()
        made.static = function is None or cursor.storage_class.name in ("STATIC", "EXTERN")
        if slot is None and (value := self._initialiser(cursor)):
            made.initialiser = self._extent(value)
        self._variables[cursor.data[0]] = made
        return made

    def _initialiser(self, cursor: Any) -> Any:
        last = [each for each in cursor.get_children() if each._kind_id in _EXPRESSION_IDS]
        last.sort(key=self._extent)
        before = self._text[cursor.location.offset - self._skipped : self._extent(last[-1])[0]] if last else ""
        return last[-1] if before.rstrip().endswith("=") else None

    def _node(self, cursor: Any) -> Node:
        number = cursor._kind_id
        start, end = self._extent(cursor)
        if number == Kind.VAR_DECL.value:
            return self._variable(cursor, start, end)
        is_expression = number in _EXPRESSION_IDS
        node = Node(_KINDS.get(number, Syntax.OTHER if is_expression else Syntax.OTHER_STATEMENT), start, end)
        if is_expression:
            node.type = self._types.read(cursor.type)
        if node.kind is Syntax.REFERENCE:
            node.name = self._text[start:end]
            node.variable = self._variables.get(cursor.referenced.data[0])
            node.kind, node.type = (node.kind, node.variable.type) if node.variable else (Syntax.CONSTANT, node.type)
        elif node.kind is not Syntax.CONSTANT:
            wanted = (Kind.VAR_DECL.value,) if node.kind is Syntax.DECLARATION else range(100, 300)
            below = [each for each in cursor.get_children() if each._kind_id in wanted]
            last_only = node.kind in (Syntax.CASE, Syntax.CAST) or number == Kind.COMPOUND_LITERAL_EXPR.value
            children = [self._node(each) for each in (below[-1:] if last_only else below)]
            node.children = [each for each in children if 0 <= each.start < each.end]
            (self._finish_expression if is_expression else self._finish_statement)(node, number)
        return node

    def _variable(self, cursor: Any, start: int, end: int) -> Node:
        variable = self._declare(cursor, self._function)
        node = Node(Syntax.VARIABLE, variable.position, end, variable.type, variable.name, variable)
        is_fixed = variable.static or variable.type.space.value == "constant" or variable.type.form is Form.SAMPLER
        if variable.initialiser and not is_fixed:
            node.children = [self._node(self._initialiser(cursor))]
            node.end = max(node.end, node.children[0].end)
        return node

    def _finish_expression(self, node: Node, number: int) -> None:
        text, children = self._text, node.children
        if not children:
            return
        first = children[0]
        if node.kind is Syntax.CALL:
            self._restore_samplers(node)
        elif node.kind is Syntax.CAST and text[node.start : first.start].rstrip().endswith("("):
            node.end = self._after(first.end, ")")  # clang ends `(float4)(x)` at the x
        node.end = max(node.end, *(each.end for each in children))
        if node.kind is Syntax.PARENTHESES:
            node.type = first.type
        elif node.type.form is Form.ARRAY and node.kind not in _MAY_BE_ARRAYS and first.type.form is Form.POINTER:
            node.type = node.type.decayed()  # libclang shows a parameter `float a[4]` as it was written
        before = text[node.start : first.start].strip()
        if node.kind is Syntax.CALL:
            node.name = children.pop(0).bare.name
        elif node.kind in (Syntax.BINARY, Syntax.ASSIGNMENT):
            node.name = text[first.end : children[-1].start].strip()
            node.kind = Syntax.ASSIGNMENT if node.name == "=" else node.kind
        elif node.kind is Syntax.UNARY:
            node.name = before or text[first.end : node.end].strip()
            node.kind = _UNARY.get(node.name, Syntax.UNARY)
        elif node.kind is Syntax.MEMBER:
            node.name = text[first.end : node.end].strip(" \t\n.->")
        elif number == Kind.UNEXPOSED_EXPR.value and len(children) == 1 and not before:
            node.name = text[first.end : node.end].strip(" \t\n.->")
            node.kind = Syntax.SWIZZLE if node.name else Syntax.CONVERSION
        if node.kind is Syntax.INCREMENT:
            node.type = first.type
        elif node.kind in (Syntax.LIST, Syntax.OTHER):  # clang may give designated values twice or out of order
            children.sort(key=lambda each: each.start)
            ends = [node.start, *(each.end for each in children)]
            node.children = [each for each, last in zip(children, ends, strict=False) if last <= each.start]

    def _restore_samplers(self, call: Node) -> None:
        """In place of a sampler's name, clang gives the initialiser of that sampler."""
        for place, argument in enumerate(call.children):
            if argument.start < call.start:
                after = call.children[place - 1].end
                found = next(each for each in TOKEN.finditer(self._text, after) if each.lastgroup == "name")
                variable = next(each for each in reversed(self._variables.values()) if each.name == found[0])
                call.children[place] = Node(Syntax.REFERENCE, *found.span(), variable.type, variable.name, variable)

    def _finish_statement(self, node: Node, _: int) -> None:
        if node.kind is Syntax.FOR:
            node.children = self._clauses(node)
        which = _SUBSTATEMENTS.get(node.kind, slice(0))
        node.children[which] = [self._as_statement(each) for each in node.children[which]]
        if node.kind in _WITH_SEMICOLON:
            node.end = self._after(node.end, ";")
        elif node.children:
            node.end = max(node.end, node.children[-1].end)

    def _as_statement(self, node: Node) -> Node:
        if node.is_statement:
            return node
        statement = Node(Syntax.EVALUATION, node.start, self._after(node.end, ";"))
        statement.children = [node]
        return statement

    def _clauses(self, loop: Node) -> list[Node]:
        """libclang leaves out those that are empty, so the semicolons say which is which."""
        *given, body = loop.children
        clauses, position = [], self._after(loop.start, "(")
        for sign in ";;)":
            is_given = given and not self._text[position : given[0].start].strip()
            clause = given.pop(0) if is_given else Node(Syntax.NOTHING, position, position)
            clauses.append(clause)
            position = clause.end if clause.kind is Syntax.DECLARATION else self._after(clause.end, sign)
        return [*clauses, body]


def _rows(body: Node) -> Iterator[Row]:
    rows: dict[int, int] = {}
    for number, node in enumerate(body.walk()):
        rows.update(dict.fromkeys(map(id, node.children), number))
        yield rows.get(id(node), 0), node.kind.value, node.start, node.end, node.type, node.name, node.variable
