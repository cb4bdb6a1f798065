"""The timescales of jumps between states: counted, then checked against past-future correlations."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..discovery.states import States
from ..intervals.windows import power_of_two_below
from ..koopman.disjoint import LAG_NOISE, Decay, plateau
from .ladder import Ladder
from .network import Network
from .uncertainty import decay_variances

#: A mode that rests on fewer jumps has bounds, but no timescale.
LEAST_EVENTS = 2.5
# A safe lag outlasts the recrossings; a longer one costs precision. It is this many times the states'
# memory, but kept between these two shares of the timescale.
_SAFE_MEMORIES = 64
_SAFE_SHARES = (1 / 24, 1 / 7)
# Between these standard scores the counted rate, which is the more precise, gradually gives way.
_DOUBTED, _OVERRULED = 1.9, 3.1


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


def estimate_kinetics(
    states: States, seen: NDArray[np.int64], lagtime: int | None, *, look_alike: bool = False
) -> Kinetics:
    """Estimate the rates between `states`, between which these jumps were `seen`.

    If some states `look_alike`, the modes leak into each other's decays. These may then only lengthen
    a timescale, and without memory only the slowest.
    """
    counted = Network.of_counts(states.by_frame.counts, seen)
    spectrum, delays = counted.spectrum, detection_delays(states)
    # Visits shorter than the delay are inferred rather than seen, and say less about the rate.
    unseen = delays / states.lifetimes
    # With memory their number is only approximate too.
    dispersion = (1 + 2 * (unseen + unseen.T)) * (1.25 if states.memory > 1 else 1)
    variances = decay_variances(counted)

    # Counting gives probabilities per frame, which differ from rates for states that last few frames.
    rates = -np.log(np.maximum(np.abs(1 - spectrum.rates), 1e-3))
    rates = np.where(rates > 0, rates, spectrum.rates.real)
    lags = np.ones(len(rates), np.int64)
    errors = np.zeros(len(rates))
    for mode in np.flatnonzero(counted.events >= LEAST_EVENTS):
        if spectrum.rates[mode].imag > 0:
            rates[mode], lags[mode], errors[mode] = rates[mode - 1], lags[mode - 1], errors[mode - 1]
            continue
        if look_alike and mode and states.memory == 1:
            continue
        delay = float(np.sum(np.abs(spectrum.sensitivity[mode]) * delays))
        ladder = Ladder.of_mode(states.by_step, states.steps, spectrum.shapes[mode], delay)
        score, decay = np.inf, ladder.near(lagtime, 1 / rates[mode]) if lagtime else None
        if not decay:
            score, decay = _cross_check(ladder, spectrum.rates[mode], variances[mode], delay, states.memory)
        if look_alike and decay and decay.rate.real > rates[mode]:
            continue
        if decay and score > _DOUBTED:
            trust = min((score - _DOUBTED) / (_OVERRULED - _DOUBTED), 1)
            change = np.log(decay.rate.real / rates[mode])
            rates[mode] *= np.exp(trust * change)
            lags[mode] = decay.lag if trust > 0.5 else 1
            # Between the two estimates, the interval reaches towards the one that was not taken.
            variance = (1 - trust) * variances[mode] + trust * (decay.error / decay.rate.real) ** 2
            errors[mode] = np.sqrt(variance + trust * (1 - trust) * change**2)

    network, order = counted.with_decay_rates(rates), np.argsort(rates, kind="stable")
    if len(rates):
        excess = np.maximum(errors[order] ** 2 / decay_variances(network, dispersion), 1)
        weights = np.abs(network.spectrum.sensitivity) + 1e-12
        dispersion = dispersion * np.tensordot(excess, weights, 1) / weights.sum(axis=0)
    return Kinetics(network, dispersion, lags[order], np.minimum(counted.events[order], network.events))


def _cross_check(
    ladder: Ladder, counted: complex, variance: float, delay: float, memory: float
) -> tuple[float, Decay | None]:
    """Return a standard score for the evidence against the `counted` rate, and the decay at a safe lag."""
    rate = counted.real
    # A lag near the length of the runs rests on too few of their frames.
    decays = [
        decay
        for decay in ladder.climb(power_of_two_below(1 / (abs(counted) * 64 * ladder.step)))
        if decay.rate.real > 0 and decay.lag * abs(counted.imag) < 1 and 8 * decay.lag <= ladder.longest
    ]
    if not decays:
        return 0.0, None
    outlasting = _SAFE_MEMORIES * memory + 8 * delay
    long_enough = [
        decay.lag * decay.rate.real > np.clip(outlasting * decay.rate.real, *_SAFE_SHARES) for decay in decays
    ]
    safe = [*long_enough[:-1], True].index(True)
    scores: list[float] = []
    for decay in decays[: max(safe, 1)]:
        score = _score(1 - decay.rate.real / rate, (decay.lag + delay) * rate, variance)
        # Recrossings counted as jumps are the usual fault, and missed jumps need stronger evidence. Both
        # are to be expected where the states have memory, and show at the shortest lags; elsewhere a
        # high score is more likely one of many tries.
        is_short = not scores or decay.lag < 3 * (memory + delay)
        scores.append(max(score, -score - 1) + int(memory > 1) + int(is_short) - 1)
    return max(scores), decays[safe + plateau(decays[safe:])]


def _score(drop: float, relative_lag: float, variance: float) -> float:
    """Return a standard score for a relative `drop` of the rate between counting and a lag.

    A lag hides the visits shorter than itself. Their number is Poisson, and often so small that the
    normal approximation would take two brief visits for proof of recrossing.
    """
    per_visit = 2 * variance
    expected = LAG_NOISE * relative_lag * variance / per_visit**2
    if drop <= 0:
        return float(drop / per_visit / np.sqrt(expected))
    observed = expected + drop / per_visit
    return float(np.sqrt(max(2 * (observed * np.log(observed / expected) - observed + expected), 0)))
