"""What all of a trace's objects have."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from cltrace.model.facts import Fact

if TYPE_CHECKING:
    from cltrace.model.objects import Objects


class Object:
    context = Fact(0)  # an id

    def __init__(self, objects: Objects, identity: int, kind: str, facts: Mapping[str, Any]) -> None:
        self._objects = objects
        self.id = identity
        self.kind = kind
        self.facts = facts

    @property
    def created(self) -> int | None:
        """The index of the call that made it; None if it was there before the recording."""
        return self.facts.get("index")

    @property
    def released(self) -> int | None:
        return self.facts.get("released")

    @property
    def name(self) -> str:
        return f"{self.kind} {self.id}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} {self.name!r}>"
