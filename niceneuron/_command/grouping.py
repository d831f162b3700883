"""Notice that the rows come in groups which the model was not told of."""

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from niceneuron.softmax import FormulaRegression


def hints(
    model: "FormulaRegression", data: pd.DataFrame, spell: Callable[..., str]
) -> list[str]:
    """Name an unused column whose values repeat, and within which a feature is fixed.

    Of several it takes the one with fewest values: the outermost, if they are nested.
    """
    if model.group_ is not None or model.clusters is not None:
        return []
    rows, found = data[model.used_], []
    design = [n for n in (model.survey_weights, model.strata) if n is not None]
    features = {name: pd.factorize(rows[name])[0] for name in model.features_}
    for name in rows.columns.difference([*features, *model.response_, *design], False):
        column = rows[name].dropna()
        measured = column.dtype.kind == "f" and (column % 1 != 0).any()
        if measured or len(column) < len(rows) / 2:
            continue
        _, first, groups, sizes = np.unique(pd.factorize(column)[0], True, True, True)
        # Groups are several, mostly of more than one row, and none is half the table.
        if not 4 <= len(sizes) <= len(column) / 1.5 or sizes.max() > len(rows) / 2:
            continue
        known = rows[name].notna().to_numpy()
        for feature, codes in features.items():
            values = codes[known]
            if (values != values[first][groups]).any():
                continue
            # By chance alone, about this many rows would differ from their group's
            # first. And categories that only rename the groups already allow for them.
            shares = np.bincount(values) / len(values)
            chance = (len(values) - len(sizes)) * (1 - shares @ shares)
            if chance >= 5 and len(model.categories_.get(feature, ())) < len(sizes):
                found.append((len(sizes), name, feature))
                break
    if not found:
        return []
    count, name, feature = min(found, key=lambda each: each[0])
    term = name if name.isidentifier() else f"`{name}`"
    cure = f"use the formula {shlex.quote(f'{model.formula} + (1 | {term})')}"
    if design:  # It cannot be combined with random intercepts.
        cure = f"pass {spell('clusters', name)}"
    return [
        f"Column {name!r} looks like a group: it has {count:,} values, and {feature!r} "
        "never varies within one. If rows that share a value are alike, the findings "
        f"are too sure, so {cure}"
    ]
