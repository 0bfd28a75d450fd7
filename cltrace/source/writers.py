"""Rewrites a kernel to tell which work-item, and which statement, writes one element of an argument."""

from __future__ import annotations

from cltrace.source.accesses import Access, path_of
from cltrace.source.builtins import VECTOR_MOVE
from cltrace.source.facts import KernelFacts
from cltrace.source.rewriter import STATE, Rewriter, lane, pointer_to, sequence
from cltrace.source.tree import Form, Node, Space, Syntax

# The buffer's words. Of an image, the first three are the pixel's coordinates. Work-items go by their number in the
# range, and FIRSTS has the complement of the lowest for each store.
OFFSET_LOW, OFFSET_HIGH, SIZE, LAST_STORE, HIGHEST, FIRSTS = range(6)
_BYTES = "__global const volatile char *"
_ID = "(get_global_id({0}) - get_global_offset({0}))"
_NUMBER = f"{_ID.format(0)} + get_global_size(0) * ({_ID.format(1)} + get_global_size(1) * {_ID.format(2)})"


class WriterFinder(Rewriter):
    """Watches the buffer or image in `slot`. `source()` fills `stores`, which the buffer counts from 1."""

    def __init__(self, kernel: KernelFacts, slot: int) -> None:
        super().__init__(kernel)
        self._parameter = kernel.parameters[slot]
        self._is_image = self._parameter.type.form is Form.IMAGE
        self.stores: list[Node] = []
        self.fields["target"] = f"{_BYTES}target"
        writes = [each for each in kernel.accesses.all if each.writes and each.is_shared]
        writes = [each for each in writes if each.space in (Space.GLOBAL, Space.GENERIC)]
        writes = [each for each in writes if (each.node.type.form is Form.IMAGE) == self._is_image]
        self._calls = {each.call: each for each in writes if each.call}
        self._targets = {_addressable(each.node): each.space for each in writes if not each.call}

    def entering(self) -> str:
        element = self._parameter.type.element
        if self.function is not self.kernel.function or not element or element.space is not Space.GLOBAL:
            return ""
        offset = f"as_long(upsample(cltrace_buffer[{OFFSET_HIGH}], cltrace_buffer[{OFFSET_LOW}]))"
        return f"cltrace->target = ({_BYTES}){self._parameter.name} + {offset};"

    def expression(self, node: Node) -> str:
        if node in self._calls:
            return (self._image_store if self._is_image else self._built_in)(self._calls[node], node)
        text = super().expression(node)
        if node not in self._targets or not node.type.written:
            return text
        space = self._targets[node]
        pointer = self.temporary(pointer_to(node.type, space))
        note = self._covers(node, pointer, space, str(node.type.size))
        return f"(*{sequence(f'{pointer} = &{text}', note, pointer)})"

    def _built_in(self, access: Access, call: Node) -> str:
        arguments, element = [self.render(each) for each in call.children], access.node.type.element
        if element is None or not element.written:
            return self.call(call, arguments)
        steps: list[str] = []

        def held(place: int, type: str) -> str:
            name = self.temporary(type)
            steps.append(f"{name} = {arguments[place]}")
            arguments[place] = name
            return name

        start, count = held(call.children.index(access.node), pointer_to(element, access.space)), "1"
        if found := VECTOR_MOVE.fullmatch(call.name):
            count = found[4] or "1"
            start = f"{start} + {held(1, 'size_t')} * {4 if found[2] and count == '3' else count}"
        elif call.name == "async_work_group_copy":
            count = held(2, "size_t")
        note = self._covers(call, start, access.space, f"{count} * {element.size}")
        return sequence(*steps, note, self.call(call, arguments))

    def _image_store(self, access: Access, call: Node) -> str:
        arguments, type = [self.render(each) for each in call.children], call.children[1].type
        if self._parameter not in access.origins:
            return self.call(call, arguments)
        at = self.temporary(type.name)
        same = " && ".join(f"{lane(at, type, axis)} == cltrace->buffer[{axis}]" for axis in range(min(type.lanes, 3)))
        write = self.call(call, [arguments[0], at, *arguments[2:]])
        return sequence(f"{at} = {arguments[1]}", self._note(call, same), write)

    def _covers(self, node: Node, pointer: str, space: Space, size: str) -> str:
        start = f"({_BYTES})to_global({pointer})" if space is Space.GENERIC else f"({_BYTES})({pointer})"
        end = f"cltrace->target + cltrace->buffer[{SIZE}]"
        return self._note(node, f"{start} < {end} && cltrace->target < {start} + {size}")

    def _note(self, node: Node, condition: str) -> str:
        self.stores.append(node)
        body = (
            f"if (hit) {{ uint number = {_NUMBER}; atomic_xchg(cltrace->buffer + {LAST_STORE}, store); "
            f"atomic_max(cltrace->buffer + {HIGHEST}, number); "
            f"atomic_max(cltrace->buffer + {FIRSTS - 1} + store, ~number); }}"
        )
        wrote = self.helper("void", "wrote", f"{STATE}, uint store, int hit", body)
        return f"{wrote}(cltrace, {len(self.stores)}, {condition})"


def _addressable(target: Node) -> Node:
    """The target, or the whole vector if it is some lanes of one."""
    return next((each for each in path_of(target)[::-1] if not _is_lanes(each)), target)


def _is_lanes(node: Node) -> bool:
    is_indexed = node.kind is Syntax.SUBSCRIPT and node.children[0].type.form is Form.VECTOR
    return is_indexed or node.kind in (Syntax.SWIZZLE, Syntax.PARENTHESES)
