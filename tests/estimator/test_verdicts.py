"""What the estimator says when the data cannot tell."""

import numpy as np
import pytest
from known_systems import counted_timescales, hidden_chain, red_noise
from series_of_states import fitted, two_states

FRAMES = np.arange(30_000)


def noise(seed=0):
    return np.random.default_rng(seed).standard_normal(len(FRAMES))


@pytest.mark.parametrize("shape", [(1, 2), (9, 10), (150, 3), (400, 30), (3000, 2)])
def test_noise_has_no_states_and_no_timescales(shape):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        for data in (rng.standard_normal(shape), rng.standard_cauchy(shape), rng.random(shape) < 0.02):
            model = fitted(data)
            assert (model.n_states, len(model.timescales)) == (1, 0)
            assert model.verdict.kind == ("too little data" if shape[0] < 200 else "nothing slow")


def test_a_constant_is_nothing_slow():
    model = fitted(np.full((1000, 2), 0.1))
    assert model.verdict.kind == "nothing slow"
    assert model.macro.stationary_distribution.tolist() == [1]
    assert model.memberships[0].shape == (1000, 1)


@pytest.mark.parametrize("n_states", [None, 3])
def test_a_harmonic_well_is_slow_but_not_metastable(n_states):
    model = fitted(red_noise(np.random.default_rng(0), 200_000, 100), n_states=n_states)
    assert (model.verdict.kind, model.n_states) == ("slow but not metastable", 1)
    assert model.timescales[0] == pytest.approx(100, rel=0.12)


def test_a_flat_box_is_cut_only_on_request():
    position = np.abs(np.cumsum(0.05 * np.random.default_rng(0).standard_normal(200_000)) % 4 - 2)
    assert fitted(position).n_states == 1
    asked = fitted(position, n_states=2)
    assert (asked.verdict.kind, asked.n_states) == ("slow but not metastable", 2)
    assert asked.timescales[0] == pytest.approx(8 / (np.pi * 0.05) ** 2, rel=0.2)


@pytest.mark.parametrize("decay", [400, 3000, 15_000])
def test_relaxation_from_the_start_is_drift(decay):
    model = fitted(5 * np.exp(-FRAMES / decay) + noise())
    assert (model.verdict.kind, model.n_states, len(model.timescales)) == ("still drifting", 1, 0)


def test_skipping_the_drift_resolves_the_states_and_labels_every_frame():
    path, data = two_states(frames=len(FRAMES), rate=3e-3)
    data = np.column_stack([data, 8 * np.exp(-FRAMES / 800) + noise(1)])
    assert fitted(data).verdict.kind == "still drifting"
    model = fitted(data, skip="12 ns", dt=2)
    assert (model.verdict.kind, model.skip, len(model.labels[0])) == ("resolved", 6000, len(FRAMES))
    assert model.timescales / 2 == pytest.approx(counted_timescales([path[6000:]]), rel=0.1)


def test_a_random_walk_has_no_timescale():
    for seed in range(3):
        assert len(fitted(np.cumsum(noise(seed)) + 20 * noise(seed + 9)).timescales) == 0


def test_runs_that_never_meet_get_no_rate_between_them():
    low, high = two_states(0)[1], two_states(1)[1]
    model = fitted([low, high + 6])
    assert model.verdict.kind == "disconnected"
    one, other = model.connected_sets
    assert not model.macro.rate_matrix[np.ix_(one, other)].any()
    assert np.isinf(model.macro.mfpt[np.ix_(one, other)]).all()
    assert len(model.timescales) == 2
    assert model.timescales.max() < 1000
    assert not model.population_intervals[:, 0].any()


def test_a_state_that_is_never_left_gets_a_bound():
    model = fitted((FRAMES > 10_000) + 0.5 * noise())
    assert (model.verdict.kind, len(model.timescales)) == ("seen once", 0)
    last = model.labels[0][-1]
    assert model.exit_rate_intervals[last, 0] == 0
    assert model.exit_rate_intervals[last, 1] == pytest.approx(3 / 20_000, rel=0.2)
    assert "below" in model.summary()


def test_a_row_of_states_that_is_passed_once_has_no_timescale():
    model = fitted(FRAMES // 3750 * 3 % 8 + 0.2 * noise())
    assert (model.verdict.kind, model.n_states, len(model.timescales)) == ("seen once", 8, 0)


def test_one_visit_beside_two_well_sampled_states():
    path, data = two_states(frames=len(FRAMES), rate=3e-3)
    data[10_000:13_000] = 4 + 0.5 * noise(3)[:3000]
    model = fitted(data)
    assert model.verdict.kind == "seen once"
    assert model.timescales == pytest.approx(counted_timescales([path]), rel=0.15)


def test_a_few_transitions_are_too_little():
    model = fitted(FRAMES // 6000 % 2 + 0.5 * noise())
    assert (model.verdict.kind, model.n_states) == ("too little data", 2)
    low, high = model.timescale_intervals[0]
    assert high > 4 * low


@pytest.mark.parametrize(
    "options", [{"window": 12}, {"window": 200}, {"window": 3000}, {"n_states": 5}, {"lagtime": 50}]
)
def test_settings_by_hand_neither_inflate_nor_invent(options):
    path, data = two_states(frames=100_000)
    model = fitted(data, **options)
    assert model.n_states == 2
    assert model.timescales == pytest.approx(counted_timescales([path]), rel=0.15)
    assert ("asked for" in model.verdict) == ("n_states" in options)
    assert model.lagtime == options.get("lagtime", model.lagtime)
    assert model.window == options.get("window", model.window) or "window" in model.verdict


def test_fewer_states_are_the_slowest_ones():
    rng = np.random.default_rng(0)
    path = hidden_chain(rng, [[0, 1e-2, 0], [1e-2, 0, 1e-3], [0, 5e-4, 0]], 300_000)
    data = path + 0.3 * rng.standard_normal(len(path))
    model = fitted(data, n_states=2)
    assert model.timescales == pytest.approx(counted_timescales([path])[:1], rel=0.15)
    assert len(np.unique(model.labels[0][path < 2][::5000])) == 1
    assert fitted(data, n_states=1).n_states == 1
