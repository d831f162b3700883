"""Each column's centre and unit, for a prior that does not depend on either.

The mean and the sd would not do. One outlier inflates the sd, which erases the
column's effect, and a rare dummy's sd is tiny, which frees its weight.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from niceneuron._base.checks import Array

# The quantile of the deviations that sets the unit. The median would be too small for
# a skewed column, whose tail would then have huge scores.
QUANTILE = 0.9
# Numbers sorted at once.
CHUNK_CELLS = 2**20


class Units(NamedTuple):
    """The prior is on the columns (X - centre) / size, after any ``mixing``."""

    ties: Array
    """(K,) numbers from 0. Columns with the same number share one learnt scale."""
    centre: Array
    size: Array
    mixing: tuple[Array, Array] | None = None
    """Some columns' positions, and a square matrix that multiplies them."""


#: From (N, K) rows and their (N,) weights to the units.
Measure = Callable[[Array, Array], Units]


def robust_units(X: Array, weights: Array) -> Units:
    """Measure each column by its median, and by its non-zero deviations from that.

    A normal column's size is its sd, and a dummy's is 0.61, however rare it is.
    """
    centre, size = np.zeros((2, X.shape[1]))
    step = max(1, CHUNK_CELLS // len(X))
    for start in range(0, X.shape[1], step):
        some = slice(start, start + step)
        columns = np.ascontiguousarray(X[:, some].T)
        low, high = _quantiles(columns, weights[None], 0.5)
        # From the further of two medians, so that a balanced dummy is like any other.
        deviations = np.maximum(columns - low[:, None], high[:, None] - columns)
        varies = (deviations > 1e-14 * np.abs(low)[:, None]) * weights
        reach, _ = _quantiles(deviations, varies, QUANTILE)
        centre[some] = (low + high) / 2
        size[some] = np.where(varies.any(1), reach / ndtri((1 + QUANTILE) / 2), 1.0)
    return Units(np.arange(X.shape[1]), centre, size)


def _quantiles(values: Array, weights: Array, share: float) -> Array:
    """Return the (2, K) least and greatest weighted quantiles of (K, N) values."""
    order, rows = values.argsort(1), np.arange(len(values))
    below = np.take_along_axis(weights, order, 1).cumsum(1)
    marks = below[:, -1:] * (share + np.array([-1e-10, 1e-10]))[:, None, None]
    return values[rows, order[rows, (below < marks).sum(2)]]
