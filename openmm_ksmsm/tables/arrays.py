"""Reading NumPy's .npy files."""

from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from .table import Table, unnamed


def read_array(path: Path, mapped: bool) -> Table:
    """Return the table in a .npy file, as a memory map if `mapped`."""
    try:
        values: np.ndarray = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(
            f"{path} is not a complete .npy file of plain numbers ({error}). "
            "Save each run as one (frames, features) array with numpy.save."
        ) from error
    values = values if mapped else np.array(values)
    names = values.dtype.names
    if names:
        values = structured_to_unstructured(values)
    if values.dtype.kind not in "fiub":
        raise ValueError(f"{path} holds {values.dtype} values; it must hold real numbers.")
    if values.ndim not in (1, 2) or values.size == 0:
        raise ValueError(
            f"{path} has the shape {values.shape}. Save each run as one (frames, features) array."
        )
    values = values.reshape(len(values), -1)
    if values.shape[1] > max(100, 10 * len(values)):
        raise ValueError(
            f"{path} has {len(values)} rows and {values.shape[1]:,} columns. "
            "Rows must be frames: save the transpose."
        )
    return Table(str(path), values, names or unnamed(values.shape[1]))
