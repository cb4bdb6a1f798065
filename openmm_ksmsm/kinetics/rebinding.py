"""The overlap matrix S of the states, measured on the dynamics and not on observation noise.

PCCA+ runs on micro-states that pair a frame's position with the state that its past points to. Where
the position says everything, as on a barrier seen directly, the past adds nothing and the memberships
are the exact ones. Where it is mostly noise, the past decides and the memberships are crisp.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from ..discovery.cells import nearest_cell, place_centres
from ..discovery.dependence import explained_by_waves
from ..discovery.states import States
from ..intervals.windows import pairs_by_block, window_runs
from ..macro import memberships_from_basis
from ..macro.simplex import Method
from ..series import evenly
from .network import Network

_MOST_PAIRS = 2**17
_CELLS = 48
_RELATED = 0.2
_CRISP = 0.005
_MOST_MICRO_STATES = 120
_LEAST_PAIRS = 30
_FOLDS = 6
_STUDENT_95 = 2.571


@dataclass(frozen=True, eq=False)
class Rebinding:
    """S at `lag` frames, and the 95% interval of its determinant: (0, 1) if that is not resolved."""

    overlap: NDArray[np.float64]
    interval: NDArray[np.float64]
    lag: int


def measure_overlap(
    channels: NDArray[np.float32], spans: NDArray[np.int64], states: States, network: Network, lag: int | None
) -> Rebinding:
    """Measure S at `lag` frames, or by default at the time that a position within a state takes to relax."""
    populations, predictor = network.populations, _predictor(channels, spans, states)
    fastest = min(1 / network.spectrum.rates.real, default=len(channels))
    lag = lag or int(np.ceil(min(2 * _settling_time(channels, spans, states, predictor), fastest / 15)))
    unresolved = Rebinding(np.eye(states.count), np.array([0.0, 1.0]), lag)
    earlier = window_runs(spans, 1, lag + 1, _MOST_PAIRS)
    if len(earlier) < _FOLDS * _LEAST_PAIRS:
        return unresolved
    frames = np.concatenate([earlier, earlier + lag])
    micro, owners = _micro_states(channels, predictor, states, frames)
    pairs = pairs_by_block(micro[: len(earlier)], micro[len(earlier) :], len(owners), _FOLDS)
    overlap = _overlap(pairs.sum(axis=0), owners, populations)
    if overlap is None:
        return unresolved
    # The quick start of PCCA+ scatters as much as its optimum does.
    partial = [_overlap(pairs.sum(axis=0) - fold, owners, populations, "inner_simplex") for fold in pairs]
    if any(matrix is None for matrix in partial):
        return replace(unresolved, overlap=overlap)
    error = np.std([np.linalg.det(matrix) for matrix in partial if matrix is not None]) * np.sqrt(_FOLDS - 1)
    return Rebinding(
        overlap, np.clip(np.linalg.det(overlap) + _STUDENT_95 * error * np.array([-1, 1]), 0, 1), lag
    )


def _predictor(
    channels: NDArray[np.float32], spans: NDArray[np.int64], states: States
) -> NDArray[np.float32]:
    """Return the (channels, states) weights of the position that best predicts the state some time ahead."""
    ahead = int(min(states.lifetimes.min() / 8, np.diff(spans).max() / 2))
    starts = window_runs(spans, 1, ahead + 1, 2**15, stretch=1)
    now = np.take(channels, starts, axis=0).astype(np.float64)
    now -= now.mean(axis=0)
    later = np.take(states.by_frame.posterior, starts + ahead, axis=0)
    return np.linalg.lstsq(now.T @ now, now.T @ later, rcond=1e-8)[0].astype(np.float32)


def _settling_time(
    channels: NDArray[np.float32], spans: NDArray[np.int64], states: States, predictor: NDArray
) -> float:
    """Return the frames over which the position forgets where in its state it was; at least a half."""
    starts = window_runs(spans, 1, 2, 2**14, stretch=1)
    labels = states.likeliest[starts]
    now, later = (np.take(channels, frames, axis=0) @ predictor for frames in (starts, starts + 1))
    total = np.sum((now - now.mean(axis=0)) ** 2)
    members = np.eye(states.count, dtype=np.float32)[labels]
    centres = (members.T @ now / np.maximum(members.sum(axis=0), 1)[:, None])[labels]
    now, later = now - centres, later - centres
    # Crisp states have no inside to speak of, and a longer lag would only add noise.
    spread = np.sum(now**2)
    kept = 1 - np.sum((now - later) ** 2) / (2 * spread) if spread > _CRISP * total else 0.0
    return float(-1 / np.log(np.clip(kept, np.exp(-2), 1 - 1e-6)))


def _micro_states(
    channels: NDArray[np.float32], weights: NDArray[np.float32], states: States, frames: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the micro-state of each of `frames`, and the state that each micro-state comes from."""
    sample = np.take(channels, evenly(len(channels), 4096), axis=0)
    # The predictor is flat inside a well; the channels that go along with it tell the well's parts apart.
    leading = np.linalg.svd(sample @ weights, full_matrices=False)[0].T[: min(states.count - 1, 3)]
    related = explained_by_waves(sample, list(leading)) > _RELATED
    scaled = weights / np.maximum((sample @ weights).std(axis=0), 1e-6)
    axes = np.hstack([scaled, np.eye(len(weights), dtype=np.float32)[:, related]])
    centres = place_centres(sample @ axes, _CELLS)
    cells = nearest_cell(np.take(channels, frames, axis=0) @ axes, centres)
    n_cells = int(cells.max()) + 1
    micro = states.by_frame.past_labels[frames].astype(np.int64) * n_cells + cells
    sizes = np.bincount(micro, minlength=states.count * n_cells)
    # A rare combination joins the commonest one of its state.
    commonest = sizes.reshape(-1, n_cells).argmax(axis=1) + n_cells * np.arange(states.count)
    common = sizes >= max(2 * _LEAST_PAIRS, np.sort(sizes)[-_MOST_MICRO_STATES:][0])
    kept, names = np.unique(
        np.where(common, np.arange(len(sizes)), commonest.repeat(n_cells)), return_inverse=True
    )
    return names[micro], kept // n_cells


def _overlap(
    pairs: NDArray[np.int64],
    owners: NDArray[np.int64],
    populations: NDArray[np.float64],
    method: Method = "gradient",
) -> NDArray | None:
    count = len(populations)
    visited = np.flatnonzero(pairs.sum(axis=0) + pairs.sum(axis=1))
    both, owners = (pairs + pairs.T)[np.ix_(visited, visited)], owners[visited]
    if len(np.unique(owners)) < count:
        return None
    sizes = both.sum(axis=1)
    slow = np.linalg.eigh(both / np.sqrt(np.outer(sizes, sizes)))[1][:, -count:] / np.sqrt(sizes)[:, None]
    weights = sizes * (populations / np.bincount(owners, sizes))[owners]
    chi = memberships_from_basis(slow, weights, method=method)
    shared = (np.eye(count)[owners].T * weights / populations[:, None]) @ chi
    rows, columns = linear_sum_assignment(-shared)
    # Other slow processes can crowd out a state's own; then PCCA+ has found different states.
    if chi.shape[1] != count or shared[rows, columns].min() < 0.5:
        return None
    chi = chi[:, columns]
    return (chi.T * weights) @ chi / (weights @ chi)[:, None]
