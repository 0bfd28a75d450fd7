import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cltrace.compare.align import common

tokens = st.lists(st.integers(0, 4), max_size=25)


def longest(a, b):
    row = [0] * (len(b) + 1)
    for item in a:
        above, row = row, [0]
        for place, other in enumerate(b):
            row.append(above[place] + 1 if item == other else max(above[place + 1], row[-1]))
    return row[-1]


def paired(a, b):
    found = common(a, b)
    assert (np.diff(found[found >= 0]) > 0).all()
    assert np.array_equal(a[found >= 0], b[found[found >= 0]])
    return int((found >= 0).sum())


@given(tokens, tokens)
def test_as_many_calls_as_possible_are_paired(a, b):
    assert paired(np.array(a, np.int64), np.array(b, np.int64)) == longest(a, b)


def test_more_edits_than_one_search_takes():
    rng = np.random.default_rng(0)
    a = rng.integers(0, 50, 20_000)
    b = np.delete(a, rng.choice(len(a), 800, replace=False))
    assert paired(a, b) == paired(b, a) == len(b)
