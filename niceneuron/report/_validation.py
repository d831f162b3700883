"""Whether the features predict rows that the fit has not seen."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit
from sklearn.model_selection import KFold

from niceneuron.softmax import FormulaRegression

#: Below this, the standard error of the gain is itself too uncertain to judge by.
MIN_ROWS = 20
#: Groups' gains are sums over rows, and near enough normal for fewer to do.
MIN_GROUPS = 5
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
    """"helps", "harms", "unclear", "few rows" (or groups) or "untested"."""


def cross_validate(
    model: FormulaRegression,
    frame: pd.DataFrame,
    design: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    units: np.ndarray,
    folds: int,
    seed: int,
    tick: Callable[[], object],
) -> Validation:
    """Predict each fold from the others, with the design's columns and without them.

    ``units`` numbers each row's group or cluster, or else the rows. A unit is held out
    whole, and a group is predicted as a new one, also by the model with no features.

    The design and the classes are laid out once from all the rows, so a category or
    class that falls wholly into one fold keeps its prior there, and breaks nothing.
    A fold learns its own prior, keeps the fit's choice about noise, and never samples.
    """
    rows, n_units = len(counts), int(units.max()) + 1
    designs = {"No features": np.zeros((rows, 0))}
    if design.shape[1]:
        designs["The formula"] = design
    scores = pd.DataFrame(columns=["log loss", "accuracy"], dtype=float)
    if rows < 2:
        return Validation(scores, np.nan, np.nan, 0, "untested")

    split = KFold(min(folds, n_units), shuffle=True, random_state=seed)
    table = pd.DataFrame(counts, columns=model.classes_)
    noisy = hasattr(model, "noise_sd_")
    refit = partial(model._refit, inference="vmp", n_draws=_DRAWS, progress=False)
    choices = counts * weights[:, None]
    if noisy:
        # A row then tells about as much whatever its total, so each counts once.
        choices /= counts.sum(1, keepdims=True)
    sizes, losses = choices.sum(1), {}
    for name, X in designs.items():
        log_p = np.empty(counts.shape)
        for kept, _ in split.split(np.arange(n_units)):
            train = np.isin(units, kept)
            seen = frame[train], X[train], table[train], weights[train]
            # A fold may be left with no row of more than one count, to show the noise.
            noise = noisy and bool(counts[train].sum(1).max() >= 1.01)
            # Nor need it have two groups, and one of several rows, to show their sd.
            shared = len(kept) > 1 and np.bincount(units, sizes)[kept].max() >= 1.01
            groups = units[train] if model.group_ is not None and shared else None
            with warnings.catch_warnings():
                # The fit to all the rows has already said what a fold would say.
                warnings.simplefilter("ignore")
                fold = refit(*seen, groups, overdispersion=noise)
            distinct, back = np.unique(X[~train], axis=0, return_inverse=True)
            log_p[~train] = fold.predict_log_proba(distinct)[back.ravel()]
            tick()
        losses[name] = -(choices * log_p).sum(1)
        right = choices[np.arange(rows), log_p.argmax(1)]
        scores.loc[name] = [losses[name].sum() / sizes.sum(), right.sum() / sizes.sum()]
    if len(losses) == 1:
        return Validation(scores, np.nan, np.nan, split.n_splits, "untested")

    # The gain is a ratio of two sums over units. This is its linearised error.
    saved = losses["No features"] - losses["The formula"]
    gain = saved.sum() / sizes.sum()
    residuals = np.bincount(units, saved - gain * sizes)
    error = np.std(residuals, ddof=1) * np.sqrt(n_units) / sizes.sum()
    if n_units < MIN_ROWS:
        # Student's t asks as much of a few groups as two standard errors do of many.
        enough = rows >= MIN_ROWS and n_units >= MIN_GROUPS
        clear = enough and gain > stdtrit(n_units - 1, ndtr(2)) * error
        outcome = "helps" if clear else "few rows"
    elif abs(gain) <= 2 * error:
        outcome = "unclear"
    else:
        outcome = "helps" if gain > 0 else "harms"
    return Validation(scores, float(gain), float(error), split.n_splits, outcome)
