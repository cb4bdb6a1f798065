"""Memberships from a basis."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.spatial import ConvexHull

from openmm_ksmsm.macro import memberships_from_basis


def crispness(chi):
    return np.mean((chi**2).sum(axis=0) / chi.sum(axis=0))


def cloud(seed, rows, states, noise):
    random = np.random.default_rng(seed)
    chi = np.vstack([np.eye(states), random.dirichlet(np.full(states, 0.1), rows - states)])
    return chi, (chi + noise * random.normal(size=chi.shape))[:, 1:]


@given(st.integers(0, 10_000), st.integers(2, 7), st.sampled_from(["gradient", "lp", "inner_simplex"]))
def test_a_perfect_simplex_is_recovered_from_any_basis(seed, states, method):
    chi, without_constant = cloud(seed, 60, states, 0)
    mixed = chi @ np.linalg.qr(np.random.default_rng(seed).normal(size=(states, states)))[0]
    for basis in (without_constant, mixed * 10.0 ** np.arange(states)):
        found = memberships_from_basis(basis, method=method)
        np.testing.assert_allclose(found, chi[:, np.argsort(-chi.sum(axis=0))], atol=1e-7)


@pytest.mark.parametrize(("rows", "states"), [(80, 3), (80, 4), (80, 5), (3000, 3), (3000, 5)])
def test_the_search_reaches_the_optimum_over_all_facets(rows, states):
    basis = cloud(rows + states, rows, states, 0.04)[1]
    points = np.linalg.svd(basis - basis.mean(axis=0), full_matrices=False)[0] * np.sqrt(rows)
    planes = ConvexHull(points).equations
    facets = np.column_stack([np.ones(len(planes)), planes[:, :-1] / planes[:, -1:]])
    best = -linprog(-(facets**2).sum(axis=1), A_eq=facets.T, b_eq=np.eye(states)[0]).fun / states
    assert crispness(memberships_from_basis(basis)) == pytest.approx(best, abs=1e-6)
    assert crispness(memberships_from_basis(basis, method="inner_simplex")) < best


@pytest.mark.parametrize("rows", [80, 900])
def test_the_linear_programme_maximises_the_peaks(rows):
    basis = cloud(3, rows, 4, 0.04)[1]
    chi = {method: memberships_from_basis(basis, method=method) for method in ("lp", "inner_simplex")}
    peaks = {method: values.max(axis=0).sum() for method, values in chi.items()}
    assert peaks["lp"] > peaks["inner_simplex"]
    spanned = np.column_stack([np.ones(rows), basis])
    np.testing.assert_allclose(spanned @ np.linalg.lstsq(spanned, chi["lp"])[0], chi["lp"], atol=1e-9)


def test_a_weight_counts_like_repeated_rows():
    basis, repeats = cloud(5, 40, 3, 0.05)[1], np.arange(40) % 4 + 1
    repeated = memberships_from_basis(np.repeat(basis, repeats, axis=0))
    np.testing.assert_allclose(
        np.repeat(memberships_from_basis(basis, repeats), repeats, axis=0), repeated, atol=1e-7
    )


@pytest.mark.parametrize(
    ("basis", "message"),
    [(np.outer(np.arange(5), [1, 2, 3]), "linearly dependent"), ([[1, 0], [1, np.nan]], "row 1, column 1")],
)
def test_a_bad_basis_is_refused(basis, message):
    with pytest.raises(ValueError, match=message):
        memberships_from_basis(basis)
