import numpy as np
import pytest
from markov import generator_of

import openmm_ksmsm as ks
from openmm_ksmsm.applications import coherent_sets, coherent_sets_from_rates, space_time_generator, sqra
from openmm_ksmsm.macro import MacroWarning

pytestmark = pytest.mark.filterwarnings("error")


def ring_lobes(count, width, angles, cells=90):
    places = (
        2 * np.pi * (np.arange(cells) / cells - np.arange(count)[:, None, None] / count) - angles[:, None]
    )
    return np.exp((np.cos(places) - 1) / width**2)


def kept(lobes, sets):
    """The least share of each lobe, over time, in the one set that holds most of it."""
    mass = lobes.reshape(*lobes.shape[:2], -1)
    chi = sets.memberships.reshape(*mass.shape[1:], -1)
    shares = np.einsum("ltx,txj->ltj", mass / mass.sum(axis=2, keepdims=True), chi).min(axis=1)
    assert len(set(shares.argmax(axis=1))) == len(lobes)
    return shares.max(axis=1)


@pytest.mark.parametrize(
    ("count", "width", "turn", "times", "background"),
    [
        (3, 0.2, 1, 20, 0),
        (3, 0.3, -6.3, 40, 0),
        (2, 0.45, 3.1, 10, 0),
        (4, 0.18, 2, 15, 0.02),
        (3, 0.03, 2, 30, 0),
    ],
)
def test_lobes_moving_round_a_ring_keep_their_mass(count, width, turn, times, background):
    lobes = ring_lobes(count, width, np.linspace(0, turn, times))
    sets = coherent_sets(lobes.sum(axis=0) + background, periodic=True)
    assert kept(lobes, sets).min() > 0.9
    assert sets.coherence.min() > 0.9
    np.testing.assert_allclose(sets.masses, 1 / count, atol=0.02)


def test_lobes_orbiting_in_a_plane_at_uneven_times():
    times = np.linspace(0, 1, 12) ** 1.3
    x, y = np.meshgrid(np.linspace(-2, 2, 30), np.linspace(-2, 2, 36), indexing="ij")
    places = 1.2 * np.exp(2j * (times + np.pi * np.arange(3)[:, None] / 3))
    lobes = np.exp(-(np.abs(x + 1j * y - places[:, :, None, None]) ** 2) / 0.2)
    sets = coherent_sets(lobes.sum(axis=0), 3, times=times, spacing=(4 / 29, 4 / 35))
    assert sets.labels.shape == (12, 30, 36)
    assert kept(lobes, sets).min() > 0.9


def test_lobes_that_do_not_move_rigidly():
    x, t = np.linspace(-4, 4, 120), np.linspace(0, 1, 25)[:, None]
    lobes = np.exp(-((x - np.array([-3 + t, -1 + 0.5 * t, 1 + 2 * t])) ** 2) / 0.15) * [[[1]], [[2]], [[0.5]]]
    assert kept(lobes, coherent_sets(lobes.sum(axis=0), 3)).min() > 0.9


def test_the_generator_carries_the_density_and_has_these_sets_as_its_schur_subspace():
    densities = ring_lobes(3, 0.3, np.linspace(0, 1, 6), cells=30).sum(axis=0)
    sets = coherent_sets(densities, 3, periodic=True, diffusion=0.05)
    rates, weights = sets.generator.toarray(), (densities / densities.sum(axis=1, keepdims=True)).ravel()
    occupation = np.linalg.solve(-rates[:180, :180].T, np.pad(weights[:30], (0, 150)))
    np.testing.assert_allclose(occupation, weights, atol=1e-8)
    whole = ks.pcca(rates, 3, generator=True, weights=np.pad(weights, (0, 30), constant_values=1e-9))
    chi = sets.memberships.reshape(180, 3)
    np.testing.assert_allclose(
        whole.memberships[:180] @ np.linalg.lstsq(whole.memberships[:180], chi)[0], chi, atol=1e-6
    )


def test_constant_rates_give_the_metastable_sets():
    rates = sqra(np.exp(-9 * (np.linspace(-1.5, 1.5, 30) ** 2 - 1) ** 2 + 0.5 * np.linspace(-1, 1, 30)))
    sets = coherent_sets_from_rates([rates] * 5)
    np.testing.assert_allclose(sets.memberships[2], ks.pcca(rates, 2, generator=True).memberships, atol=1e-3)


def test_sets_follow_wells_that_are_dragged_along():
    lobes = ring_lobes(2, 0.3, np.linspace(0, 3, 40), cells=48)
    generators = [sqra(density, periodic=True) for density in lobes.sum(axis=0)]
    assert kept(lobes, coherent_sets_from_rates(generators, 2, times=np.linspace(0, 400, 40))).min() > 0.9


def test_the_clock_only_runs_forward():
    flip = generator_of([[0, 1], [2, 0]])
    clock = generator_of(np.diag([2, 2, 0.5], 1))
    expected = np.kron(np.diag([1, 3, 5, 5]), flip) + np.kron(clock, np.eye(2))
    np.testing.assert_allclose(
        space_time_generator([flip, 3 * flip, 5 * flip], [0, 0.5, 2.5]).toarray(), expected
    )


def test_sets_that_mix_on_the_way_are_reported():
    flip = generator_of([[0, 1], [1, 0]])
    with pytest.warns(MacroWarning, match="not coherent"):
        coherent_sets_from_rates([1e-3 * flip, 50 * flip, 1e-3 * flip], 2)


STILL = ring_lobes(2, 0.3, np.zeros(3), cells=20).sum(axis=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: coherent_sets(STILL[0]), "at least two times"),
        (lambda: coherent_sets(STILL * [[1], [-1], [1]]), r"densities\[1\] is negative"),
        (lambda: coherent_sets(STILL, times=[0, 2, 1]), "times must rise"),
        (lambda: coherent_sets(STILL, times=[0, 1]), "2 times"),
        (lambda: coherent_sets(np.ones((3, 20)), periodic=True), "no separate sets"),
        (lambda: coherent_sets(STILL, 2, periodic=True, diffusion=1e9), "not coherent"),
        (lambda: space_time_generator([np.zeros((2, 2)), np.eye(2)]), r"generators\[1\]: Row 0"),
        (lambda: space_time_generator([np.zeros((2, 2)), np.zeros((3, 3))]), "3 states, not 2"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
