"""Whether the start of the runs differs from the rest."""

import numpy as np
from numpy.typing import NDArray

from ..macro import chains
from .network import Network

_DRIFT_SCORE = 4.3
_DRIFT_PARTS = 20
_STEADY_TREND = 0.9


def mode_drift(channels: NDArray[np.float32], vector: NDArray, spans: NDArray[np.int64]) -> float:
    """Return the share of a run during which a mode stands out from the scatter of its second half."""
    n_pieces = 4 * _DRIFT_PARTS
    spans = spans[spans[:, 1] - spans[:, 0] >= n_pieces]
    if not len(spans):
        return 0.0
    cuts = spans[:, :1] + np.diff(spans) * np.arange(n_pieces + 1) // n_pieces
    sums = np.concatenate([[0], np.cumsum(channels @ vector.real.astype(np.float32), dtype=np.float64)])[cuts]
    pieces = np.diff(sums).sum(axis=0) / np.diff(cuts).sum(axis=0)
    parts = pieces.reshape(_DRIFT_PARTS, -1).mean(axis=1)
    late = parts[_DRIFT_PARTS // 2 :]
    # Ten parts can agree by luck; the pieces within them put a floor under the scatter.
    scatter = max(late.std(ddof=1), pieces[n_pieces // 2 :].std() / 2, 1e-9)
    scores = np.abs(parts - late.mean()) / scatter
    trend = np.corrcoef(np.argsort(np.argsort(parts)), np.arange(_DRIFT_PARTS))[0, 1]
    if abs(trend) > _STEADY_TREND and parts.std() > 0.3:
        return 0.5
    # A mode can also be a bump that the way in passes through, a little after the start.
    if scores[0] < _DRIFT_SCORE and scores[1:3].max() < 2 * _DRIFT_SCORE:
        return 0.0
    peak = int(scores[:3].argmax())
    return float((peak + np.argmax(scores[peak:] < 2)) / _DRIFT_PARTS)


def time_in_starting_states(network: Network) -> float:
    """Return the share of frames in states that are left for good, if they are the way in from the start."""
    lasting = np.concatenate(chains.closed_classes(network.real_jumps))
    share = float(np.delete(network.frames, lasting).sum() / network.frames.sum())
    # A lone jump between two states is a state seen once, unless it comes right at the start.
    return share if share < (0.5 if len(network.frames) > 2 else 0.1) else 0.0
