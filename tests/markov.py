"""Markov processes with known answers."""

import numpy as np
from scipy import sparse


def normalised(counts):
    return counts / counts.sum(axis=1, keepdims=True)


def generator_of(rates):
    rates = np.array(rates, dtype=float)
    np.fill_diagonal(rates, 0)
    return rates - np.diag(rates.sum(axis=1))


def stationary(matrix):
    return np.linalg.solve(np.eye(len(matrix)) - matrix.T + 1, np.ones(len(matrix)))


def blocks(sizes, coupling, seed=0, reversible=True):
    """A transition matrix of random blocks, and each state's block."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    counts = np.random.default_rng(seed).random((len(labels),) * 2) + 0.05
    counts *= np.where(labels[:, None] == labels, 1, coupling)
    return normalised(counts + counts.T if reversible else counts), labels


def hops(energy):
    """The sparse generator of a walk along a line with this energy, in kT."""
    up = np.exp(-np.diff(energy) / 2)
    rates = sparse.diags_array([up, 1 / up], offsets=[1, -1])
    return sparse.csr_array(rates - sparse.diags_array(rates.sum(axis=1)))


def same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


def assert_valid(model):
    """Check what must hold for every macro model."""
    rates, chi = model.rate_matrix, model.memberships
    assert chi.min() >= 0
    np.testing.assert_allclose(chi.sum(axis=1), 1)
    assert (rates - np.diag(rates.diagonal())).min() >= 0
    assert np.abs(rates.sum(axis=1)).max() <= 1e-12 * np.abs(rates).max()
    assert np.abs(model.stationary_distribution @ rates).max() <= 1e-7 * np.abs(rates).max()
    assert np.all(np.diff(model.stationary_distribution) <= 1e-8)
    assert np.all((model.timescales > 0) & np.isfinite(model.timescales))
    assert not np.isnan(model.mfpt).any()
