"""Ranges as users write them."""

from __future__ import annotations

import re

from cltrace.errors import CltraceError


def parse_range(text: str | None, option: str = "--range") -> range | None:
    """`A:B` leaves out B, as a Python slice does. Either end may be missing."""
    if text is None:
        return None
    found = re.fullmatch(r"(\d{0,17}):(\d{0,17})", text.strip())
    chosen = found and range(int(found[1] or 0), int(found[2] or 1 << 58))
    if not chosen:
        raise CltraceError(f"{option} {text} selects nothing. Write A:B, which runs from A up to but not including B.")
    return chosen
