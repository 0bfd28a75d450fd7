"""The tolerance catches as well as forgives, and patterns are named."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cltrace import CltraceError
from cltrace.compare import Tolerance, describe_pattern, judge
from cltrace.model.source_types import SourceTypes
from support.signals import noise, rounded_fft


def wrong(a, b, tolerance=Tolerance(), dtype=None):
    return np.flatnonzero(judge(a, b, dtype or a.dtype, tolerance).mask).tolist()


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, ">f4"])
@given(st.integers(0, 3999), st.floats(-3, 3))
def test_one_percent_is_found_among_rounding(dtype, place, exponent):
    a = (noise().clip(-2, 2) * 10**exponent).astype(dtype)
    b = np.nextafter(a, a * 2).astype(dtype)
    assert wrong(a, b) == []
    b[place] += 0.011 * 10**exponent
    assert wrong(a, b) == [place]


@pytest.mark.parametrize("sentinel", [3.4e38, 1e30, 1e9, -9999, 3.7123e12, np.inf, np.nan])
@pytest.mark.parametrize("share", [1, 3000])
def test_a_sentinel_does_not_widen_the_tolerance(sentinel, share):
    a = noise()
    a[-share:] = sentinel
    b = np.where(np.abs(a) < 10, np.nextafter(a, np.float32(0)), a)
    b[7] += 0.01
    assert wrong(a, b) == [7]


def test_a_sentinel_does_not_excuse_a_result_that_is_all_wrong():
    a, b = noise(seed=1), noise(seed=2)
    a[0] = b[0] = 1e9
    assert len(wrong(a, b)) > 3900


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("cycles", [5, 100.5])
def test_the_noise_under_a_spectral_peak_is_rounding(cycles, offset):
    signal = offset + 1.37 * np.sin(2 * np.pi * cycles * np.arange(4096) / 4096)
    a, b = rounded_fft(signal, 1), rounded_fft(signal, 2)
    assert not np.allclose(a, b, 1e-4, 0)
    assert wrong(a, b) == []
    b[9] += 0.01 * np.sqrt(np.mean(np.abs(a) ** 2))
    assert wrong(a, b) == [9]


def test_a_sparse_buffer_is_judged_by_all_its_elements():
    a = np.zeros(4000, np.float32)
    a[::100] = noise(40)
    b = a.copy()
    b[1] = 0.01 * a.std()
    assert wrong(a, b) == [1]


def test_the_scale_of_a_large_buffer_is_not_missed_between_samples():
    a = np.full(40 << 18, 1e-12, np.float32)
    a[1 << 18 : 2 << 18] = noise(1 << 18)
    b = a + np.float32(1e-9)
    assert judge(a, b, a.dtype).count == 0


def test_special_values():
    a = np.array([1, np.nan, np.nan, np.inf, np.inf, 0.0, 1e-40, 3e38, np.inf], np.float32)
    b = np.array([np.nan, 1, -np.nan, np.inf, -np.inf, -0.0, 0, -3e38, np.nan], np.float32)
    assert wrong(a, b) == wrong(a, b, Tolerance(atol=1e30)) == [0, 1, 4, 7, 8]
    assert wrong(a, b, Tolerance(exact=True)) == [0, 1, 4, 5, 6, 7, 8]
    assert wrong(a[6:7], b[6:7]) == []


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64, np.uint64])
def test_integers_are_exact(dtype):
    a = np.array([np.iinfo(dtype).max, np.iinfo(dtype).min, 5], dtype)
    b = np.array([np.iinfo(dtype).max - 1, np.iinfo(dtype).max, 5], dtype)
    assert wrong(a, b, Tolerance(rtol=0.5, atol=10)) == [0, 1]


def test_float64_is_held_tighter():
    a = noise(dtype=np.float64)
    assert wrong(a, a * (1 + 1e-13)) == []
    assert len(wrong(a, a.astype(np.float32).astype(np.float64))) > 3000


@pytest.mark.parametrize(("name", "padding", "used"), [("float3", 12, 11), ("item", 1, 0), ("item", 20, 19)])
def test_padding_is_not_compared(name, padding, used):
    dtype = SourceTypes("typedef struct { char tag; double x; int n; } item;").resolve(name).dtype
    a = np.full((10, dtype.itemsize), 0x40, np.uint8)
    b = a.copy()
    b[:, padding] = 0
    assert judge(a, b, dtype, Tolerance(exact=True)).unequal == 0
    b[3, used] = 0
    assert wrong(a, b, dtype=dtype) == [3]


def test_each_field_of_a_struct_has_its_own_scale():
    a = np.zeros(4000, [("id", "i4"), ("far", "f4"), ("near", "f4")])
    a["far"], a["near"] = noise() * 1e6, noise()
    b = a.copy()
    b["far"] += 1
    b["near"][5] += 0.01
    assert wrong(a, b) == [5]


@pytest.mark.parametrize("options", [{"rtol": float("nan")}, {"atol": -1}, {"exact": True, "rms": 0.1}])
def test_a_senseless_tolerance_is_refused(options):
    with pytest.raises(CltraceError, match="tolerance"):
        Tolerance(**options)


@pytest.mark.parametrize(
    ("where", "fault", "words"),
    [
        (np.s_[-50:], lambda x: 0, "the last 50 elements are zero in the replay"),
        (np.s_[205], lambda x: np.nan, "element [2, 5] is NaN in the replay"),
        (
            np.s_[100:200],
            lambda x: np.roll(x, 1),
            "the 100 elements of row 1 are shifted 1 element later in the replay",
        ),
        (np.s_[110:120], lambda x: np.roll(x, -3), "elements 110 to 119 are shifted 3 elements earlier in the replay"),
        (np.s_[:10], lambda x: x[::-1], "the first 10 elements are the same values in another order in the replay"),
        (np.s_[99::100], lambda x: 7, "40 elements of column 99 are all 7.0 in the replay"),
        (np.s_[3::4], lambda x: x + 2, "1,000 elements, one in every 4 from element 3, are 2 more in the replay"),
        (np.s_[:20], lambda x: -x, "the first 20 elements are of the opposite sign in the replay"),
        (np.s_[:20], lambda x: x * 4, "the first 20 elements are 4 times as large in the replay"),
        (np.s_[0], lambda x: x + 0.5, "element [0, 0] differs by 0.5"),
    ],
)
def test_patterns(where, fault, words):
    a, b = noise(), noise()
    b[where] = fault(b[where])
    assert describe_pattern(judge(a, b, a.dtype), a, b, shape=(40, 100)) == words
