"""Substates that look exactly like their state, and show only in the record of its visits."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, xlogy

from ..discovery.states import States
from ..intervals.windows import count_jumps, visits
from .dwell_times import TwoExponentials
from .jumps import Kinetics, detection_delays, estimate_kinetics
from .network import Network

_FALSE_ALARM = 1e-4
# What one exponential gains from a second by chance, about that often.
_LEAST_GAIN = 18.0
# Visits shorter than this many times the time that it takes to tell the state may be recrossings.
_RESOLVED = 4
# Beside recrossings, the long visits are the ones that the exit rate already describes.
_LEAST_EXCESS = 1.5
# Any state that is crossed by diffusion has a preferred side; that matters only if it hides this much.
_LEAST_SLOWING = 1.3
_LEAST_VISITS = 8
_PASSES = 8


@dataclass(frozen=True, eq=False)
class Substate:
    """A first guess at a hidden part of a state, which takes `shares` of the jumps to and from each other.

    A trap is known by the `dwell_times`; without them, it is a fork, known by its neighbours.
    """

    shares: NDArray[np.float64]
    dwell_times: TwoExponentials | None = None


def with_substates(
    kinetics: Kinetics,
    states: States,
    channels: NDArray[np.float32],
    offsets: NDArray[np.int64],
    lagtime: int | None,
) -> tuple[Kinetics, dict[int, Substate]]:
    """Return the `kinetics` that allow for hidden substates, and the states that have one."""
    stays, floors = visits(states.likeliest, offsets), _shortest_resolved(states, kinetics.network)
    lengths = stays[:, 1] - stays[:, 0] - floors[stays[:, 2]]
    # A run's first visit is not a fair draw: it was chosen by the start, or by its length.
    usable = (lengths > 0) & ~np.isin(stays[:, 0], offsets)
    ended = ~np.isin(stays[:, 1], offsets)
    traps, forks = {}, {}
    for state, exit_rate in enumerate(-np.diag(kinetics.network.rate_matrix)):
        own = usable & (stays[:, 2] == state)
        whole = np.flatnonzero(own & ended)
        if len(whole) < _LEAST_VISITS:
            continue
        fit = TwoExponentials.fit(lengths[own], ended[own])
        if fit.gain > _LEAST_GAIN and fit.long * exit_rate > _LEAST_EXCESS:
            traps[state] = Substate(np.full(states.count, fit.share), fit)
        if fork := _fork(stays[whole - 1, 2], stays[whole + 1, 2], states.count):
            forks[state] = fork
    if traps:
        kinetics = _refitted(states, traps, channels, offsets, lagtime)
    if forks:
        forked = _refitted(states, traps | forks, channels, offsets, lagtime)
        if _LEAST_SLOWING * _slowest_rate(forked) < _slowest_rate(kinetics):
            return forked, traps | forks
    return kinetics, traps


def _slowest_rate(kinetics: Kinetics) -> float:
    return float(kinetics.network.spectrum.rates.real.min(initial=np.inf))


def _shortest_resolved(states: States, network: Network) -> NDArray[np.float64]:
    delays = np.sum(detection_delays(states) * network.jumps, axis=1)
    return _RESOLVED * (states.memory + delays / np.maximum(network.jumps.sum(axis=1), 1e-9))


def _fork(before: NDArray[np.int64], after: NDArray[np.int64], n_states: int) -> Substate | None:
    """Return a substate if the states `before` the visits tell which come `after` them."""
    table = np.bincount(before * n_states + after, minlength=n_states**2).reshape(n_states, n_states)
    ins, outs = table.sum(axis=1), table.sum(axis=0)
    expected = np.outer(ins, outs) / len(before)
    freedom = (np.count_nonzero(ins) - 1) * (np.count_nonzero(outs) - 1)
    deviance = 2 * np.sum(xlogy(table, table) - xlogy(table, expected))
    if not freedom or chdtrc(freedom, max(deviance, 0)) > _FALSE_ALARM:
        return None
    scale = np.sqrt(np.maximum(ins + outs, 1))
    surplus = (table - expected) / np.outer(scale, scale)
    return Substate(np.where(np.linalg.eigh(surplus + surplus.T)[1][:, -1] > 0, 0.9, 0.1))


def _refitted(
    states: States,
    substates: dict[int, Substate],
    channels: NDArray[np.float32],
    offsets: NDArray[np.int64],
    lagtime: int | None,
) -> Kinetics:
    """Return the kinetics when each substate is a further state, with the looks and links of its own.

    A substate that is entered from its state gives the same visits as one that is entered in its place.
    So this model has the right timescales, but its rates say nothing of where a substate lies.
    """
    owners = np.array([*range(states.count), *substates])
    apart = owners[:, None] != owners
    shares, lifetimes, blur = np.ones(apart.shape), states.lifetimes[owners], np.ones(len(owners))
    for twin, (state, substate) in enumerate(substates.items(), states.count):
        shares[[twin, state]] = substate.shares[owners], 1 - substate.shares[owners]
        if fit := substate.dwell_times:
            lifetimes[[twin, state]], blur[[twin, state]] = (fit.long, fit.usual), fit.blur
    jumps = (states.by_frame.counts[np.ix_(owners, owners)] + 0.01) * shares * shares.T * apart
    counts = jumps + np.diag(jumps.sum(axis=1) * np.maximum(lifetimes - 1, 1))

    classifier = replace(states.classifier, evidence=states.classifier.evidence[:, owners].copy())
    cells = classifier.cells(channels)
    for _ in range(_PASSES):
        frames = counts.sum(axis=1)
        classifier = replace(classifier, matrix=counts / frames[:, None], prior=frames / frames.sum())
        by_frame = classifier.smooth(cells, offsets)
        counts = by_frame.counts + 0.01 * apart
    by_step = classifier.smooth_steps(cells, states.steps)
    fuller = States(classifier, by_frame, by_step, states.steps, states.histograms[:, owners], states.memory)
    seen = count_jumps(fuller.likeliest, offsets, fuller.count) * apart
    kinetics = estimate_kinetics(fuller, seen, lagtime, look_alike=True)
    # Jumps that are inferred, and not seen, say less than their number.
    return replace(kinetics, dispersion=kinetics.dispersion * 1.25 * np.maximum.outer(blur, blur))
