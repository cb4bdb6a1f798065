"""An array of features that moves to disk when it grows large."""

from __future__ import annotations

import os
import tempfile
from typing import IO

import numpy as np
from numpy.typing import NDArray

#: Bytes kept in memory.
MEMORY_LIMIT = 128 << 20


class Spill:
    """Collects rows of `width` columns. The file has no name, and goes when the last view of it does."""

    def __init__(self, width: int, folder: str | os.PathLike[str] | None = None) -> None:
        self._width, self._folder = width, folder
        self._blocks = [np.empty((0, width), np.float32)]
        self._file: IO[bytes] | None = None
        self.n_rows = 0

    def append(self, rows: NDArray[np.float32]) -> None:
        self._blocks.append(np.ascontiguousarray(rows, np.float32))
        self.n_rows += len(rows)
        if self._file is None and 4 * self._width * self.n_rows > MEMORY_LIMIT:
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        while self._file is not None and self._blocks:
            self._file.write(self._blocks.pop(0).tobytes())

    def array(self) -> NDArray[np.float32]:
        """Return the rows so far: one memory map, however many trajectories are views of it."""
        if self._file is None:
            self._blocks = [np.concatenate(self._blocks)]
            return self._blocks[0]
        self._file.flush()
        rows = np.memmap(self._file, np.float32, "r", shape=(self.n_rows, self._width))
        self._file.seek(0, os.SEEK_END)
        return rows

    def __del__(self) -> None:
        if self._file is not None:
            self._file.close()
