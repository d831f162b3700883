"""The units of a formula's prior, which is on what a term adds to those it contains.

A design's columns depend on arbitrary choices. ``year:group`` changes when the years
are counted from 2000, and a factor's dummies when another level is its baseline. So
each factor is put in units of its own, a term takes the product of its factors' units,
and whatever the terms that it contains can explain is taken out of it.
"""

from functools import cache, reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from niceneuron._base.checks import Array
from niceneuron.softmax._formula.parser import whole_column
from niceneuron.softmax._formula.terms import Terms
from niceneuron.softmax._units import Units, robust_units

# Two levels of a factor differ as the two values of a dummy do.
LEVEL = 1 / (2**0.5 * robust_units(np.eye(2)[:, :1], np.ones(2)).size[0])
# A row this many units out in some column has no say in what a term adds.
OUTLYING = 5.0


def term_units(
    terms: Terms, frame: pd.DataFrame, design: Array, weights: Array
) -> Units:
    """Measure the (N, K) design of these rows. Each term has one learnt scale."""
    _, centre, size, _ = robust_units(design, weights)
    structure = [term for term in terms.spec.structure[1:] if term.columns]
    ties = np.repeat(np.arange(len(structure)), [len(t.columns) for t in structure])
    uses = [terms.parsed.features(term.term).keys() for term in structure]
    plain = [
        whole_column(code)[0] == code and code not in terms.categorical
        for code in (str(term.term) for term in structure)
    ]
    built = [i for i in range(len(structure)) if not plain[i]]
    if not built:
        return Units(ties, centre, size)

    # Plain columns come first, and then each term after any that it contains.
    touched = {alias for i in built for alias in uses[i]}
    done = [i for i in range(len(structure)) if plain[i] and uses[i] <= touched]
    mixed = np.flatnonzero(np.isin(ties, done + built))
    X, matrix, factors = (
        design[:, mixed],
        np.eye(len(mixed)),
        _Factors(terms, frame, weights),
    )
    for i in sorted(built, key=lambda i: len(uses[i])):
        own = ties[mixed] == i
        inner = np.isin(ties[mixed], [j for j in done if uses[j] <= uses[i]])
        unit = block_diag(*map(factors.product, structure[i].scoped_terms))
        if len(unit) != own.sum():  # A coding that formulaic does not describe.
            unit = np.diag(1 / size[mixed[own]])
        matrix[np.ix_(own, own)] = unit
        shares = factors.shares(*uses[i])
        lower = X[:, inner] @ matrix[np.ix_(inner, inner)]
        matrix[:, own] -= matrix[:, inner] @ _regress(X[:, own] @ unit, lower, shares)
        centre[mixed[own]], size[mixed[own]] = shares @ X @ matrix[:, own], 1.0
        done.append(i)
    return Units(ties, centre, size, (mixed, matrix))


class _Factors:
    """The units of a formula's factors, as matrices that multiply their columns."""

    def __init__(self, terms: Terms, frame: pd.DataFrame, weights: Array) -> None:
        self.terms, self.data, self.weights = terms, terms.prepare(frame), weights
        self.coded = {str(f): state for f, state in terms.spec.factor_contrasts.items()}
        self.values = cache(lambda code: terms.factor(code, self.data).astype(float))
        self.numeric, self.inlying = cache(self._numeric), cache(self._inlying)

    def product(self, term: Any) -> Array:
        """Return the unit of one of formulaic's scoped terms."""
        units = [
            self._levels(code, each.reduced)
            if code in self.coded
            else self.numeric(code)
            for each in term.factors
            for code in [str(each.factor)]
        ]
        return (
            reduce(np.kron, reversed(units)) / term.scale
        )  # The first varies fastest.

    def shares(self, *aliases: str) -> Array:
        """Return weights that sum to 1, over the rows that are not far out in these."""
        kept = reduce(np.multiply, map(self.inlying, aliases), self.weights)
        return kept / kept.sum() if kept.any() else self.weights / self.weights.sum()

    def _inlying(self, alias: str) -> Array | bool:
        if self.data[alias].dtype.kind != "f":
            return True
        x = self.data[alias].to_numpy()
        _, centre, size, _ = robust_units(x[:, None], self.weights)
        return np.abs(x - centre) < OUTLYING * size

    def _levels(self, code: str, reduced: bool) -> Array:
        """Give every level an independent effect, whichever contrasts code them."""
        coding = np.asarray(self.coded[code].get_coding_matrix(reduced), float)
        coding = coding - reduced * coding.mean(0)
        return LEVEL * np.linalg.inv(np.linalg.cholesky(coding.T @ coding)).T

    def _numeric(self, code: str) -> Array:
        """Measure what a number, power or spline adds to simpler forms of itself."""
        uses = self.terms.parsed.features
        codes = sorted(self.terms.factors(), key=lambda c: not whole_column(c)[0])
        simpler = [
            self.values(other)
            for other in codes[: codes.index(code)]
            if other not in self.coded and uses(other).keys() <= uses(code).keys()
        ]
        values, shares = self.values(code), self.shares(*uses(code))
        added, rounding = values, 1e-12 * np.abs(values).max(0) + 1e-100
        if simpler and len(np.unique(values)) > 2:
            added = values - (lower := np.hstack(simpler)) @ _regress(
                values, lower, shares
            )
        if values.shape[1] == 1:
            size = robust_units(added, self.weights).size
            duplicate = np.ptp(added) < rounding
            return np.diag(
                1 / (robust_units(values, self.weights).size if duplicate else size)
            )
        # Whitening gives every basis of the same curves the same prior.
        spread = np.sqrt(shares @ (values - shares @ values) ** 2) + rounding
        added = (added - shares @ added) * np.sqrt(shares)[:, None] / spread
        _, sds, axes = np.linalg.svd(np.linalg.qr(added, mode="r"))
        sds = np.pad(sds, (0, len(axes) - len(sds)))
        return axes.T / spread[:, None] / np.where(sds > 1e-9, sds, 1.0)


def _regress(Y: Array, X: Array, shares: Array) -> Array:
    """Return the slopes of weighted least squares with an intercept."""
    root = np.sqrt(shares)[:, None]
    size = np.abs(X).max(0, initial=0.0) + 1e-100
    X, Y = ((each - shares @ each) * root for each in (X / size, Y))
    return np.linalg.lstsq(X, Y, rcond=1e-11)[0] / size[:, None]
