"""Whether consecutive windows resemble each other more than chance allows."""

import numpy as np
from numpy.typing import NDArray

# The series are bounded and of order one; a smaller variance is rounding.
_LEAST_VARIANCE = 1e-10


def persistence_scores(earlier: NDArray[np.floating], later: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return a standard score per column for the covariance of two (pairs, columns) arrays.

    The sum of products is divided by the root of their own sum of squares. Its tail is then no
    heavier than a normal one's whatever the noise: two outliers side by side score 1, not hundreds.
    """
    ones = np.ones(len(earlier), earlier.dtype)
    x, y = earlier - ones @ earlier / len(ones), later - ones @ later / len(ones)
    varies = np.minimum(np.einsum("ij,ij->j", x, x), np.einsum("ij,ij->j", y, y)) > _LEAST_VARIANCE * len(
        ones
    )
    x *= y
    spread = np.sqrt(np.einsum("ij,ij->j", x, x))
    return np.divide(ones @ x, spread, out=np.zeros(len(spread)), where=varies & (spread > 0))


def chance_correlation(n_pairs: int, n_columns: int) -> float:
    """Return a correlation that the best combination of `n_columns` noise columns rarely reaches.

    It is the edge of the semicircle law, ``sqrt(2 n_columns / n_pairs)``, plus three standard errors.
    """
    return float((np.sqrt(2 * n_columns) + 3) / np.sqrt(n_pairs))
