"""What a macro model derives from its rates."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markov import blocks, generator_of, stationary
from openmm import unit
from scipy import linalg

import openmm_ksmsm as ks
from openmm_ksmsm.macro import MacroModel, minimal_rebinding, nearest_generator


def from_rates(rates, populations=None, **options):
    populations = np.ones(len(rates)) if populations is None else populations
    return MacroModel.from_rates(rates, lagtime=0.5, stationary_distribution=populations, **options)


def test_the_exit_rate_solves_the_two_state_equation():
    rates = generator_of([[0, 2, 0], [3, 0, 0.2], [0, 0.5, 0]])
    model = ks.pcca(rates, 2, generator=True)
    chi, (leaving, entering) = model.memberships[:, 0], model.exit_rates
    np.testing.assert_allclose(rates @ chi, -leaving * chi + entering * (1 - chi))
    # Feynman-Kac: the chance of surviving a killing rate of eps2 (1 - chi) / chi.
    inside = chi > 1e-12
    killed = rates[np.ix_(inside, inside)] - np.diag(entering * (1 - chi[inside]) / chi[inside])
    np.testing.assert_allclose(
        model.holding_probability(3.0)[inside, 0], linalg.expm(3 * killed) @ chi[inside]
    )
    np.testing.assert_allclose(model.mean_holding_times[inside, 0], np.linalg.solve(-killed, chi[inside]))
    assert model.holding_probability([0, 1, 2, 3]).shape == (4, 3, 2)


def test_passage_times_solve_their_equation():
    rates = generator_of(np.random.default_rng(0).random((6, 6)))
    np.testing.assert_allclose((rates @ from_rates(rates).mfpt)[~np.eye(6, dtype=bool)], -1)


INF = np.inf


@pytest.mark.parametrize(
    ("rates", "timescales", "mfpt"),
    [
        ([[0]], [], [[0]]),
        ([[0, 1, 0], [3, 0, 0], [0, 0, 0]], [0.25], [[0, 1, INF], [1 / 3, 0, INF], [INF, INF, 0]]),
        ([[0, 1, 0], [0, 0, 2], [0, 0, 0]], [1, 0.5], [[0, 1, 1.5], [INF, 0, 0.5], [INF, INF, 0]]),
        ([[0, 1, 1], [0, 0, 0], [0, 0, 0]], [0.5], [[0, INF, INF], [INF, 0, INF], [INF, INF, 0]]),
        ([[0, 1, 0], [0, 0, 1], [1, 0, 0]], [2 / 3, 2 / 3], [[0, 1, 2], [2, 0, 1], [1, 2, 0]]),
        (
            [[0, 1, 0], [1, 0, 1e-20], [0, 1e-20, 0]],
            [2e20 / 3, 0.5],
            [[0, 1, 2e20], [2, 0, 2e20], [1e20, 1e20, 0]],
        ),
    ],
)
def test_any_generator_gives_a_model(rates, timescales, mfpt):
    model = from_rates(rates)
    np.testing.assert_allclose(model.timescales, timescales)
    np.testing.assert_allclose(model.mfpt, mfpt)
    assert not np.isnan(model.mean_holding_times).any()


def test_a_measured_overlap_enters_the_coupling():
    rates, overlap = generator_of([[0, 1], [3, 0]]), np.array([[0.9, 0.1], [0.3, 0.7]])
    model = from_rates(rates, [3, 1], overlap=overlap)
    np.testing.assert_allclose(model.coupling, overlap @ linalg.expm(rates / 2))
    assert model.rebinding_determinant == pytest.approx(0.6)
    assert model.coupling_determinant == pytest.approx(np.linalg.det(model.coupling))


def test_the_identity_holds_where_det_t_underflows():
    model = ks.pcca(1e9 * generator_of(blocks([4, 4], 0.01)[0]), 2, generator=True)
    assert model.coupling_determinant == 0
    difference = model.log_rebinding_determinant - model.log_coupling_determinant
    assert difference == pytest.approx(-np.trace(model.rate_matrix))


def test_free_energies():
    model = from_rates([[0, 1, 0], [10, 0, 0], [1, 0, 0]], [10, 1, 0])
    np.testing.assert_allclose(model.free_energies(298.15), [0, 5.708, np.inf], atol=1e-3)
    np.testing.assert_allclose(
        model.free_energies(298.15 * unit.kelvin, "kcal/mol"), [0, 1.364, np.inf], atol=1e-3
    )
    with pytest.raises(ValueError, match="kelvin"):
        model.free_energies(-5)
    with pytest.raises(ValueError, match="unit must be"):
        model.free_energies(300, "eV")


def test_a_model_is_immutable_and_survives_a_file(tmp_path):
    model = ks.pcca(blocks([5, 4], 0)[0], lagtime=3)
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.lagtime = 1
    with pytest.raises(ValueError, match="read-only"):
        model.rate_matrix[0, 0] = 1
    np.savez(tmp_path / "macro.npz", **model.to_arrays())
    with np.load(tmp_path / "macro.npz", allow_pickle=False) as arrays:
        loaded = MacroModel.from_arrays(arrays)
    for field in dataclasses.fields(model):
        np.testing.assert_equal(getattr(loaded, field.name), getattr(model, field.name))


@given(st.integers(0, 10_000), st.integers(1, 6), st.sampled_from([1e-13, 0.01, 0.4]))
def test_a_true_generator_is_recovered(seed, size, lagtime):
    rates = generator_of(np.random.default_rng(seed).random((size, size)))
    matrix = np.eye(size) + rates * lagtime if lagtime < 1e-9 else linalg.expm(rates * lagtime)
    np.testing.assert_allclose(nearest_generator(matrix, lagtime), rates, atol=1e-9)


@given(st.integers(0, 10_000), st.integers(3, 7))
def test_the_nearest_generator_keeps_populations_and_the_slowest_process(seed, size):
    random = np.random.default_rng(seed)
    matrix = np.eye(size) + generator_of(
        sum(np.diag(random.uniform(0.01, 0.1, size - 1), k) for k in (1, -1))
    )
    rates, populations = nearest_generator(matrix, 2.0), stationary(matrix)
    assert (rates - np.diag(rates.diagonal())).min() >= 0
    np.testing.assert_allclose(populations @ rates, 0, atol=1e-12)
    slowest = np.log(np.sort(np.linalg.eigvals(matrix).real)[-2]) / 2
    assert np.sort(np.linalg.eigvals(rates).real)[-2] == pytest.approx(slowest, rel=0.03)


def test_the_nearest_generator_joins_no_blocks():
    chain = [[0.7, 0.3, 0], [0.2, 0.6, 0.2], [0, 0.3, 0.7]]
    order = [0, 3, 1, 4, 2, 5]
    rates = nearest_generator(linalg.block_diag(chain, chain)[np.ix_(order, order)], 1, [2, 2, 3, 3, 2, 2])
    assert not rates[::2, 1::2].any()
    assert not rates[1::2, ::2].any()
    assert rates[0, 2] > 0


def test_a_negative_eigenvalue_has_no_generator():
    with pytest.raises(ValueError, match="-0.6 is at or below zero"):
        nearest_generator([[0.2, 0.8], [0.8, 0.2]])


def test_minimal_rebinding_of_a_known_case():
    rates = generator_of([[0, 1, 0.05], [2, 0, 0.3], [0.2, 0.1, 0]])
    result = minimal_rebinding(rates)
    assert result.determinant == pytest.approx(0.782, abs=5e-4)
    assert result.overlap.min() >= 0
    np.testing.assert_allclose(result.overlap.sum(axis=1), 1)
    dirichlet = stationary(np.eye(3) + rates)[:, None] * result.overlap @ rates
    np.testing.assert_allclose(dirichlet, dirichlet.T, atol=1e-12)


@given(st.integers(0, 10_000), st.integers(2, 6))
def test_minimal_rebinding_bounds_that_of_a_reversible_process(seed, n_states):
    model = ks.pcca(blocks([5] * n_states, 0.05, seed)[0], n_states)
    assert model.rebinding_determinant <= minimal_rebinding(model.rate_matrix).determinant + 1e-7 <= 1 + 1e-6


@pytest.mark.parametrize(
    "rates", [[[0, 5], [1, 0]], [[0, 5], [0, 0]], [[0, 1, 0], [2, 0, 3], [0, 4, 0]], np.zeros((3, 3))]
)
def test_reversible_rates_need_no_rebinding(rates):
    assert minimal_rebinding(rates).determinant == 1


@pytest.mark.parametrize(
    ("rates", "message"),
    [
        (np.roll(np.eye(3), 1, axis=1), "complex eigenvalues -1.5 ± 0.866i"),
        (np.diag([1.0, 2.0], 1), "State 0 is left for good"),
        ([[0, -1], [1, 0]], "Row 0 .* negative rate"),
        ([[-1, 2], [1, -2]], "Row 0 .* sums to 1"),
    ],
)
def test_minimal_rebinding_refuses(rates, message):
    with pytest.raises(ValueError, match=message):
        minimal_rebinding(rates)
