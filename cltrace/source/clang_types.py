"""Turns libclang's types into ours."""

from __future__ import annotations

import re
from typing import Any

from clang import cindex
from clang.cindex import CursorKind, TypeKind

from cltrace.source.tree import Field, Form, Space, Type

_SPACES = {1: Space.GLOBAL, 2: Space.LOCAL, 3: Space.CONSTANT, 5: Space.GENERIC}
_HALF = 31  # kinds that the bindings may not name
_FLOATS = {_HALF: "half", TypeKind.FLOAT.value: "float", TypeKind.DOUBLE.value: "double"}
_UNSIGNED = range(TypeKind.CHAR_U.value, TypeKind.UINT128.value + 1)
_SIGNED = range(TypeKind.CHAR_S.value, TypeKind.INT128.value + 1)
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}
_ARRAYS = TypeKind.CONSTANTARRAY.value, TypeKind.INCOMPLETEARRAY.value
_ATOMIC = 177
_QUALIFIER = re.compile(r"\b(const|volatile|restrict|__(global|local|constant|private|generic|read_\w+|write_only))\b")
_NAME = re.compile(r"[\w ]+")


class TypeReader:
    def __init__(self) -> None:
        self._known: dict[int, Type] = {}
        library = cindex.conf.lib
        library.clang_Type_getValueType.argtypes = [cindex.Type]
        library.clang_Type_getValueType.restype = cindex.Type

    def read(self, given: Any) -> Type:
        made = self._known.get(given.data[0])
        if made is None:
            made = self._known[given.data[0]] = Type(Form.OTHER, "")  # a struct may point to its own type
            if given._kind_id:
                self._fill(made, given)
        return made

    def _fill(self, made: Type, given: Any) -> None:
        canonical = given.get_canonical()
        kind = canonical._kind_id
        made.name = _unqualified(canonical.spelling)
        if kind == TypeKind.UNEXPOSED.value:
            return  # such as that of `__builtin_expect` itself, whose size libclang dies on
        made.size, made.alignment = max(given.get_size(), 0), max(given.get_align(), 1)
        made.space = _SPACES.get(canonical.get_address_space(), Space.PRIVATE)
        made.const, made.volatile = canonical.is_const_qualified(), canonical.is_volatile_qualified()
        if kind == _ATOMIC:
            inner = cindex.conf.lib.clang_Type_getValueType(canonical)
            made.form, made.name = Form.OTHER, f"atomic_{_unqualified(inner.spelling)}".replace("unsigned ", "u")
        elif kind == TypeKind.ENUM.value or kind in _SIGNED:
            made.form, made.name = Form.SIGNED, _INTEGERS.get(made.size, "long")
        elif kind in _UNSIGNED:
            made.form, made.name = Form.UNSIGNED, "u" + _INTEGERS.get(made.size, "long")
        elif kind in _FLOATS:
            made.form, made.name = Form.FLOAT, _FLOATS[kind]
        elif kind == TypeKind.EXTVECTOR.value:
            made.form, made.element, made.count = (
                Form.VECTOR,
                self.read(canonical.element_type),
                canonical.element_count,
            )
            made.name = f"{made.element.name}{made.count}"
        elif kind == TypeKind.POINTER.value:
            made.form = Form.POINTER
            made.element = self.read((given if given._kind_id == kind else canonical).get_pointee())
        elif kind in _ARRAYS:
            made.form, made.count = Form.ARRAY, max(canonical.get_array_size(), 0)
            made.element = self.read((given if given._kind_id == kind else canonical).get_array_element_type())
        elif kind == TypeKind.RECORD.value:
            made.form = Form.UNION if canonical.get_declaration().kind == CursorKind.UNION_DECL else Form.STRUCT
            made.fields = tuple(
                Field(_field_name(each), each.get_field_offsetof() // 8, self.read(each.type))
                for each in canonical.get_fields()
            )
        elif made.name.startswith("image") and _NAME.fullmatch(made.name):
            made.form = Form.IMAGE
            made.access = next(
                (each for each in ("write_only", "read_write") if each in canonical.spelling), "read_only"
            )
        else:
            made.form = {"bool": Form.BOOL, "void": Form.VOID, "sampler_t": Form.SAMPLER}.get(made.name, Form.OTHER)
        written = _unqualified(given.spelling)
        if _NAME.fullmatch(written) and not _is_in_function(given.get_declaration()):
            made.written = written
        elif made.is_number:
            made.written = made.name


def _unqualified(spelling: str) -> str:
    return " ".join(_QUALIFIER.sub("", spelling).split())


def _field_name(field: Any) -> str:
    return str(field.spelling) if field.spelling.isidentifier() else ""


def _is_in_function(declaration: Any) -> bool:
    parent = declaration.lexical_parent
    return parent is not None and parent._kind_id == CursorKind.FUNCTION_DECL.value
