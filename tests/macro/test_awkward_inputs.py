"""Processes at the edge of what can be projected, and matrices that are no process at all."""

import numpy as np
import pytest
from markov import assert_valid, blocks, generator_of, hops, same_partition, stationary
from scipy import linalg, sparse

import openmm_ksmsm as ks
from openmm_ksmsm.macro import MacroWarning

pytestmark = pytest.mark.filterwarnings("error")


def joined(size, forward, back):
    """Two irreversible blocks with one link each way, and the exact rates between them."""
    first, second = (blocks([size], 1, seed, reversible=False)[0] for seed in (1, 2))
    matrix = linalg.block_diag(first, second)
    matrix[0, size], matrix[size, 0] = forward, back
    return matrix, np.array([forward * stationary(first)[0], back * stationary(second)[0]])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("n_states", [2, None])
@pytest.mark.parametrize("size", [3, 60, 320])
def test_blocks_joined_at_1e_12(size, n_states, form):
    matrix, rates = joined(size, 1e-12, 5e-12)
    model = ks.pcca(form(matrix), n_states)
    np.testing.assert_allclose(model.memberships, np.repeat(np.eye(2), size, axis=0), atol=1e-9)
    np.testing.assert_allclose(model.exit_rates, rates, rtol=1e-6)


@pytest.mark.parametrize("size", [3, 60])
def test_blocks_joined_one_way(size):
    matrix, rates = joined(size, 0, 1e-12)
    model = ks.pcca(matrix, 2)
    np.testing.assert_allclose(model.exit_rates, rates, rtol=1e-6)
    np.testing.assert_array_equal(model.stationary_distribution, [1, 0])


@pytest.mark.parametrize("n_states", [2, None, (2, 4)])
def test_disconnected_blocks_are_returned(n_states):
    model = ks.pcca(joined(5, 0, 0)[0], n_states)
    np.testing.assert_array_equal(model.memberships, np.repeat(np.eye(2), 5, axis=0))
    np.testing.assert_array_equal(model.mfpt, [[0, np.inf], [np.inf, 0]])
    assert not model.rate_matrix.any()
    assert model.timescales.size == 0
    assert "disconnected" in model.notes[0]


def test_a_disconnected_block_is_cut_further():
    wells, labels = blocks([6, 5], 0.01)
    model = ks.pcca(linalg.block_diag(wells, blocks([4], 1)[0]), 3)
    alone = model.assignments[-1]
    assert same_partition(model.assignments, [*labels, 2, 2, 2, 2])
    assert not model.rate_matrix[alone].any()
    assert not model.rate_matrix[:, alone].any()
    np.testing.assert_allclose(model.timescales, ks.pcca(wells, 2).timescales)


def test_blocks_are_not_merged():
    with pytest.raises(ValueError, match="3 disconnected blocks"):
        ks.pcca(blocks([3, 3, 3], 0)[0], 2)


def test_a_very_slow_process_survives_beside_fast_ones():
    wells = blocks([8, 7, 6], 0.01)[0]
    matrix = linalg.block_diag(wells, blocks([5], 1)[0])
    matrix[0, -1] = matrix[-1, 0] = 1e-12
    model = ks.pcca(matrix, 4)
    rate = 1e-12 * (stationary(wells)[0] + stationary(matrix[-5:, -5:])[-1])
    assert_valid(model)
    np.testing.assert_allclose(model.timescales, [1 / rate, *ks.pcca(wells, 3).timescales], rtol=1e-4)


@pytest.mark.parametrize("stay", [0, 0.5, 0.99])
def test_a_transient_state_has_memberships_and_no_weight(stay):
    wells = blocks([4, 3], 0.01)[0]
    matrix = linalg.block_diag(wells, stay)
    matrix[-1, [0, 6]] = (1 - stay) * np.array([0.3, 0.7])
    model, without = ks.pcca(matrix, 2), ks.pcca(wells, 2)
    assert model.weights[-1] == 0
    np.testing.assert_allclose(model.memberships[-1], [0.3, 0.7] @ without.memberships[[0, 6]])
    np.testing.assert_allclose(model.rate_matrix, without.rate_matrix)
    assert "transient" in model.notes[0]


def test_long_lived_transient_states_are_macro_states():
    chain = generator_of(np.diag([0.02, 0.01], 1))
    model = ks.pcca(
        np.kron(chain, np.eye(3)) + np.kron(np.eye(3), generator_of(np.ones((3, 3)))), 3, generator=True
    )
    order = model.assignments[::3]
    np.testing.assert_allclose(model.rate_matrix[np.ix_(order, order)], chain, atol=1e-12)
    np.testing.assert_array_equal(model.stationary_distribution, [1, 0, 0])


@pytest.mark.parametrize("barrier", [3, 8])
def test_six_states_of_two_wells_are_not_silent(barrier):
    with pytest.warns(MacroWarning) as caught:
        model = ks.pcca(hops(barrier * (np.linspace(-1.6, 1.6, 50) ** 2 - 1) ** 2), 6, generator=True)
    assert_valid(model)
    assert model.notes[0] == str(caught[0].message)
    assert "ask for fewer" in model.notes[0].lower()


def ring(size):
    return (np.roll(np.eye(size), 1, axis=1) + np.roll(np.eye(size), -1, axis=1)) / 2


@pytest.mark.parametrize("size", [2, 4, 6, 20])
def test_a_ring_with_eigenvalue_minus_one_is_not_metastable(size):
    with pytest.warns(MacroWarning, match="not metastable"):
        model = ks.pcca(ring(size))
    assert model.n_states == 1
    assert "eigenvalue -1" in model.notes[-1]


@pytest.mark.parametrize("size", [2, 4])
def test_an_eigenvalue_at_or_below_zero_has_no_rate(size):
    with pytest.raises(ValueError, match="no rate.*not metastable.*eigenvalue -1"):
        ks.pcca(ring(size), 2)


def test_a_one_way_cycle_is_not_cut_in_two():
    with pytest.raises(ValueError, match=r"complex pair of eigenvalues -0.5 ± 0.866i"):
        ks.pcca(np.roll(np.eye(3), 1, axis=1), 2)


@pytest.mark.parametrize("size", [2, 60])
def test_repeated_eigenvalues(size):
    wells = np.full((5, 5), 0.002) + 0.99 * np.eye(5)
    matrix = np.kron(wells, blocks([size], 1)[0])
    model = ks.pcca(matrix, 5)
    np.testing.assert_allclose(model.transition_matrix, wells, atol=1e-9)
    assert ks.pcca(matrix).n_states == 5
    with pytest.warns(MacroWarning) as caught:
        assert_valid(ks.pcca(matrix, 2))
    assert "repeated" in str(caught[0].message)


def test_a_repeated_eigenvalue_without_a_second_eigenvector():
    chain = np.array([[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]])
    model = ks.pcca(np.kron(chain, blocks([40], 1)[0]), 3)
    assert model.crispness == pytest.approx(1)
    np.testing.assert_allclose(model.timescales, -1 / np.log(0.9), rtol=1e-5)


def test_nine_sites_cut_in_three_have_no_negative_rate():
    with pytest.warns(MacroWarning):
        model = ks.pcca(np.eye(9) + hops(np.zeros(9)).toarray() / 4, 3)
    exact = -1 / np.log(0.5 + 0.5 * np.cos(np.pi * np.array([1, 2]) / 9))
    assert_valid(model)
    assert model.projected_rate_matrix[0, 1] == pytest.approx(-0.004, abs=5e-4)
    np.testing.assert_allclose(model.timescales, exact)
    assert -1 / np.sort(np.linalg.eigvals(model.rate_matrix))[1] == pytest.approx(exact[0], rel=0.05)
    assert "more than 5%" in model.notes[-1]


@pytest.mark.parametrize("size", [60, 400])
@pytest.mark.parametrize(("barrier", "tilt"), [(20, 0), (40, 15), (60, 30), (120, 1)])
def test_high_barriers_and_rare_wells_keep_their_digits(barrier, tilt, size):
    x = np.linspace(-1.9, 1.9, size)
    energy = barrier * (x**2 - 1) ** 2 + tilt * x
    density = np.exp(energy.min() - energy) / np.exp(energy.min() - energy).sum()
    middle = np.sqrt(density[np.abs(x) < 1])
    flux = 1 / np.sum(1 / (middle[1:] * middle[:-1]))
    wells = np.sort([density[x < 0].sum(), density[x > 0].sum()])[::-1]
    model = ks.pcca(hops(energy), 2, generator=True)
    np.testing.assert_allclose(model.stationary_distribution, wells, rtol=1e-3)
    np.testing.assert_allclose(model.exit_rates, flux / wells, rtol=1e-3)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([0.2, 0.2, 0.5], "Row 2 sums to 0.9, not to one"),
        ([-0.1, 0.6, 0.5], "Row 2 has the negative entry -0.1 in column 0"),
        ([0.6, 0.6, -0.2], "Row 2 has the negative entry -0.2 in column 2"),
        ([0.5, np.nan, 0.5], "Row 2 .* NaN"),
        ([np.inf, -np.inf, 0.5], "Row 2 .* infinite"),
        ([0, 0, 0], "Row 2 sums to 0,"),
    ],
)
def test_a_bad_row_is_named(row, message, form):
    with pytest.raises(ValueError, match=message):
        ks.pcca(form(np.array([[0.9, 0.1, 0], [0.1, 0.8, 0.1], row])), 2)


GOOD = [[0.9, 0.1], [0.2, 0.8]]


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (np.transpose(GOOD), {}, "pass the transpose"),
        ([[-1, 1], [2, -2]], {}, "generator=True"),
        (GOOD, {"generator": True}, "leave out generator=True"),
        ([[-1, 1], [2, -3]], {"generator": True}, "Row 1 sums to -1, not to zero"),
        ([[5, 1], [0, 0]], {}, "Row 1 of the count matrix is empty"),
        ([[5.5, 1], [1, 5]], {}, "counts=True"),
        (np.ones((3, 2)) / 2, {}, "must be square"),
        ([], {}, "must be square"),
        ("matrix.npy", {}, "array of numbers"),
        (np.array(GOOD) + 0j, {}, "not complex"),
        (GOOD, {"n_states": 3}, "only 2 micro-states"),
        (GOOD, {"n_states": 0}, "at least 1"),
        (GOOD, {"n_states": 2.5}, "whole number"),
        (GOOD, {"n_states": (2, 1)}, "holds no count"),
        (np.full((200, 200), 1 / 200), {"n_states": 150}, "limit of 100"),
        (sparse.eye_array(3000), {}, "3000 disconnected blocks"),
        (GOOD, {"lagtime": 0}, "lagtime"),
        (GOOD, {"weights": [1, 2, 3]}, "weights has 3 entries"),
        (GOOD, {"weights": [1, -1]}, "entry 1 is -1"),
        (GOOD, {"weights": [1, 0], "n_states": 2}, "zero on a whole macro-state"),
        (GOOD, {"method": "best"}, "method must be"),
        (GOOD, {"criterion": "best"}, "criterion must be"),
    ],
)
def test_bad_arguments_name_their_cause(matrix, options, message):
    with pytest.raises(ValueError, match=message):
        ks.pcca(matrix, **options)
