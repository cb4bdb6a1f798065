"""A bounded summary of trajectories that keep growing."""

from collections.abc import Hashable
from typing import Self

import numpy as np
from numpy.typing import NDArray


class IntervalBuffer:
    """Every `stride`-th frame of each trajectory; the stride doubles whenever the buffer is full.

    The kept frames of a window are a sample of its joint distribution. Unlike counts on fixed bins,
    they serve any window length, any pair of features, and states that appear late and far away.

    Parameters
    ----------
    capacity : int
        The most frames to hold, beyond one per trajectory.

    Attributes
    ----------
    stride : int
    lengths : dict
        Frames seen in each trajectory.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.stride = 1
        self.lengths: dict[Hashable, int] = {}
        self._kept: dict[Hashable, list[NDArray]] = {}
        self._seen = 0

    def add(self, chunk: NDArray, trajectory: Hashable = 0) -> Self:
        """Continue `trajectory` with a (frames, features) chunk."""
        start = self.lengths.get(trajectory, 0)
        self.lengths[trajectory] = start + len(chunk)
        self._count(len(chunk))
        kept = chunk[-start % self.stride :: self.stride]
        if len(kept):
            self._kept.setdefault(trajectory, []).append(np.array(kept))
        return self

    def merge(self, other: "IntervalBuffer") -> Self:
        """Take in the trajectories of `other`, which must have other names."""
        if shared := self.lengths.keys() & other.lengths.keys():
            raise ValueError(f"Both buffers hold the trajectory {shared.pop()!r}; name them apart.")
        self._count(other._seen, other.stride)
        self.lengths |= other.lengths
        for name, frames in other.frames().items():
            self._kept[name] = [frames[:: self.stride // other.stride].copy()]
        return self

    def frames(self) -> dict[Hashable, NDArray]:
        """Return the kept frames of each trajectory."""
        for pieces in self._kept.values():
            if len(pieces) > 1:
                pieces[:] = [np.concatenate(pieces)]
        return {name: pieces[0] for name, pieces in self._kept.items()}

    def _count(self, new_frames: int, least_stride: int = 1) -> None:
        self._seen += new_frames
        while self._seen > self.capacity * self.stride or self.stride < least_stride:
            self._kept = {name: [frames[::2].copy()] for name, frames in self.frames().items()}
            self.stride *= 2
