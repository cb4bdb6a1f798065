"""Whether two runs record the same thing."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from ..store import Run
from .conditions import estimator_options


def difference(first: Mapping[str, Any], second: Mapping[str, Any]) -> str:
    """Name what differs between the features of two run headers; an empty text if nothing does."""
    names = first["feature_names"], second["feature_names"]
    if names[0] != names[1]:
        one, other = next(pair for pair in zip_longest(*names, fillvalue="nothing") if pair[0] != pair[1])
        counts = f"{len(names[0])} against {len(names[1])}"
        return f"the features differ ({counts}, first at {one!r} against {other!r})"
    if first["periodic"] != second["periodic"]:
        return "the features differ in which are periodic"
    ours, theirs = [np.array((h["reference"] or {"positions": []})["positions"]) for h in (first, second)]
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, atol=1e-4, rtol=0):
        return "the reference structures differ (without reference=, a run's first frame is its reference)"
    return ""


def check_walkers(runs: Sequence[Run]) -> None:
    """Raise ValueError unless the runs can be analysed as one."""
    recorded = [run for run in runs if run.n_frames]
    for index, run in enumerate(recorded[1:], 1):
        first = recorded[0]
        spacings = [estimator_options(each.header, each.progress)["dt"] for each in (first, run)]
        reason = difference(first.header, run.header)
        if spacings[0] != spacings[1] or (spacings[0] is None and first.interval != run.interval):
            told = [
                f"{dt:g} ps" if dt else f"{each.interval} steps of varying size"
                for each, dt in zip((first, run), spacings, strict=True)
            ]
            reason = f"the interval between frames differs ({' against '.join(told)})"
        for other in recorded[:index]:
            if other.header["id"] == run.header["id"]:
                first, reason = other, "one is a copy of the other"
        if reason:
            raise ValueError(f"{first.path} and {run.path} cannot be analysed as one: {reason}.")
