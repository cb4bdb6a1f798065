import numpy as np
import pytest
from markov import generator_of
from scipy.linalg import expm

from openmm_ksmsm.applications import unmix
from openmm_ksmsm.macro import MacroWarning

pytestmark = pytest.mark.filterwarnings("ignore::openmm_ksmsm.macro.MacroWarning")

EVEN, UNEVEN = np.linspace(0, 12, 120), np.geomspace(0.02, 20, 90) - 0.02
BANDS = np.exp(-((np.linspace(0, 1, 150) - np.array([[0.3], [0.5], [0.7], [0.9]])) ** 2) / 0.02)


def series(rates, times=EVEN, spectra=BANDS, noise=0.01, seed=0):
    """Return noisy spectra of a chain, and its concentrations."""
    chi = expm(generator_of(np.diag(rates, 1)) * times[:, None, None])[:, 0]
    clean = chi @ spectra[: len(rates) + 1]
    return clean + noise * np.random.default_rng(seed).normal(size=clean.shape), chi


@pytest.mark.parametrize("times", [EVEN, UNEVEN])
@pytest.mark.parametrize("rates", [(1.0, 0.4), (0.4, 1.0), (0.7, 0.7), (3.0, 1.0, 0.3)])
def test_the_refinement_recovers_what_plain_pcca_cannot(rates, times):
    data, chi = series(rates, times)
    result = unmix(data, times=times)
    assert result.n_components == len(rates) + 1
    np.testing.assert_allclose(result.rates, rates, rtol=0.1)
    assert np.abs(result.concentrations - chi).max() < np.abs(result.pcca_concentrations - chi).max() / 5
    np.testing.assert_allclose(result.spectra, BANDS[: len(rates) + 1], atol=0.1)


def test_the_propagator_is_stochastic_and_advances_the_concentrations():
    result = unmix(series((1.0, 0.4))[0])
    step = result.propagator(1)
    np.testing.assert_allclose(step.sum(axis=1), 1)
    np.testing.assert_allclose(result.concentrations[:-1] @ step, result.concentrations[1:], atol=1e-12)


def test_non_negativity_decides_only_one_way():
    assert not unmix(series((1.0, 0.4))[0], times=EVEN).ambiguous
    assert unmix(series((1.0, 0.4))[0], times=EVEN, non_negative=False).ambiguous
    with pytest.warns(MacroWarning, match="order of the rates is not decided"):
        result = unmix(series((0.4, 1.0))[0], times=EVEN)
    (other,) = result.alternatives
    np.testing.assert_allclose(other.rates, result.rates[::-1])
    np.testing.assert_allclose(
        other.concentrations @ other.spectra, result.concentrations @ result.spectra, atol=1e-9
    )


@pytest.mark.parametrize("rates", [(1.0, 0.4), (0.4, 1.0)])
def test_a_known_intermediate_decides_for_signed_signals(rates):
    signed = BANDS[:3] - BANDS[2]
    data = series(rates, spectra=signed)[0]
    assert unmix(data, times=EVEN).ambiguous
    assert unmix(data, times=EVEN, known_spectra={0: signed[0]}).ambiguous
    result = unmix(data, times=EVEN, known_spectra={1: 40 * signed[1]})
    assert not result.ambiguous
    np.testing.assert_allclose(result.rates, rates, rtol=0.1)


def test_the_errors_match_the_scatter():
    fits = [unmix(series((1.0, 0.4), noise=0.03, seed=seed)[0], times=EVEN) for seed in range(30)]
    deviations = [(fit.rates - (1.0, 0.4)) / fit.rate_errors for fit in fits]
    assert 0.6 < np.sqrt(np.mean(np.square(deviations))) < 1.4


@pytest.mark.parametrize("channels", [slice(None), slice(40, 120, 20)])
@pytest.mark.parametrize("noise", [0, 0.005])
@pytest.mark.parametrize("rates", [(), (0.5,), (1.0, 0.4)])
def test_the_number_of_components(rates, noise, channels):
    assert unmix(series(rates, noise=noise)[0][:, channels]).n_components == len(rates) + 1


def test_a_late_first_spectrum_needs_the_start():
    data, chi = series((1.0, 0.4), EVEN + 0.5)
    np.testing.assert_allclose(unmix(data, times=EVEN + 0.5, start=0).concentrations, chi, atol=0.01)


def test_a_pulse_is_skipped_but_a_slow_rise_is_not():
    times = np.linspace(-1, 12, 260)
    data = series((1.0, 0.4), np.maximum(times, 0))[0] / (1 + np.exp(-times / 0.03))[:, None]
    result = unmix(data, times=times)
    assert 0 < result.start < 0.5
    np.testing.assert_allclose(np.sort(result.rates), (0.4, 1.0), rtol=0.1)
    dark = series((1.0, 0.4), UNEVEN, BANDS * [[0], [1], [1], [1]])[0]
    assert unmix(dark, times=UNEVEN).start == 0


def test_mixtures_without_kinetics_fall_back_to_plain_pcca():
    chi = np.vstack([np.eye(3), np.random.default_rng(0).dirichlet(np.ones(3), 60)])
    with pytest.warns(MacroWarning, match="plain PCCA"):
        result = unmix(chi @ BANDS[:3])
    assert result.rate_matrix is None
    np.testing.assert_allclose(
        result.concentrations[:, result.concentrations[:3].argmax(axis=1)], chi, atol=1e-8
    )


def test_doubtful_kinetics_are_reported():
    second_order = 1 / (1 + EVEN[:, None])
    assert "systematic" in unmix(second_order * BANDS[0] + (1 - second_order) * BANDS[1]).notes[0]
    assert "not resolved" in " ".join(unmix(series((1.0, 0.4))[0], 4).notes)


def test_measured_transient_absorption(public_data):
    path = public_data / "spectra" / "2016co_tol.ascii"
    times, data = (
        np.loadtxt(path, skiprows=4, max_rows=1),
        np.loadtxt(path, skiprows=5, comments="I")[:, 1:].T,
    )
    result = unmix(data, times=times)
    after = times >= result.start
    misfit = data[after] - result.concentrations[after] @ result.spectra
    assert 1.5 < result.start < 3
    assert result.ambiguous
    assert np.linalg.norm(misfit) < 0.07 * np.linalg.norm(data[after])
    # The total signal's own decay, read from its tail.
    tail = (times > 70) & (times < 170)
    decay = -np.polyfit(times[tail], np.log(np.linalg.norm(data[tail], axis=1)), 1)[0]
    assert result.rates.min() == pytest.approx(decay, rel=0.2)


DATA = series((1.0, 0.4))[0]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA[0], {}, "2 dimension"),
        (np.where(np.equal(DATA, DATA[3, 7]), np.nan, DATA), {}, "row 3, column 7"),
        (DATA.T, {"times": EVEN}, "Transpose"),
        (DATA, {"times": EVEN[::-1]}, "times must rise"),
        (DATA, {"start": 500}, "Only 0 spectra"),
        (DATA, {"start": -500}, "so early"),
        (DATA, {"n_components": 0}, "n_components"),
        (DATA, {"n_components": 9}, "refine=False"),
        (series((1.0,), noise=0)[0], {"n_components": 3}, "at most 2"),
        (DATA, {"known_spectra": {5: BANDS[0]}}, "from 0 to 2"),
        (DATA, {"known_spectra": {1: BANDS[0, :9]}}, "150 channels"),
        (DATA, {"known_spectra": {1: BANDS[3]}}, "matches no order"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(ValueError, match=message):
        unmix(data, **options)
