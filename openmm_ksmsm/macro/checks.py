"""Checks of arguments, shared by this package and the applications."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from .chains import Array, Indices, off_diagonal, with_zero_row_sums

#: How far a row sum may be off: enough for single precision, or for a matrix printed with six decimals.
ROW_SUM_TOLERANCE = 1e-5


def positive(value: Any, name: str) -> float:
    """Return `value`, which must be a finite number above zero."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number above zero, not {value!r}.")
    return float(value)


def whole_number(value: Any, name: str, minimum: int = 1) -> int:
    """Return `value`, which must be an integer of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)


def real_array(values: Any, name: str) -> Array:
    """Return `values` as an array of floats."""
    try:
        if not np.iscomplexobj(values):
            return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers, with rows of equal length.") from error
    raise ValueError(f"{name} must be real, not complex.")


def finite_array(values: Any, name: str, ndim: int | None = None) -> Array:
    """Return `values` as an array of finite floats that is not empty."""
    array = real_array(values, name)
    if ndim is not None and array.ndim != ndim:
        raise ValueError(f"{name} must have {ndim} dimension(s), but its shape is {array.shape}.")
    if array.size == 0:
        raise ValueError(f"{name} is empty.")
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        place = f"row {where[0]}, column {where[1]}" if array.ndim == 2 else f"index {where}"
        raise ValueError(f"{name} has NaN or an infinite value at {place}; remove or replace it.")
    return array


def non_negative_array(values: Any, name: str, ndim: int | None = None) -> Array:
    """Return `values` as an array of finite floats, none of them below zero."""
    array = finite_array(values, name, ndim)
    if array.min() < 0:
        where = np.argwhere(np.atleast_1d(array) < 0)[0].tolist()
        raise ValueError(f"{name} must not be negative, but it is {array[array < 0][0]:g} at index {where}.")
    return array


def positive_array(values: Any, name: str, shape: tuple[int, ...] | None = None) -> Array:
    """Return `values` as finite floats above zero; with `shape`, one number stands for all entries."""
    array = finite_array(values, name)
    if array.min() <= 0:
        raise ValueError(f"{name} must be above zero, but it holds {array.min():g}.")
    if shape is not None and array.size > 1 and array.shape != shape:
        raise ValueError(f"{name} must be one number or have the shape {shape}, not {array.shape}.")
    return (
        np.atleast_1d(array)
        if shape is None
        else np.broadcast_to(array.item() if array.size == 1 else array, shape)
    )


def rising_times(times: Any, count: int) -> Array:
    """Return `count` strictly rising times; 0, 1, 2, ... for None."""
    values = np.arange(count, dtype=float) if times is None else finite_array(times, "times", 1)
    if len(values) != count:
        raise ValueError(
            f"There are {len(values)} times, but the data have {count} entries along the first axis, which "
            "must be time. Transpose the data if time runs along another axis."
        )
    if (np.diff(values) <= 0).any():
        index = 1 + np.argmax(np.diff(values) <= 0)
        raise ValueError(
            f"times must rise, but entry {index} is {values[index]:g} after {values[index - 1]:g}."
        )
    return values


def square_matrix(values: Any, name: str) -> Array:
    """Return `values` as a dense, finite, square matrix."""
    matrix = finite_array(values.toarray() if hasattr(values, "toarray") else values, name, 2)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be square, but its shape is {matrix.shape}.")
    return matrix


def distribution(values: Any, size: int, name: str) -> Array:
    """Return `size` non-negative weights, scaled to sum to one."""
    weights = finite_array(values, name, 1)
    if len(weights) != size:
        raise ValueError(f"{name} has {len(weights)} entries, but there are {size} states.")
    if weights.min() < -1e-12 * weights.max():
        raise ValueError(f"{name} must not be negative, but entry {weights.argmin()} is {weights.min():g}.")
    if weights.max() <= 0:
        raise ValueError(f"{name} is zero everywhere; at least one entry must be above zero.")
    weights = np.maximum(weights, 0) / weights.max()
    return weights / weights.sum()


def rate_matrix(values: Any, name: str) -> Array:
    """Return a small valid generator. A diagonal of zeros is filled in."""
    matrix = square_matrix(values, name)
    rates = off_diagonal(matrix)
    negative = rates < -1e-12 * np.abs(matrix).max(axis=1, keepdims=True)
    if negative.any():
        row, column = np.argwhere(negative)[0]
        raise ValueError(
            f"Row {row} of {name} has the negative rate {rates[row, column]:g} in column {column}."
        )
    wrong = np.abs(matrix.sum(axis=1)) > ROW_SUM_TOLERANCE * rates.sum(axis=1) + 1e-14 * rates.max()
    if wrong.any() and matrix.diagonal().any():
        row = wrong.argmax()
        raise ValueError(
            f"Row {row} of {name} sums to {matrix[row].sum():g}, not to zero. Rates go from the row's state "
            "to the column's; give a diagonal of zeros to have it filled in."
        )
    return with_zero_row_sums(np.maximum(rates, 0))


def state_indices(states: Any, size: int, name: str) -> Indices:
    """Return one state, several, or a mask over all of them, as sorted indices."""
    indices = np.atleast_1d(np.asarray(sorted(states) if isinstance(states, set | frozenset) else states))
    if indices.dtype == bool and indices.size == size:
        indices = np.flatnonzero(indices)
    if indices.size == 0 or indices.dtype.kind not in "iu" or indices.min() < 0 or indices.max() >= size:
        raise ValueError(f"{name} must name one or more states from 0 to {size - 1}, not {states!r}.")
    return np.unique(indices).astype(np.intp)
