"""What a series of spectra shows before any model: where a pulse ends, and how many components there are."""

import numpy as np

from ..macro.chains import Array


def end_of_pulse(spectra: Array, times: Array) -> float | None:
    """Return the time at which a pump pulse is over, or None if the series does not start before one.

    A pulse shows as a blank stretch and then a sudden rise. A product that grows from nothing is
    different: it reaches a tenth of its signal long before nine tenths.
    """
    size = np.linalg.norm(spectra, axis=1)
    blank = np.median(size[:3])
    if blank > 0.25 * size.max():
        return None
    low, high = (int(np.argmax(size > blank + share * (size.max() - blank))) for share in (0.1, 0.8))
    rise = times[high] - times[max(low - 1, 0)]
    if low < 3 or times[low - 1] - times[0] < 0.6 * rise:
        return None
    return float(times[high] + (rise if high > low else 0))


def smoothness(series: Array) -> Array:
    """Return each column's correlation with itself one row later: near 0 for noise, near 1 for a signal."""
    return np.sum(series[1:] * series[:-1], axis=0) / np.maximum(np.sum(series**2, axis=0), 1e-300)


def count_components(profiles: Array, singular_values: Array, shape: tuple[int, ...], floor: float) -> int:
    """Return one more than the number of singular values of the centred data that are signal.

    One must stand above white noise and above `floor`. Real noise is correlated between channels and
    passes that test, so its time profile must also be smooth, or a clear drop must follow it.
    """
    if min(shape) >= 10:
        # Pure noise has no singular value above about twice its median one.
        floor = max(floor, np.median(singular_values) * (1.3 + 1.6 * np.sqrt(min(shape) / max(shape))))
    above = int(np.sum(singular_values > floor))
    smooth = int(np.argmin([*(smoothness(profiles[:, :above]) > 0.5), False]))
    drops = np.flatnonzero(singular_values[:-1] > 3 * singular_values[1:]) + 1
    return 1 + int(max([smooth, *drops[(drops <= above) & (drops < shape[0] - 2)]]))
