"""Rewrites a kernel to round at random, as Verificarlo does, so that reruns show how far rounding moves each result."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import count
from typing import NamedTuple

from cltrace.source.builtins import IMAGE_MOVE
from cltrace.source.facts import KernelFacts, KernelLike, facts_of
from cltrace.source.rewriter import STATE, Rewriter, lane, pointer_to, sequence
from cltrace.source.samplers import Sampler, samplers_of
from cltrace.source.tree import Node, Syntax, Type

# Seeds with a meaning. With the last two, built-ins and linear filtering all err one way, by their whole bound.
UNMOVED, ALL_UP, ALL_DOWN = 0, 1, 2
FIRST_RANDOM_SEED = 3


class Bound(NamedTuple):
    """How far a built-in's result may be off: so many steps of its own size, and so much besides."""

    ulps: float
    absolute: float = 0.0


Bounds = Callable[[str, str], Bound | None]  # of a built-in's name, or "/", and "float" or "double"


class _Format(NamedTuple):
    word: str
    fraction: int  # bits
    exponents: int  # the mask, once shifted down
    suffix: str  # of literals


_FORMATS = {"float": _Format("uint", 23, 0xFF, "f"), "double": _Format("ulong", 52, 0x7FF, "")}
_OPERATIONS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide"}
_WITHIN_ONE = "sin", "cos", "sincos", "sinpi", "cospi", "tanh", "erf"
_WEIGHT_ERROR = 1 / 512  # half the finest weight of a GPU's linear filter


class _Rounder(Rewriter):
    def __init__(self, kernel: KernelFacts, bounds: Bounds, samplers: Mapping[int, Sampler]) -> None:
        super().__init__(kernel)
        self._bounds, self._samplers = bounds, samplers
        self.fields["seed"] = "uint seed"
        self._products = count(1)

    def entering(self) -> str:
        return "cltrace->seed = cltrace_buffer[0];" if self.function is self.kernel.function else ""

    def expression(self, node: Node) -> str:
        type = node.type
        if node.kind is Syntax.CALL and node.name not in self.unit.functions:
            return self._builtin(node)
        if type.scalar.name not in _FORMATS or node.name.removesuffix("=") not in _OPERATIONS:
            return super().expression(node)
        if node.kind is Syntax.BINARY and not node.is_constant:
            return self._operation(node.name, type, *map(self.render, node.children))
        if node.kind is Syntax.ASSIGNMENT:
            wider = max(type, node.children[1].type, key=lambda each: each.size * each.is_float)
            updated = self.updated(node, lambda old, operand: self._operation(node.name[0], wider, old, operand))
            return updated or super().expression(node)
        return super().expression(node)

    def _operation(self, sign: str, type: Type, left: str, right: str) -> str:
        """A result is exact if no set bit of it can lie below its last place."""
        name = type.scalar.name
        low, last, moved = self._lowest_bit(name), self._last_place(name), self._stepped(name)
        bias = _FORMATS[name].exponents // 2 + _FORMATS[name].fraction
        exact = {
            "*": f"{low}(a) + {low}(b) - {bias} >= {last}(r)",
            "/": f"{low}(r) + {low}(b) - {bias} == {low}(a)",
        }.get(sign, f"min({low}(a), {low}(b)) >= {last}(r)")
        bound = self._bounds("/", name) if sign == "/" else None
        result = (
            f"{self._bounded(name)}(cltrace, r, {_literals(bound, name)})" if bound else f"{moved}(cltrace, r, site)"
        )
        body = f"{name} r = a {sign} b; return {exact} ? r : {result};"
        scalar = self.helper(name, f"{_OPERATIONS[sign]}_{name}", f"{STATE}, uint site, {name} a, {name} b", body)
        # A compiler may fuse one of two equal products into a sum, so each place rounds its own way.
        site = next(self._products) if sign == "*" else 0
        return f"{self.lanewise(scalar, type, f'{STATE}, uint site', [type, type])}(cltrace, {site}, {left}, {right})"

    def _last_place(self, name: str) -> str:
        """The exponent of a number's last bit, biased."""
        word, fraction, exponents, _ = _FORMATS[name]
        body = f"return max((int)(as_{word}(x) >> {fraction}) & {exponents}, 1);"
        return self.helper("int", f"last_place_{name}", f"{name} x", body)

    def _lowest_bit(self, name: str) -> str:
        """That of its lowest bit that is set. Zero has none, so its is past all others."""
        word, fraction = _FORMATS[name][:2]
        body = (
            f"{word} m = as_{word}(x) | ({word})1 << {fraction}; "
            f"int zeros = sizeof m * 8 - 1 - (int)clz(m & -m); "
            f"return as_{word}(x) << 1 ? {self._last_place(name)}(x) + zeros : 1 << 16;"
        )
        return self.helper("int", f"lowest_bit_{name}", f"{name} x", body)

    def _random(self, name: str) -> str:
        """Equal values get equal numbers, so that a sum that a kernel works out twice comes out the same."""
        bits = "as_uint(x)" if name == "float" else "(uint)as_ulong(x) ^ (uint)(as_ulong(x) >> 32) * 0x9E3779B1u"
        body = (
            f"uint h = ({bits}) + cltrace->seed * 0x9E3779B9u; "
            "h = (h ^ h >> 16) * 0x85EBCA6Bu; h = (h ^ h >> 13) * 0xC2B2AE35u; return h ^ h >> 16;"
        )
        return self.helper("uint", f"random_{name}", f"{STATE}, {name} x", body)

    def _is_ordinary(self, name: str, value: str) -> str:
        """Neither zero, nor too small or too large to move. By its bits, which relaxed maths leaves alone."""
        return f"(uint)({self._last_place(name)}({value}) - 2) < {_FORMATS[name].exponents - 3}u"

    def _stepped(self, name: str) -> str:
        word = _FORMATS[name].word
        body = (
            f"{word} step = ({word})(({self._random(name)}(cltrace, x) * (2 * site + 1) >> 16) * 3 >> 16) - 1; "
            f"return cltrace->seed && {self._is_ordinary(name, 'x')} ? as_{name}(as_{word}(x) + step) : x;"
        )
        return self.helper(name, f"stepped_{name}", f"{STATE}, {name} x, uint site", body)

    def _share(self, name: str) -> str:
        """A number from -1 to 1."""
        body = (
            f"uint seed = cltrace->seed; return seed == {UNMOVED} ? 0 : seed == {ALL_UP} ? 1 : seed == {ALL_DOWN} ? -1 "
            f": (int){self._random(name)}(cltrace, x) * 0x1p-31f;"
        )
        return self.helper("float", f"share_{name}", f"{STATE}, {name} x", body)

    def _bounded(self, name: str) -> str:
        word, fraction, exponents, suffix = _FORMATS[name]
        body = (
            f"{name} step = as_{name}(as_{word}(x) & ({word}){exponents} << {fraction}) * 0x1p-{fraction}{suffix}; "
            f"{name} moved = x + {self._share(name)}(cltrace, x) * (ulps * step + absolute); "
            f"return cltrace->seed && {self._last_place(name)}(x) < {exponents - 1} ? moved : x;"
        )
        return self.helper(name, f"bounded_{name}", f"{STATE}, {name} x, {name} ulps, {name} absolute", body)

    def _builtin(self, node: Node) -> str:
        arguments, type = [self.render(each) for each in node.children], node.type
        if IMAGE_MOVE.fullmatch(node.name):
            return self._filtered(node, arguments)
        if type.scalar.name not in _FORMATS or node.is_constant:
            return self.call(node, arguments)
        if node.name in ("mad", "fma", "dot", "mix", "cross"):
            return f"{self._spelled_out(node)}(cltrace, {', '.join(arguments)})"
        bound = self._bounds(node.name, type.scalar.name)
        if bound is None or not any(bound):
            return self.call(node, arguments)
        first = node.children[0].type
        operand, moved = self.temporary(first.name), self._result(node, bound)
        steps, arguments[0] = [f"{operand} = {arguments[0]}"], operand
        if node.name == "sincos" and (target := node.children[1].type.element):
            cosine, sine = self.temporary(pointer_to(target, target.space)), self.temporary(type.name)
            steps += [f"{sine} = sincos({operand}, {cosine} = {arguments[1]})"]
            steps += [f"*{cosine} = {moved}(cltrace, *{cosine}, {operand})"]
            return sequence(*steps, f"{moved}(cltrace, {sine}, {operand})")
        witness = operand if first.name == type.name else f"({type.name})(0)"
        return sequence(*steps, f"{moved}(cltrace, {self.call(node, arguments)}, {witness})")

    def _result(self, call: Node, bound: Bound) -> str:
        """Moves a built-in's result, unless it and the first argument both have few bits, as in `sqrt(4)`."""
        name = call.type.scalar.name
        word, fraction = _FORMATS[name][:2]
        short = f"((as_{word}(r) | as_{word}(x)) & ((({word})1 << {fraction // 2 + 1}) - 1)) == 0"
        moved = f"{self._bounded(name)}(cltrace, r, {_literals(bound, name)})"
        if call.name.removeprefix("native_").removeprefix("half_") in _WITHIN_ONE:
            moved = f"(fabs(r) <= 1 ? clamp({moved}, ({name})-1, ({name})1) : r)"
        body = f"return {short} ? r : {moved};"
        scalar = self.helper(name, f"result_{call.name}_{name}", f"{STATE}, {name} r, {name} x", body)
        return self.lanewise(scalar, call.type, STATE, [call.type, call.type])

    def _spelled_out(self, call: Node) -> str:
        """As products and sums, since its error is that of its terms, which may cancel."""
        type, operands = call.type, [each.type for each in call.children]

        def apply(sign: str, left: str, right: str) -> str:
            return self._operation(sign, type, left, right)

        if call.name == "dot":
            value, *terms = (apply("*", *(lane(x, operands[0], at) for x in "ab")) for at in range(operands[0].lanes))
            for term in terms:
                value = apply("+", value, term)
        elif call.name == "cross":
            one, other = ("yzx", "zxy") if type.lanes == 3 else ("yzxw", "zxyw")
            value = apply("-", apply("*", f"a.{one}", f"b.{other}"), apply("*", f"a.{other}", f"b.{one}"))
        elif call.name == "mix":
            value = apply("+", "a", apply("*", apply("-", "b", "a"), "c"))
        elif call.name == "mad":
            value = apply("+", apply("*", "a", "b"), "c")
        else:  # every device rounds fma correctly, and programs use it to get a product's error exactly
            value = "fma(a, b, c)"
        parameters = ", ".join([STATE, *(f"{each.name} {name}" for each, name in zip(operands, "abc", strict=False))])
        label = "_".join([call.name, *(each.name for each in operands)])
        return self.helper(type.name, label, parameters, f"return {value};")

    def _filtered(self, call: Node, arguments: list[str]) -> str:
        """A filter's weights are coarse, so its error is a share of how much the texels around it differ."""
        samplers, bound = samplers_of(self.kernel, call, self._samplers), self._bounds(call.name, "float")
        linear = next((each for each in samplers if each and each.linear), None)
        image, coordinates = call.children[0].type, call.children[-1].type
        named = all(each.bare.kind is Syntax.REFERENCE for each in call.children[:-1])
        if linear is None or bound is None or not coordinates.is_float or not named:
            return self.call(call, arguments)
        at, value, share = self.temporary(coordinates.name), self.temporary(call.type.name), self._share("float")
        read = self.call(call, [*arguments[:-1], at])
        steps = [f"{at} = {arguments[-1]}", f"{value} = {read}"]
        for axis, side in enumerate(("width", "height", "depth")[: int(image.name[len("image")])]):
            place = lane(at, coordinates, axis)
            texel = f"1.0f / get_image_{side}({arguments[0]})" if linear.normalised else "1.0f"
            steps.append(f"{place} += {share}(cltrace, {place} + {axis}) * {texel}")
        absolute = f"{share}(cltrace, {lane(at, coordinates, 0)}) * {bound.absolute:e}f"
        return sequence(*steps, f"{value} + ({read} - {value}) * {_WEIGHT_ERROR}f + {absolute}")


def _literals(bound: Bound, name: str) -> str:
    return ", ".join(f"{float(each).hex()}{_FORMATS[name].suffix}" for each in bound)


def randomly_rounded(kernel: KernelLike, bounds: Bounds, samplers: Mapping[int, Sampler] | None = None) -> str:
    """A source whose kernel takes one more buffer, with a `uint` seed in it. Raises Unrewritable.

    Each inexact sum, product and quotient of floats or doubles moves by up to a step, and each built-in's result by up
    to its bound, if it has one. If `read_imagef` has one, linear filtering errs as with weights of 8 bits;
    `samplers` has the kernel's sampler arguments, by slot.
    """
    return _Rounder(facts_of(kernel), bounds, samplers or {}).source()
