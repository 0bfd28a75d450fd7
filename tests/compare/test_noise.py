"""With no device, even noise passes for rounding, and faults of the same size do not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cltrace.analysis.states import state_of
from cltrace.compare import Rounding, judge
from cltrace.compare.noise import NoiseRule, is_noise
from cltrace.compare.pairs import Pair
from cltrace.compare.parts import Part
from cltrace_replay.moved_inputs import moved
from cltrace_replay.moved_inputs import rounded as rounded_floats
from support.signals import noise, rounded_fft

X = np.linspace(0, 1, 4000)
RULES = [NoiseRule(same_code=True), NoiseRule(same_code=False), NoiseRule(same_code=True, inherited=1e-7)]


def passes(a, b, rule):
    a, b = np.ascontiguousarray(a), np.ascontiguousarray(b, a.dtype)
    return is_noise(Pair(state_of(a), state_of(b), [Part(a.dtype)]), rule)


def stepped(values, seed=1):
    """As another driver would round them."""
    return values * (1 + np.random.default_rng(seed).integers(-1, 2, len(values)) * np.float32(2**-23))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    "signal", [noise(4096), 1000 + np.sin(np.arange(4096) / 6.5), 1.37 * np.sin(np.pi * np.arange(4096) * 10 / 4096)]
)
def test_two_transforms_of_one_signal_are_noise(rule, signal):
    a, b = rounded_fft(signal, 1), rounded_fft(signal, 2)
    assert judge(a, b, a.dtype, Rounding()).count
    assert passes(a, b, rule)


@pytest.mark.parametrize("rule", RULES)
def test_a_sum_of_both_signs_in_another_order_is_noise(rule):
    terms = noise(4000 * 50).reshape(50, 4000)
    assert passes(terms.cumsum(axis=0)[-1], terms[::-1].cumsum(axis=0)[-1], rule)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize(
    ("values", "fault"),
    [
        (np.where(X < 0.5, 1e5, 1e-3) * (1 + X), lambda a: np.where(X < 0.5, a, 0)),
        (np.where(X < 0.5, 1e5, 1e-5) * noise(), lambda a: np.where(X < 0.5, a, np.roll(a, -1) * (X < 1))),
        (1 + X, lambda a: a * 1.00005),
        (300 + 5 * np.sin(40 * X), lambda a: (a + np.append(a[1:], a[-1])) / 2),
        (np.exp(-((12 * X - 6) ** 2)), lambda a: np.where(a > 1e-9, a, 0)),
    ],
    ids=["small field zeroed", "small field shifted", "bias", "wrong neighbour", "tails"],
)
def test_a_fault_within_the_coarse_tolerance_is_no_noise(rule, rounded, values, fault):
    a = values.astype(np.float32)
    b = fault(stepped(a) if rounded else a).astype(np.float32)
    assert not judge(a, b, a.dtype).count
    assert not passes(a, b, rule)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@given(st.integers(0, 3999), st.integers(1, 99))
def test_own_size_excuses_two_steps_and_finds_one_percent_of_the_smallest(dtype, place, seed):
    a = (np.sign(noise()) * 10 ** (6 * X - 3)).astype(dtype)
    b = moved(a, seed)
    assert (a != b).all() and not judge(a, b, a.dtype, Rounding()).count
    b[place] = a[place] * 1.01
    assert np.flatnonzero(judge(a, b, a.dtype, Rounding()).mask).tolist() == [place]


def test_indices_masks_and_sentinels_are_not_moved():
    chosen = np.array([0, 1, -3, 4_000_001, 0.25, -999.9, 1e30, 0.1, 3.4028235e38, np.inf, np.nan, 1e-40], np.float32)
    assert not rounded_floats(chosen).any()
    assert rounded_floats(noise()).mean() > 0.99
