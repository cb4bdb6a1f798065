"""The timescales of jumps between states: counted, then checked against past-future correlations."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..discovery.states import States
from ..intervals.windows import power_of_two_below
from ..koopman.disjoint import Decay, plateau
from .ladder import Ladder
from .network import Network
from .uncertainty import decay_variances

#: A mode that rests on fewer jumps has bounds, but no timescale.
LEAST_EVENTS = 2.5
# Recrossings are over by this share of the timescale, and a longer lag costs precision.
_SAFE_LAG = 1 / 8
# Between counting and a lag of L, the rate of a Markov chain with n jumps varies by this times L / (t n).
_LAG_NOISE = 3.5


@dataclass(frozen=True, eq=False)
class Kinetics:
    """A network and how far its counts scatter beyond a Poisson's.

    `lags` and `events` give, per mode, the lag at which it was read and the jumps that it rests on.
    """

    network: Network
    dispersion: NDArray[np.float64]
    lags: NDArray[np.int64]
    events: NDArray[np.float64]


def detection_delays(states: States) -> NDArray[np.float64]:
    """Return how many frames it takes to notice a jump from the row's state to the column's."""
    evidence = np.maximum(states.divergences.T, 1e-9)
    needed = np.log(np.maximum(states.lifetimes[:, None] * np.minimum(evidence, 1), np.e))
    return np.minimum(needed / evidence, states.lifetimes) * ~np.eye(states.count, dtype=bool)


def estimate_kinetics(states: States, seen: NDArray[np.int64], lagtime: int | None) -> Kinetics:
    """Estimate the rates between `states`, between which these jumps were `seen`."""
    counted = Network.of_counts(states.by_frame.counts, seen)
    spectrum, delays = counted.spectrum, detection_delays(states)
    # Visits shorter than the delay are inferred rather than seen, and say less about the rate.
    unseen = delays / states.lifetimes
    dispersion = 1 + 2 * (unseen + unseen.T)
    variances = decay_variances(counted)

    # Counting gives probabilities per frame, which differ from rates for states that last few frames.
    rates = -np.log(np.maximum(np.abs(1 - spectrum.rates), 1e-3))
    rates = np.where(rates > 0, rates, spectrum.rates.real)
    lags = np.full(len(rates), lagtime or int(np.ceil(states.memory)))
    errors = np.zeros(len(rates))
    for mode in np.flatnonzero(counted.events >= LEAST_EVENTS):
        if spectrum.rates[mode].imag > 0:
            rates[mode], lags[mode], errors[mode] = rates[mode - 1], lags[mode - 1], errors[mode - 1]
            continue
        delay = float(np.sum(np.abs(spectrum.sensitivity[mode]) * delays))
        ladder = Ladder.of_mode(states.by_step, states.steps, spectrum.shapes[mode], delay)
        decay = ladder.near(lagtime, 1 / rates[mode]) if lagtime else None
        decay = decay or _overruling_decay(
            ladder, spectrum.rates[mode], variances[mode], delay, states.memory > 1
        )
        if decay:
            rates[mode], lags[mode], errors[mode] = decay.rate.real, decay.lag, decay.error / decay.rate.real

    network, order = counted.with_decay_rates(rates), np.argsort(rates, kind="stable")
    if len(rates):
        excess = np.maximum(errors[order] ** 2 / decay_variances(network, dispersion), 1)
        weights = np.abs(network.spectrum.sensitivity) + 1e-12
        dispersion = dispersion * np.tensordot(excess, weights, 1) / weights.sum(axis=0)
    return Kinetics(network, dispersion, lags[order], np.minimum(counted.events[order], network.events))


def _overruling_decay(
    ladder: Ladder, counted: complex, variance: float, delay: float, has_memory: bool
) -> Decay | None:
    """Return the decay at a safe lag if it contradicts the counted rate; counting is more precise."""
    rate = counted.real
    decays = [
        decay
        for decay in ladder.climb(power_of_two_below(1 / (abs(counted) * 64 * ladder.step)))
        if decay.rate.real > 0 and decay.lag * abs(counted.imag) < 1
    ]
    scores = [
        (rate - decay.rate.real) / rate / np.sqrt(_LAG_NOISE * (decay.lag + 2 * delay) * rate * variance)
        for decay in decays
        if decay.lag * decay.rate.real < 2.5 * _SAFE_LAG
    ]
    # With memory, recrossings that look like jumps are to be expected, so less evidence suffices.
    if not scores or (max(scores) < (1.8 if has_memory else 3) and min(scores) > -3.5):
        return None
    safe = [
        index for index, decay in enumerate(decays) if decay.lag * decay.rate.real > _SAFE_LAG / np.sqrt(2)
    ]
    return plateau(decays[safe[0] if safe else -1 :])
