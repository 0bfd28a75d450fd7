"""Checks image coordinates, and notes which reads and writes of images take place."""

from __future__ import annotations

from cltrace.source.builtins import IMAGE_MOVE
from cltrace.source.checks.base import Check, Checker, Site, bits
from cltrace.source.rewriter import lane, sequence
from cltrace.source.tree import Form, Node, Syntax


def coordinates_of(call: Node) -> Node:
    return call.children[2 if call.children[1].type.form is Form.SAMPLER else 1]


def sides_of(image: str) -> list[str]:
    """Of an image type, as `get_image_…` names them."""
    sides = ["width", "height", "depth"][: int(image[len("image")])]
    return [*sides, "array_size"] if "array" in image else sides


class ImageChecker(Checker):
    """Whether a read outside is a fault depends on the sampler, which only the host can look into."""

    def expression(self, node: Node) -> str:
        if node.kind is not Syntax.CALL or not IMAGE_MOVE.fullmatch(node.name) or node.name in self.unit.functions:
            return super().expression(node)
        image, given = node.children[0], coordinates_of(node)
        origins = self.kernel.accesses.at[image].origins
        if image.bare.kind is not Syntax.REFERENCE or None in origins:
            return super().expression(node)
        site = self.site(Site(Check.IMAGE_USE, node, origins=tuple(filter(None, origins))))
        self.site(self.sites[site]._replace(check=Check.IMAGE_BOUNDS, operands=(given,)))
        arguments, place = [self.render(each) for each in node.children], node.children.index(given)
        sides = sides_of(image.type.name)
        lanes = [lane("at", given.type, axis) for axis in range(len(sides))]
        inside = " && ".join(f"{each} >= 0 && {each} < side{axis}" for axis, each in enumerate(lanes))
        body = (
            f"if (!cltrace->buffer[{self.record_of('site')}]) {self.full_report('site')} if ({inside}) return 1; "
            f"if (!cltrace->buffer[{self.record_of('site + 1')}]) "
            f"{self.full_report('site + 1', *(bits(given.type, each) for each in lanes))} return 0;"
        )
        parameters = ", ".join([f"{given.type.name} at", *(f"int side{axis}" for axis in range(len(sides)))])
        at = self.temporary(given.type.name)
        sizes = ", ".join(f"get_image_{side}({arguments[0]})" for side in sides)
        fits = f"{self.function_of('int', parameters, body)}(cltrace, {site}, {at} = {arguments[place]}, {sizes})"
        arguments[place] = at
        if node.type.form is Form.VOID:
            return f"({fits} ? {self.call(node, arguments)} : (void)0)"
        if place == 1:  # with no sampler to keep it inside
            fits = f"{at} = {fits} ? {at} : ({given.type.name})(0)"
        return sequence(fits, self.call(node, arguments))
