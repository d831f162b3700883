"""Whether the features predict rows that the fit has not seen."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import KFold

from niceneuron.softmax import SoftmaxRegression

#: Below this, the standard error of the gain is itself too uncertain to judge by.
MIN_ROWS = 20
_DRAWS = 256


class Validation(NamedTuple):
    """A cross-validated comparison with the same model less its features."""

    scores: pd.DataFrame
    """The held-out ``log loss`` and ``accuracy`` of "No features" and "The formula"."""
    gain: float
    """The log loss that the features save, per choice."""
    error: float
    """The standard error of the gain."""
    folds: int
    outcome: str
    """"helps", "harms", "unclear", "few rows" or "untested"."""


def cross_validate(
    regression: SoftmaxRegression,
    design: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    folds: int,
    seed: int,
    tick: Callable[[], object],
) -> Validation:
    """Predict each fold from the others, with the design's columns and without them.

    The design and the classes are laid out once from all the rows, so a category or
    class that falls wholly into one fold keeps its prior there, and breaks nothing.
    """
    rows = len(counts)
    designs = {"No features": np.zeros((rows, 1))}
    if design.shape[1]:
        designs["The formula"] = design
    scores = pd.DataFrame(columns=["log loss", "accuracy"], dtype=float)
    if rows < 2:
        return Validation(scores, np.nan, np.nan, 0, "untested")

    split = KFold(min(folds, rows), shuffle=True, random_state=seed)
    model = clone(regression).set_params(n_draws=_DRAWS, progress=False)
    table = pd.DataFrame(counts, columns=regression.classes_)
    choices = counts * weights[:, None]
    if hasattr(regression, "noise_sd_"):
        # A row then tells about as much whatever its total, so each counts once.
        choices /= counts.sum(1, keepdims=True)
    sizes, losses = choices.sum(1), {}
    for name, X in designs.items():
        log_p = np.empty(counts.shape)
        for train, test in split.split(X):
            with warnings.catch_warnings():
                # The fit to all the rows has already said what a fold would say.
                warnings.simplefilter("ignore")
                model.fit(X[train], table.iloc[train], weights[train])
            distinct, back = np.unique(X[test], axis=0, return_inverse=True)
            log_p[test] = model.predict_log_proba(distinct)[back.ravel()]
            tick()
        losses[name] = -(choices * log_p).sum(1)
        right = choices[np.arange(rows), log_p.argmax(1)]
        scores.loc[name] = [losses[name].sum() / sizes.sum(), right.sum() / sizes.sum()]
    if len(losses) == 1:
        return Validation(scores, np.nan, np.nan, split.n_splits, "untested")

    # The gain is a ratio of two sums over rows. This is its linearised error.
    saved = losses["No features"] - losses["The formula"]
    gain = saved.sum() / sizes.sum()
    error = np.std(saved - gain * sizes, ddof=1) * np.sqrt(rows) / sizes.sum()
    if rows < MIN_ROWS:
        outcome = "few rows"
    elif abs(gain) <= 2 * error:
        outcome = "unclear"
    else:
        outcome = "helps" if gain > 0 else "harms"
    return Validation(scores, float(gain), float(error), split.n_splits, outcome)
