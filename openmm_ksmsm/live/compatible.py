"""Whether two runs record the same thing."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

import numpy as np


def difference(first: Mapping[str, Any], second: Mapping[str, Any]) -> str:
    """Name what differs between the features of two run headers; an empty text if nothing does."""
    names = first["feature_names"], second["feature_names"]
    if names[0] != names[1]:
        one, other = next(pair for pair in zip_longest(*names, fillvalue="nothing") if pair[0] != pair[1])
        counts = f"{len(names[0])} against {len(names[1])}"
        return f"the features differ ({counts}, first at {one!r} against {other!r})"
    if first["periodic"] != second["periodic"]:
        return "the features differ in which are periodic"
    references = [np.array((h["reference"] or {"positions": []})["positions"]) for h in (first, second)]
    if references[0].shape != references[1].shape or not np.allclose(*references, atol=1e-4, rtol=0):
        return "the reference structures differ (without reference=, a run's first frame is its reference)"
    return ""
