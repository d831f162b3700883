"""What the checks read, and what each of them returns."""

from typing import NamedTuple

import numpy as np

from niceneuron._base.checks import Array
from niceneuron.softmax._grouped import Grouped
from niceneuron.softmax._posterior import Posterior
from niceneuron.softmax._solver.mixing import Mixing

NO_GROUPS = np.zeros(0, np.int64)


class Finding(NamedTuple):
    """One check's result. The fit is in doubt if there is a ``problem``."""

    check: str
    value: float
    problem: str = ""
    remedy: str = ""


class Data(NamedTuple):
    """Rows that have counts and weight."""

    X: Array
    """(N, K)."""
    counts: Array
    """(C, N), as observed: not multiplied by the weights."""
    repeats: Array
    """(N,): the rows' weights."""
    groups: Array
    """(N,): each row's place among the groups, or -1. It is empty if there are none."""

    @classmethod
    def of(
        cls, X: Array, counts: Array, repeats: Array, groups: Array = NO_GROUPS
    ) -> "Data":
        """Leave out the rows that say nothing."""
        used = counts.sum(0) * repeats > 0
        if not used.any():
            raise ValueError("There is nothing to fit: every count or weight is zero.")
        if used.all():
            return cls(X, counts, repeats, groups)
        groups = groups[used] if len(groups) else groups
        return cls(X[used], counts.compress(used, 1), repeats[used], groups)

    def some_rows(self, cells: int) -> "Data":
        """Keep about ``cells`` counts, scaling the weights to stand for all."""
        classes, rows = self.counts.shape
        n = max(cells // classes, 64)
        if rows <= n:
            return self
        kept = scattered(n, rows)
        repeats = self.repeats[kept] * (rows / len(kept))
        groups = self.groups[kept] if len(self.groups) else self.groups
        return Data(self.X[kept], self.counts.take(kept, 1), repeats, groups)


class Record(NamedTuple):
    """What the checks need to know of a fit."""

    posterior: Posterior
    features: list[str]
    classes: Array
    raw_scales: tuple[float, float] | None
    """The prior sds of the coefficients and intercepts, if on the columns as given."""
    noise_sd: Array | None
    iterations: int
    converged: bool
    mixing: Mixing | None
    widening: float
    """That of a Gaussian which was kept whether or not it is sound, and else NaN."""
    clustered: bool
    """Whether a survey's clusters, which the model does not describe, are alike."""

    def group_scores(self, groups: Array) -> Array | float:
        """Return the (N, C) mean effects of these rows' groups."""
        if not isinstance(self.posterior, Grouped):
            return 0.0
        return self.posterior.effects.cpu().numpy()[groups] * (groups >= 0)[:, None]


def scattered(n: int, among: int) -> Array:
    """Pick up to n positions, evenly but in step with no pattern in the rows."""
    if among <= n:
        return np.arange(among)
    return np.unique((np.arange(n) * (5**0.5 - 1) / 2 % 1 * among).astype(int))
