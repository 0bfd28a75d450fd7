"""Checks integer arithmetic, and conversions from floats to integers."""

from __future__ import annotations

import re

from cltrace.source.checks.base import Check, Checker, Site, bits
from cltrace.source.rewriter import STATE
from cltrace.source.tree import Form, Node, Syntax, Type

_SHARED = f"{STATE}, uint site"
_CONVERSION = re.compile(r"convert_u?(?:char|short|int|long)\d*(_rt[eznp])?")
_OVERFLOWS = {  # of a 64-bit result `r`
    "+": "((a ^ r) & (b ^ r)) < 0",
    "-": "((a ^ b) & (a ^ r)) < 0",
    "*": "((ulong)a + 0x80000000UL | (ulong)b + 0x80000000UL) >> 32 && mul_hi(a, b) != r >> 63",
}


def _is_narrow(node: Node) -> bool:
    return node.bare.type.scalar.size < 4


class ArithmeticChecker(Checker):
    def expression(self, node: Node) -> str:
        type, sign = node.type, node.name[:1]
        if not type.is_integer or node.kind is Syntax.VARIABLE or not node.children:
            return super().expression(node)
        first, checked = node.children[0], None
        if node.kind in (Syntax.CAST, Syntax.CONVERSION) and first.type.is_float and not node.is_constant:
            checked = self._conversion(node, "") if first.type.lanes == type.lanes else None
        elif node.kind is Syntax.CALL and node.name not in self.unit.functions:
            if (found := _CONVERSION.fullmatch(node.name)) and first.type.is_float:
                checked = self._conversion(node, found[1] or "")
            elif node.name in ("mul24", "mad24"):
                checked = self._product_24(node)
        elif node.kind is Syntax.BINARY and self._may_fail(node, node.name, type):
            checked = self._operation(node, sign, type, *map(self.render, node.children))
        elif node.kind is Syntax.UNARY and node.name == "-" and self._may_fail(node, "-", type):
            checked = self._operation(node, "-", type, "0", self.render(first))
        elif node.kind is Syntax.ASSIGNMENT or (node.kind is Syntax.INCREMENT and not _is_loop_step(node)):
            value = node.children[-1].type
            is_common = value.is_integer and value.scalar.name == type.scalar.name
            if is_common and self._may_fail(node, sign if len(node.name) == 2 else "", type):
                checked = self.updated(node, lambda old, operand: self._operation(node, sign, type, old, operand))
        return checked or super().expression(node)

    def _may_fail(self, node: Node, sign: str, type: Type) -> bool:
        if sign in ("/", "%"):
            return not node.children[1].is_constant
        if sign not in _OVERFLOWS or type.scalar.form is not Form.SIGNED or type.scalar.size < 4:
            return False
        if any(not each.type.is_integer for each in node.children):
            return False  # the distance between two pointers
        return not node.is_constant and (sign == "*" or not all(map(_is_narrow, node.children)))

    def _applied(self, scalar: str, site: int, type: Type, *operands: str) -> str:
        name = self.lanewise(scalar, type, _SHARED, [type] * len(operands))
        return f"{name}(cltrace, {site}, {', '.join(f'({each})' for each in operands)})"

    def _failure(self, site: str, result: str, *values: str) -> str:
        return f"{{ {self.report(site, *values)} if {self.is_disturbed(site)} return {result}; }}"

    def _operation(self, node: Node, sign: str, type: Type, left: str, right: str) -> str:
        name, is_signed = type.scalar.name, type.scalar.form is Form.SIGNED
        operands = tuple(node.children)
        values = ("b",) if node.kind is Syntax.UNARY else ("a", "b")
        site = self.site(Site(Check.DIVISION if sign in "/%" else Check.OVERFLOW, node, operands))
        if sign in "/%":
            least = f"({name})(1UL << {8 * type.scalar.size - 1})"
            body = f"if (!b) {{ {self._failure('site', f'({name})0x7E7E7E7E7E7E7E7EUL', *values)} return 0; }} "
            if is_signed:
                self.site(Site(Check.OVERFLOW, node, operands))
                body += f"if (b == -1 && a == {least}) {{ {self._failure('site + 1', '~a', *values)} return a; }} "
            body += f"return a {sign} b;"
        elif name == "int":
            body = f"long r = (long)a {sign} b; if (r != (int)r) {self._failure('site', '~(int)r', *values)} return r;"
        else:
            failure = self._failure("site", "~r", *values)
            body = f"long r = (ulong)a {sign} (ulong)b; if ({_OVERFLOWS[sign]}) {failure} return r;"
        return self._applied(self.function_of(name, f"{name} a, {name} b", body), site, type, left, right)

    def _product_24(self, call: Node) -> str:
        name, letters = call.type.scalar.name, "abc"[: len(call.children)]
        shift = " + 0x800000" if call.type.scalar.form is Form.SIGNED else ""
        body = (
            f"{name} r = {call.name}({', '.join(letters)}); "
            f"if (((uint)a{shift} | (uint)b{shift}) >> 24) {self._failure('site', '~r', *letters)} return r;"
        )
        scalar = self.function_of(name, ", ".join(f"{name} {each}" for each in letters), body)
        site = self.site(Site(Check.OPERAND_24, call, tuple(call.children)))
        return self._applied(scalar, site, call.type, *map(self.render, call.children))

    def _conversion(self, node: Node, rounding: str) -> str | None:
        """Out of range, each device gives a value of its own. This one saturates."""
        (operand,), target = node.children, node.type.scalar
        if operand.type.scalar.name == "half":
            return None
        real, width = operand.type.scalar.name, 8 * target.size
        suffix = "f" if real == "float" else ""
        if target.form is Form.SIGNED:
            low, high = f"-0x1p{width - 1}{suffix}", f"0x1p{width - 1}{suffix}"
            fits = f"(x >= {low} || x > {low} - 1) && x < {high}"
        else:
            fits = f"x > -1 && x < 0x1p{width}{suffix}"
        saturated = f"convert_{target.name}_sat(x)"
        body = (
            f"if ({fits}) return convert_{target.name}{rounding}(x); "
            f"{self._failure('site', f'~{saturated}', bits(operand.type, 'x'))} return {saturated};"
        )
        name = self.lanewise(self.function_of(target.name, f"{real} x", body), node.type, _SHARED, [operand.type])
        return f"{name}(cltrace, {self.site(Site(Check.CONVERSION, node, (operand,)))}, ({self.render(operand)}))"


def _is_loop_step(node: Node) -> bool:
    """`i++` under `i < n` can't overflow, and a check would keep the loop from being unrolled."""
    loop = node.parent
    condition = loop.condition if loop and loop.kind is Syntax.FOR and loop.children[2] is node else None
    return condition is not None and condition.bare.name in ("<", ">")
