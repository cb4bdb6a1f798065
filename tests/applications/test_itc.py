import numpy as np
import pytest
from scipy.linalg import expm

from openmm_ksmsm.applications import BindingNetwork, bind_then_rearrange, fit_rates

LIGAND = np.geomspace(1e-6, 1e-4, 12)
RATES = {"r12": 1e4, "r21": 0.3, "r23": 0.1, "r32": 0.02}
ONE_STEP = BindingNetwork([("R", "RL", "on", 1), ("RL", "R", "off")])


def measured(network, rates, noise, seed=0):
    exact, random = network.apparent_rates(rates, LIGAND), np.random.default_rng(seed)
    return [values * np.exp(noise * random.normal(size=len(LIGAND))) for values in (exact.k_on, exact.k_off)]


def test_one_step_has_constant_rates():
    apparent = ONE_STEP.apparent_rates({"on": 2e5, "off": 0.7}, LIGAND)
    np.testing.assert_allclose([apparent.k_on / 2e5, apparent.k_off / 0.7], 1)


def test_induced_fit_follows_the_textbook():
    apparent = bind_then_rearrange().apparent_rates(RATES, LIGAND)
    on, (off, forward, back) = 1e4 * LIGAND, (0.3, 0.1, 0.02)
    total = on + off + forward + back
    slow = (total - np.sqrt(total**2 - 4 * (on * (forward + back) + off * back))) / 2
    np.testing.assert_allclose(apparent.k_obs, slow)


def test_the_bound_share_relaxes_with_the_apparent_rates():
    apparent = bind_then_rearrange().apparent_rates(RATES, [2e-5])
    micro = np.array([[-0.2, 0.2, 0], [0.3, -0.4, 0.1], [0, 0.02, -0.02]])
    for time in (1, 30):
        expected = (1 - apparent.k_off / apparent.k_obs) * (1 - np.exp(-apparent.k_obs * time))
        assert expm(micro * time)[0] @ apparent.bound_memberships[0] == pytest.approx(expected[0])


def test_a_covalent_step_has_no_off_rate():
    network = BindingNetwork([("E", "EI", "on", 1), ("EI", "E", "off"), ("EI", "dead", "k_inact")])
    apparent = network.apparent_rates({"on": 1e6, "off": 10.0, "k_inact": 0.001}, LIGAND)
    np.testing.assert_array_equal(apparent.k_off, 0)
    np.testing.assert_allclose(apparent.k_obs, 0.001 * LIGAND / (LIGAND + 1e-5), rtol=1e-3)


def test_exact_data_give_back_the_rates_of_another_network():
    selection = BindingNetwork(
        [("shut", "open", "opens"), ("open", "shut", "shuts"), ("open", "RL", "on", 1), ("RL", "open", "off")]
    )
    rates = {"opens": 2.0, "shuts": 5.0, "on": 3e5, "off": 0.1}
    fit = fit_rates(selection, LIGAND, *measured(selection, rates, 0))
    assert fit.rates == pytest.approx(rates, rel=1e-3)
    assert all(fit.identifiable.values())


def test_intervals_cover_the_truth():
    network, covered = bind_then_rearrange(), []
    for seed in range(8):
        fit = fit_rates(network, LIGAND, *measured(network, RATES, 0.02, seed))
        covered += [low <= RATES[name] <= high < 2 * low for name, (low, high) in fit.intervals.items()]
    assert np.mean(covered) >= 0.8


def test_intervals_are_those_of_a_mean_where_the_model_is_one():
    k_on, k_off = measured(ONE_STEP, {"on": 2e5, "off": 0.7}, 0.05)
    fit = fit_rates(ONE_STEP, LIGAND, k_on, k_off, k_on_error=0.05 * k_on, k_off_error=0.05 * k_off)
    expected = np.log(k_off).mean() + np.array([-1.96, 1.96]) * 0.05 / np.sqrt(12)
    np.testing.assert_allclose(np.log(fit.intervals["off"]), expected, atol=1e-3)


def test_a_fast_rearrangement_is_not_identifiable():
    network, rates = bind_then_rearrange(), RATES | {"r23": 1000.0, "r32": 200.0}
    data = measured(network, rates, 0.02)
    fit = fit_rates(network, LIGAND, *data)
    assert "r23 is not identifiable" in fit.summary()
    assert not fit.identifiable["r32"]
    assert all(low <= rates[name] <= high for name, (low, high) in fit.intervals.items())
    helped = fit_rates(network, LIGAND, *data, fixed={"r23": 1000.0, "r32": 200.0})
    assert helped.identifiable == {"r12": True, "r21": True}
    assert helped.rates == pytest.approx(rates, rel=0.03)


def test_a_wrong_network_is_called_wrong():
    k_on, k_off = measured(bind_then_rearrange(), RATES, 0.01)
    fit = fit_rates(ONE_STEP, LIGAND, k_on, k_off, k_on_error=0.01 * k_on, k_off_error=0.01 * k_off)
    assert "times the stated errors" in fit.summary()
    assert "does not explain the data" in fit_rates(ONE_STEP, LIGAND, k_on, k_off).summary()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: BindingNetwork([("R", "RL", "on"), ("RL", "R", "off")]), "No step binds ligand"),
        (lambda: BindingNetwork([("R", "RL", "on", 1), ("rl", "r", "off")]), "spelling"),
        (lambda: BindingNetwork([("R", "RL", 1e5, 1)]), "A step is"),
        (lambda: ONE_STEP.apparent_rates({"on": 1.0}, LIGAND), "lacks a value for off"),
        (lambda: ONE_STEP.apparent_rates({"on": 1.0, "of": 1.0}, LIGAND), "has 'of'"),
        (lambda: ONE_STEP.apparent_rates({"on": 1.0, "off": -1.0}, LIGAND), "off must be"),
        (
            lambda: ONE_STEP.apparent_rates({"on": 1.0, "off": 1.0}, [0, 1]),
            "concentrations must be above zero",
        ),
        (lambda: fit_rates(ONE_STEP, [1, 2], [1], [1, 2]), "each of the 2 concentrations"),
        (lambda: fit_rates(ONE_STEP, [1], [1], [1]), "Add titration steps"),
        (lambda: fit_rates(ONE_STEP, [1, 2], [1, 1], [1, 2], k_on_error=0.1), "both"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
