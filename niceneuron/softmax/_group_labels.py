"""Read the labels that say which rows belong together."""

from typing import Any

import numpy as np
import pandas as pd

from niceneuron._base.checks import Array, some


def _read(groups: Any, n_rows: int) -> pd.Index:
    if isinstance(groups, pd.DataFrame) and groups.shape[1] == 1:
        groups = groups.iloc[:, 0]
    labels = np.asarray(groups, dtype=object)
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.ndim > 1:
        raise ValueError(
            "groups has several columns, but there can be only one grouping. If one "
            "lies within another, give the outer one."
        )
    if labels.shape != (n_rows,):
        raise ValueError(
            f"groups must have one label for each of the {n_rows} rows, not "
            f"{labels.size if labels.ndim else some([groups])}."
        )
    return pd.Index(labels, dtype=object)


def learn(groups: Any, totals: Array, noisy: bool) -> tuple[Array, Array]:
    """Return each row's place among the labels, and those, sorted.

    ``totals`` is how many labels, or with noise rows, each row stands for. Those that
    stand for none get the place -1.
    """
    labels = _read(groups, len(totals))
    name = getattr(groups, "name", None)
    name = "groups" if name is None else f"The grouping column {name!r}"
    if len(gaps := np.flatnonzero(labels.isna() & (totals > 0))):
        raise ValueError(
            f"{name} lacks a label, first at row {gaps[0]} (from 0). Drop the "
            f"{len(gaps)} such row(s), or give each a group of its own."
        )
    places, found = labels.where(totals > 0).factorize(sort=True)
    if len(found) < 2:
        raise ValueError(
            f"{name} has a single group, {some(found)}, whose effect cannot be told "
            "from the intercept. Leave the groups out."
        )
    if len(found) == np.count_nonzero(totals) and totals.max() <= 1:
        rival = "the noise that each row already has" if noisy else "one label's chance"
        raise ValueError(
            f"{name} has a different group for every row, whose effect cannot be told "
            f"from {rival}. Leave the groups out, or give those that rows share."
        )
    return places, found.infer_objects().to_numpy()


def find(groups: Any, n_rows: int, known: Array | None) -> Array:
    """Return each row's place among the ``known`` labels; -1 for a new or no group."""
    if known is None:
        raise ValueError("The model was fitted without groups, so leave them out here.")
    labels, index = _read(groups, n_rows), pd.Index(known, dtype=object)
    places = index.get_indexer(labels)
    new = labels[places < 0].dropna().unique()
    if len(alike := new[new.astype(str).isin(index.astype(str))]):
        raise ValueError(
            f"The group {some(alike[:1])} is text here and a number in training, or "
            "the reverse. Give the labels the same type."
        )
    return places
