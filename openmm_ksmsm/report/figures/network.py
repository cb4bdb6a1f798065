"""The rate network."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Polygon
from numpy.typing import NDArray

from ...units import format_rate
from .style import MUTED, axes, state_colors, state_labels, write

if TYPE_CHECKING:
    from ...model import Model

_LABELLED = 8  # Arrows that carry their rate.
_DRAWN = 40


def plot_network(model: Model, ax: Axes | None = None) -> Axes:
    """Draw the states, sized by population, and an arrow for each kind of jump that was seen.

    Thicker arrows are faster. In a large network only the most travelled arrows are drawn, and rates
    are written only where there is room.
    """
    ax = axes(ax, (5.5, 4), ())
    n, counts, rates = model.n_states, model.transition_counts, model.macro.rate_matrix
    places = _places(counts)
    populations = model.macro.stationary_distribution
    radii = min(0.3, 1.9 / max(n, 1)) * (0.55 + 0.45 * np.sqrt(populations / populations.max()))
    for place, radius, label, color in zip(
        places, radii, state_labels(model), state_colors(model), strict=True
    ):
        ax.add_patch(Circle((place.real, place.imag), radius, color=color, linewidth=0, zorder=3))
        size = "x-large" if n <= 6 else "medium"
        write(
            ax,
            place.real,
            place.imag,
            label,
            color="white",
            ha="center",
            va="center_baseline",
            weight="bold",
            size=size,
            zorder=4,
        )
    jumps = sorted(map(tuple, np.argwhere((counts > 0) & (rates > 0))), key=lambda jump: -counts[jump])[
        :_DRAWN
    ]
    logs = np.log([rates[jump] for jump in jumps])
    for (i, j), log in zip(jumps, logs, strict=True):
        weight = 1 - (logs.max() - log) / max(np.ptp(logs), 3)
        label = format_rate(rates[i, j], model.time_unit) if len(jumps) <= _LABELLED else ""
        width = (0.012 + 0.036 * weight) * min(1, 6 / n)
        _arrow(ax, places[i], places[j], radii[i], radii[j], width, state_colors(model)[i], label)
    if not jumps:
        message = "one state, so no jumps" if n == 1 else "no jump between states was seen"
        write(ax, 0, places.imag.min() - 0.5, message, color=MUTED, ha="center")
    ax.set(xlim=(-1.85, 1.85), ylim=(-1.32, 1.32), aspect="equal")
    return ax


def _places(counts: NDArray[np.int64]) -> NDArray[np.complex128]:
    """Put the states on an ellipse, with those that exchange often next to each other."""
    n = len(counts)
    if n <= 3:
        return np.array([[0j], [-1.2, 1.2], [-1.25 - 0.72j, 1.25 - 0.72j, 0.95j]][n - 1], dtype=complex)
    links = np.log1p(counts + counts.T)
    order = [0]
    while len(order) < n:
        left = [state for state in range(n) if state not in order]
        ends = links[np.ix_([order[-1], order[0]], left)]
        end, best = np.unravel_index(ends.argmax(), ends.shape)
        order.insert(0 if end else len(order), left[best])
    angles = np.pi * (0.5 + 1 / n) - 2 * np.pi * np.argsort(order) / n
    x, y = np.cos(angles), np.sin(angles)
    y -= (y.max() + y.min()) / 2
    return 1.4 * x / np.abs(x).max() + (0.88j if n <= 6 else 1.08j) * y / y.max()


def _arrow(
    ax: Axes,
    start: complex,
    end: complex,
    gap_start: float,
    gap_end: float,
    width: float,
    color: str,
    label: str,
) -> None:
    along = (end - start) / abs(end - start)
    aside = 1j * along
    # Each arrow keeps to its left, which leaves room for the one that comes back.
    shift = aside * 0.3 * min(gap_start, gap_end, 0.22)
    tail, tip = start + along * (gap_start + 0.04) + shift, end - along * (gap_end + 0.04) + shift
    head = 0.05 + 1.3 * width
    neck = tip - along * head * 1.3
    corners = (
        np.array(
            [
                tail,
                neck,
                neck + aside * (head - width) / 2,
                tip - aside * width / 2,
                neck - aside * (head + width) / 2,
                neck - aside * width,
                tail - aside * width,
            ]
        )
        + aside * width / 2
    )
    ax.add_patch(Polygon(np.column_stack([corners.real, corners.imag]), color=color, linewidth=0, alpha=0.9))
    if label:
        # Diagonals cross in the middle of the figure, so their labels stay near the tail.
        where = tail + (tip - tail) * (0.22 if abs(end - start) > 2.9 else 0.5) + aside * 0.13
        angle = (np.degrees(np.angle(along)) + 90) % 180 - 90
        write(ax, where.real, where.imag, label, ha="center", rotation=angle, rotation_mode="anchor")
