"""First-order kinetics in a series of signals: its decay rates, and the chain of species that has them."""

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.optimize import least_squares

from ..macro.chains import Array, with_zero_row_sums


def fit_decays(times: Array, scores: Array, count: int) -> tuple[Array, Array]:
    """Return `count` decay rates, fastest first, and the covariance of their logarithms.

    `scores` holds the signal along its main directions, strongest first. Dynamic mode decomposition gives
    the start. It regresses noisy data on itself, which makes decays too fast, so the rates are then
    optimised against the whole series.
    """
    elapsed = times - times[0]
    window = np.log([1 / elapsed[-1], 1 / np.diff(times).min()])
    bounds = window[0] - 5, window[1] + 2.5
    scores = scores / np.linalg.norm(scores)

    def residuals(logarithms: Array) -> Array:
        modes = np.linalg.qr(np.exp(-np.outer(elapsed, [0, *_apart(np.exp(logarithms))])))[0]
        return (scores - modes @ (modes.T @ scores)).ravel()

    # The integral form of X+ = X- P, which also holds for uneven times.
    main = scores[:, :count]
    predictors = np.column_stack([cumulative_trapezoid(main, times, axis=0, initial=0), elapsed, elapsed**0])
    dynamic = np.linalg.eigvals(np.linalg.lstsq(predictors, main)[0][:count])
    starts = [np.log(np.abs(dynamic) + 1e-300) + 0.05 * np.arange(count)]
    for low, high in ((0.1, 0.9), (0.1, 0.5), (0.5, 0.95)):
        starts.append(window[0] + np.ptp(window) * np.linspace(low, high, count))
    fits = [
        least_squares(
            residuals, np.clip(start, *bounds), bounds=bounds, jac="3-point", gtol=1e-14, max_nfev=100
        )
        for start in starts
    ]
    best = min(fits, key=lambda fit: fit.cost)
    # Noise may differ between directions and between times, so take the larger of two estimates.
    # Where two rates coincide the fit is flat in their difference, so slopes are taken with them apart.
    apart = np.log(_apart(np.exp(best.x), 1.1))
    jacobian = (
        np.column_stack([residuals(apart + h) - residuals(apart - h) for h in 1e-4 * np.eye(count)]) / 2e-4
    )
    inverse = np.linalg.inv(jacobian.T @ jacobian + 1e-14 * np.eye(count))
    left, slopes = best.fun.reshape(scores.shape), jacobian.reshape(*scores.shape, count)
    by_time = np.einsum("tc,tck->tk", left, slopes)
    by_direction = np.einsum("cd,tck,tdl->kl", left.T @ left / len(times), slopes, slopes, optimize=True)
    covariance = max(
        (inverse @ spread @ inverse for spread in (by_time.T @ by_time, by_direction)), key=np.trace
    )
    order = np.argsort(-best.x)
    freedom = max(len(times) - count - 1, 1) / len(times)
    return _apart(np.exp(best.x))[order], covariance[np.ix_(order, order)] / freedom


def _apart(rates: Array, ratio: float = 1.001) -> Array:
    """Return `rates` with neighbours at least `ratio` apart, which keeps their exponentials independent."""
    order = np.argsort(rates)
    margin = ratio ** np.arange(len(rates))
    return (np.maximum.accumulate(rates[order] / margin) * margin)[np.argsort(order)]


def chain_generator(rates: Array) -> Array:
    """Return the generator of A -> B -> C ... with these rates."""
    return with_zero_row_sums(np.diag(rates, 1))


def chain_concentrations(rates: Array, elapsed: Array) -> Array:
    """Return chi(0) exp(Q t) for that chain, started in pure A."""
    decays = np.append(_apart(rates), 0.0)
    amplitudes = np.zeros((len(decays), len(decays)))
    amplitudes[0, 0] = 1
    for species in range(1, len(decays)):
        fed = decays[species - 1] * amplitudes[:species, species - 1] / (decays[species] - decays[:species])
        amplitudes[: species + 1, species] = *fed, -fed.sum()
    concentrations = np.maximum(np.exp(-np.outer(elapsed, decays)) @ amplitudes, 0)
    return concentrations / concentrations.sum(axis=1, keepdims=True)
