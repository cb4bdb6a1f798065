"""Reading a run store."""

import os
import platform
import time
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import layout
from .records import Estimate, Event, Progress

# A writer on another machine counts as gone after this many silent seconds; it allows for slow
# shared file systems and for clocks that disagree.
_SILENCE = 60.0
_COPY_BELOW = 2**25  # bytes; larger arrays are memory-mapped
_BLOCK = 2**22  # bytes


def is_run(path: str | PathLike[str]) -> bool:
    """Whether `path` is a run store in which a reporter has started to record."""
    return Path(path, layout.HEADER).is_file()


class Run:
    """A run store as it stood when this object was made. Make another to see later frames.

    Parameters
    ----------
    path : path
        The folder written by a `KSReporter`: finished, killed or still going.

    Attributes
    ----------
    path : Path
    header : dict
        The content of ``run.json``: feature definitions, reference and atoms.
    progress : Progress
        The content of ``progress.json``.
    feature_names, periodic : tuple
        One entry per feature.
    interval : int
        Steps between frames.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        if not self.path.exists():
            raise FileNotFoundError(f"{path} does not exist.")
        if not is_run(path):
            if (self.path / layout.LOCK).exists():
                raise ValueError(f"{path} holds no frames yet: its reporter has not made a first report.")
            raise ValueError(f"{path} is not a run: give the folder that a KSReporter writes.")
        self.header = layout.read_json(self.path / layout.HEADER)
        if self.header.get("format") != layout.FORMAT:
            raise ValueError(f"{path} is not a run: its {layout.HEADER} belongs to another program.")
        if self.header.get("version") != layout.VERSION:
            raise ValueError(
                f"{path} is a run store of version {self.header.get('version')}, and this release reads "
                f"version {layout.VERSION}; upgrade openmm_ksmsm."
            )
        self.progress = Progress(**layout.read_json(self.path / layout.PROGRESS))
        self.feature_names = tuple(self.header["feature_names"])
        self.periodic = tuple(self.header["periodic"])
        self.interval: int = self.header["interval"]

    @property
    def lengths(self) -> tuple[int, ...]:
        """Frames in each trajectory."""
        return tuple(self.progress.lengths)

    @property
    def n_frames(self) -> int:
        """Frames in all."""
        return sum(self.progress.lengths)

    @property
    def status(self) -> Literal["running", "finished", "interrupted"]:
        """Whether the reporter is still open, was closed, or went away without being closed."""
        if self.progress.closed:
            return "finished"
        silent = time.time() - self.progress.heartbeat > _SILENCE
        gone = self.progress.host == platform.node() and not _process_exists(self.progress.pid)
        return "interrupted" if silent or gone else "running"

    @property
    def alive(self) -> bool:
        """Whether a reporter is writing the run."""
        return self.status == "running"

    @property
    def features(self) -> list[NDArray[np.float32]]:
        """One read-only (frames, features) array per trajectory, memory-mapped if large."""
        return self._split(self.table)

    @property
    def table(self) -> NDArray[np.float32]:
        """The same as one array, trajectory after trajectory."""
        return self._table(layout.FEATURES, self._row_type)

    @property
    def steps(self) -> list[NDArray[np.int64]]:
        """The step count of every frame, one array per trajectory."""
        return self._split(self._table(layout.CLOCK, layout.CLOCK_TYPE)["step"])

    @property
    def times(self) -> list[NDArray[np.float64]]:
        """The simulation time of every frame in ps, one array per trajectory."""
        return self._split(self._table(layout.CLOCK, layout.CLOCK_TYPE)["time"])

    def rows(self, start: int, stop: int) -> NDArray[np.float32]:
        """Read the features of frames `start` to `stop`, counted through all trajectories."""
        return self._read(layout.FEATURES, self._row_type, start, stop)

    def pick(self, frames: NDArray[np.int64]) -> NDArray[np.float32]:
        """Read the features of scattered frames, counted through all trajectories."""
        size = self._row_type.itemsize
        with open(self._checked(layout.FEATURES, self._row_type, self.n_frames), "rb", buffering=0) as file:
            rows = []
            for frame in frames.tolist():
                file.seek(frame * size)
                rows.append(file.read(size))
        return np.frombuffer(b"".join(rows), self._row_type)

    def clock(self, start: int, stop: int) -> NDArray[Any]:
        """Read the ``step`` and ``time`` of frames `start` to `stop`, counted through all trajectories."""
        return self._read(layout.CLOCK, layout.CLOCK_TYPE, start, stop)

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, NDArray[np.float32]]]:
        """Yield (trajectory, features) for frames `start` to `stop`, in pieces of bounded size."""
        size = max(1, _BLOCK // self._row_type.itemsize)
        end = 0
        for trajectory, length in enumerate(self.progress.lengths):
            begin, end = end, end + length
            last = end if stop is None else min(end, stop)
            for row in range(max(begin, start), last, size):
                yield trajectory, self.rows(row, min(row + size, last))

    def history(self, after: "Run | None" = None) -> list[Estimate]:
        """Return the estimates made so far, or only those since an earlier reading of this store."""
        start = after.progress.history_bytes if after else 0
        lines = layout.read_lines(self.path / layout.HISTORY, start, self.progress.history_bytes)
        return [Estimate(**line) for line in lines]

    def events(self, after: "Run | None" = None) -> list[Event]:
        """Return the events so far, or only those since an earlier reading of this store."""
        start = after.progress.events_bytes if after else 0
        lines = layout.read_lines(self.path / layout.EVENTS, start, self.progress.events_bytes)
        return [Event(**line) for line in lines]

    def latest_estimate(self) -> Estimate | None:
        """Return the last estimate of the history, without reading the rest."""
        lines = layout.read_last_lines(self.path / layout.HISTORY, self.progress.history_bytes)
        return Estimate(**lines[-1]) if lines else None

    def latest_events(self) -> list[Event]:
        """Return the last few hundred events, without reading the rest."""
        lines = layout.read_last_lines(self.path / layout.EVENTS, self.progress.events_bytes)
        return [Event(**line) for line in lines]

    def verify(self) -> None:
        """Raise ValueError unless the files hold all the frames that the run counts."""
        self._checked(layout.FEATURES, self._row_type, self.n_frames)
        self._checked(layout.CLOCK, layout.CLOCK_TYPE, self.n_frames)

    def was_rewound(self) -> bool:
        """Whether frames of this reading have since been replaced, after a checkpoint was loaded."""
        return layout.read_json(self.path / layout.PROGRESS)["revision"] != self.progress.revision

    @property
    def _row_type(self) -> np.dtype[Any]:
        return np.dtype((layout.FEATURE_TYPE, (len(self.feature_names),)))

    def _checked(self, name: str, dtype: np.dtype[Any], rows: int) -> Path:
        path = self.path / name
        with open(path, "rb") as file:  # opening makes a network file system refresh the size
            found = file.seek(0, os.SEEK_END) // dtype.itemsize
        if found < rows:
            raise ValueError(f"{path} holds {found:,} of the run's {rows:,} frames; copy the run again.")
        return path

    def _read(self, name: str, dtype: np.dtype[Any], start: int, stop: int) -> NDArray[Any]:
        path = self._checked(name, dtype, stop)
        return np.fromfile(path, dtype, count=stop - start, offset=start * dtype.itemsize)

    def _table(self, name: str, dtype: np.dtype[Any]) -> NDArray[Any]:
        rows = self.n_frames
        if rows * dtype.itemsize >= _COPY_BELOW:
            return np.memmap(self._checked(name, dtype, rows), dtype, mode="r", shape=(rows,))
        table = self._read(name, dtype, 0, rows)
        table.flags.writeable = False
        return table

    def _split(self, table: NDArray[Any]) -> list[NDArray[Any]]:
        ends = np.cumsum(self.progress.lengths, dtype=np.int64)
        return [table[end - length : end] for end, length in zip(ends, self.progress.lengths, strict=True)]


def _process_exists(pid: int) -> bool:
    if os.name != "posix":  # elsewhere, signal 0 is not a harmless question
        return True
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True
