"""Random changes to a trace's records, below the checksums."""

import struct

from support.forging import LISTS

NUMBERS = (0, 1, 2, 3, 5, 7, 9, 64, 255, 65537, 1 << 31, 1 << 39, (1 << 58) - 1, 1 << 62, (1 << 63) - 1, -1, -(1 << 63))
STRANGERS = (
    None,
    True,
    1.5,
    float("nan"),
    "",
    "x",
    b"",
    b"\xff",
    [],
    [[]],
    [0],
    ["memory"],
    {},
    {"a": 1},
    (1 << 64) - 1,
)


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], (dict, list)) and key not in ("functions", "image_formats"):
            yield from _places(value[key])


def _changed(value, random):
    if random.random() < 0.2 or value is None:
        return random.choice(STRANGERS + NUMBERS)
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return random.choice([random.choice(NUMBERS), random.randrange(16), abs(value - 1), value % (1 << 60) * 2 + 1])
    if isinstance(value, (str, bytes, list)):
        return random.choice([value[:0], value[: len(value) // 2], value * 2, value[::-1]])
    return random.choice(STRANGERS)


def _change_column(table, random):
    name = random.choice(sorted(table))
    steps = list(struct.unpack(f"<{len(table[name]) // 8}q", table[name]))
    row = random.randrange(len(steps))
    by = random.choice(
        [1, -1, 2, -2, random.choice(NUMBERS) - sum(steps[: row + 1]), random.randrange(16) - sum(steps[: row + 1])]
    )
    for place, change in zip(range(row, len(steps)), (by, -by), strict=False):
        steps[place] += change
    table[name] = struct.pack(f"<{len(steps)}Q", *(step % (1 << 64) for step in steps))
    return f"{name}[{row}] by {by}"


def mutate(forgery, random):
    """Changes one value, and says which."""
    records, name = random.choice([(each, name) for each in forgery.records for name in each if name != "hashes"])
    if random.random() < 0.5:
        name = random.choice(["args", "objects"])
    if name not in LISTS:
        return f"{name}.{_change_column(records[name], random)}"
    items = forgery.items(name)
    places = list(_places([each for each in [random.choice(items)] if isinstance(each, (list, dict))])) if items else []
    if len(places) < 2:
        return "nothing"
    holder, key = random.choice(places[1:])
    old = holder[key]
    if random.random() < 0.1:
        del holder[key]
        return f"{name}: removed {key}"
    holder[key] = _changed(old, random)
    return f"{name}: {key} from {old!r:.60} to {holder[key]!r:.60}"
