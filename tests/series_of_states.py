"""Small hidden-state series for the estimator's tests."""

import numpy as np
import pytest
from known_systems import hidden_chain

import openmm_ksmsm as ks


def two_states(seed=0, frames=40_000, rate=1e-3, noise=0.5):
    """Return hidden states that jump with probability `rate`, and their noisy observation."""
    rng = np.random.default_rng(seed)
    path = hidden_chain(rng, [[0, rate], [rate, 0]], frames, seed % 2)
    return path, path + noise * rng.standard_normal(frames)


def fitted(data, **options):
    return ks.KSEstimator(**options).fit(data).fetch_model()


def agreement(labels, path):
    """The share of frames on which two labellings of two states agree, whichever way they are numbered."""
    same = np.mean(labels == path)
    return max(same, 1 - same)


def assert_same_model(one, other):
    assert one.verdict == other.verdict
    assert one.timescales == pytest.approx(other.timescales, rel=1e-6)
    assert one.macro.rate_matrix == pytest.approx(other.macro.rate_matrix, rel=1e-6)
    assert np.array_equal(one.segments, other.segments)
