"""The value of a kernel's argument, which a trace holds as bytes, None or a tagged tuple."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

ValueKind = Literal["scalar", "null", "memory", "svm", "local", "sampler", "queue", "unknown"]


class Value(NamedTuple):
    kind: ValueKind
    object: int = 0  # the id of a memory object, sampler or queue
    offset: int = 0  # into an SVM allocation
    size: int = 0  # of local memory
    data: bytes = b""  # of a scalar

    @classmethod
    def decode(cls, raw: Any) -> Value:
        if raw is None:
            return cls("null")
        if type(raw) is bytes:
            return cls("scalar", data=raw)
        kind, *numbers = raw
        return cls(kind, size=numbers[0]) if kind == "local" else cls(kind, *numbers)

    @property
    def memory(self) -> int | None:
        """The id of the memory object that it is, or points into."""
        return self.object if self.kind in ("memory", "svm") else None
