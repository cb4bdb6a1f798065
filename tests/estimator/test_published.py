"""The published recipe on the paper's two-state model."""

import numpy as np
import pytest
from known_systems import counted_timescales
from series_of_states import agreement, fitted, two_states


def published(data, n_states=2, window=500, lagtime=1, **options):
    return fitted(data, method="published", n_states=n_states, window=window, lagtime=lagtime, **options)


@pytest.mark.parametrize(("noise", "lag"), [(0.1, 1), (0.1, 100), (0.5, 1), (0.5, 100)])
def test_one_group_is_plain_edmd_and_follows_the_closed_form(noise, lag):
    path, data = two_states(0, 500_000, 1e-4, noise)
    signal_share = path.var() / (path.var() + noise**2)
    expected = -lag / (np.log(signal_share) - lag / counted_timescales([path])[0])
    assert published(data, 1, lagtime=lag).timescales == pytest.approx([expected], rel=0.04)


@pytest.mark.parametrize(("noise", "lag"), [(0.5, 1), (0.5, 100), (0.1, 10)])
def test_indicators_recover_the_hidden_timescale(noise, lag):
    runs = (two_states(seed, 500_000, 1e-4, noise) for seed in range(3))
    ratios = [
        published(data, lagtime=lag).timescales[0] / counted_timescales([path])[0] for path, data in runs
    ]
    assert np.median(ratios) == pytest.approx(1, abs=0.15)


def test_noise_gives_the_window_and_says_that_it_is_unchecked():
    model = published(np.random.default_rng(0).standard_normal(50_000), window=100)
    assert model.verdict.kind == "unchecked"
    assert 50 < model.timescales[0] < 300


def test_angles_many_windows_short_runs_and_new_data():
    path, data = two_states(1, 50_000, 1e-3, 0.3)
    angles = np.column_stack([data + 2.6, np.random.default_rng(0).uniform(-np.pi, np.pi, len(data))])
    angles = (angles + np.pi) % (2 * np.pi) - np.pi
    model = published([angles, angles[:4]], window=11, periodic=True, skip=3)
    assert agreement(model.labels[0], path) > 0.98
    assert set(model.labels[1]) == {model.labels[0][0]}
    assert np.mean(model.transform(angles)[0] == model.labels[0]) > 0.98
    assert model.macro.timescales == pytest.approx(model.timescales[:1])
    assert model.macro.stationary_distribution[0] > 0.5


def test_too_few_windows():
    with pytest.raises(ValueError, match="1 windows, too few for 2"):
        published(np.arange(900.0))
