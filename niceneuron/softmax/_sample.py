"""Make checked arrays ready for the fit: drop empty rows, and find groups and units."""

from typing import Any

import numpy as np

from niceneuron._base import limits
from niceneuron._base.checks import Array
from niceneuron.softmax import _group_labels
from niceneuron.softmax._diagnostics.evidence import Data
from niceneuron.softmax._units import Measure, Units


def prepare(
    X: Array,
    counts: Array,
    weights: Array,
    groups: Any,
    measure: Measure | None,
    noisy: bool,
) -> tuple[Data, Units, Array | None]:
    """Return the rows, their units, and any groups' labels.

    Without a ``measure`` the columns keep their own units.
    """
    data, labels, width = Data.of(X, counts, weights), None, X.shape[1]
    # Without noise each count weighs the same, however they are cut into rows.
    totals = weights * (counts.any(0) if noisy else counts.sum(0))
    if groups is not None:
        places, labels = _group_labels.learn(groups, totals, noisy)
        limits.check_groups(len(X), width, len(counts), len(labels))
        data = data._replace(groups=places[totals > 0])
    if measure:
        return data, measure(X, totals), labels
    # Noise leaves the intercepts so loose that, at zero, their prior would push a
    # column's offset into its slopes.
    centre = np.average(X, 0, totals) if noisy else np.zeros(width)
    return data, Units(np.arange(width), centre, np.ones(width)), labels
