import numpy as np
import pytest

from openmm_ksmsm.applications import multivalent_binding, rebinding_scan
from openmm_ksmsm.macro import MacroWarning

ARM = {"k_on": 1.0, "k_off": 1.0, "concentration": 0.01}


def test_one_arm_does_not_rebind():
    result = multivalent_binding(1, k_on=1e6, k_off=3.0, concentration=1e-7, local_concentration=1.0)
    assert (result.on_rate, result.off_rate, result.rebinding_determinant) == pytest.approx((1e6, 3, 1))


def test_two_arms_relax_with_the_exact_slow_eigenvalue():
    result = multivalent_binding(2, local_concentration=20.0, **ARM)
    bind, release, close, loosen = 0.02, 1, 20, 2
    slow = np.roots([1, -(bind + release + close + loosen), bind * (close + loosen) + release * loosen]).min()
    assert result.on_rate * 0.01 + result.off_rate == pytest.approx(slow)


def test_the_off_rate_agrees_with_a_simulation_of_single_arms():
    random, count = np.random.default_rng(0), 3000
    arms, times = np.ones((count, 3), dtype=bool), np.zeros(count)
    while (held := np.flatnonzero(arms.any(axis=1))).size:
        waits = random.exponential(1 / np.where(arms[held], 1.0, 8.0))
        times[held] += waits.min(axis=1)
        arms[held, waits.argmin(axis=1)] ^= True
    result = multivalent_binding(3, local_concentration=8.0, **ARM)
    assert 1 / result.off_rate == pytest.approx(times.mean(), rel=0.06)


@pytest.mark.parametrize("valency", [3, 8, 20])
def test_tight_binding_keeps_its_digits(valency):
    result = multivalent_binding(valency, k_on=1e6, k_off=10.0, concentration=1e-9, local_concentration=0.1)
    affinity = 1e5 * ((1 + 1e4) ** valency - 1) / 1e4
    assert result.on_rate / result.off_rate == pytest.approx(affinity, rel=1e-5)


def test_more_arms_and_a_higher_local_concentration_hold_longer():
    scan = rebinding_scan([2, 3, 4], [3, 10, 30, 100], **ARM)
    assert (np.diff(scan.off_rates, axis=0) < 0).all()
    assert (np.diff(scan.off_rates, axis=1) < 0).all()
    assert (np.diff(scan.rebinding_determinants, axis=1) > 0).all()
    assert (
        scan.rebinding_determinants[1, 2]
        == multivalent_binding(3, local_concentration=30, **ARM).rebinding_determinant
    )


def test_weak_arms_are_not_two_states():
    with pytest.warns(MacroWarning, match="only .* times faster"):
        multivalent_binding(4, local_concentration=0.05, **ARM)


@pytest.mark.parametrize(
    ("valency", "local", "message"),
    [(0, 1, "valency"), (2.5, 1, "valency"), (2, -1, "local_concentration"), (50, 1e6, "100 decades")],
)
def test_bad_input(valency, local, message):
    with pytest.raises(ValueError, match=message):
        multivalent_binding(valency, local_concentration=local, **ARM)
