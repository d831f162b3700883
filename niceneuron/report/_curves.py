"""Average probabilities along one feature, over the shares that were observed."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import plotnine as p9

from niceneuron.plot import plot_probabilities
from niceneuron.report._blocks import Block, Figure, Group, Text, listed, quote
from niceneuron.report._effects import MAX_GROUPS, has_groups, partners
from niceneuron.report._rows import MAX_VALUES

if TYPE_CHECKING:
    from niceneuron.report._report import Report

MAX_FIGURES = 6
MAX_CLASSES = 6
_POINTS = 13
_BINS = 10


def probabilities(report: "Report") -> list[Block]:
    """Draw the features that matter most, or the overall shares if there are none."""
    if not report.ranked:
        anyone = pd.DataFrame({"row": ["Any row"]})
        bands = report.model.probability_bands(anyone, "row", report.level)
        plot = plot_probabilities(bands, "No features")
        caption = "A dot is averaged over groups. Its interval is for one new group."
        caption *= report.model.group_ is not None
        return [Figure(plot, "Each class's probability, with its interval.", caption)]
    blocks: list[Block] = [
        Text(
            f"A line or dot is the model's {report.quantity} with the feature set to "
            f"that value, averaged over the rows, with its {report.percent} interval. "
            "A ring is the share observed in the rows near that value. Rings are not "
            "adjusted for other features, so they can lie off a line that is right.",
            style="guide",
        )
    ]
    cards = [_card(report, name) for name in report.ranked[:MAX_FIGURES]]
    blocks.append(Group("grid", "", cards))
    if len(report.ranked) > MAX_FIGURES:
        left = f"{MAX_FIGURES} of the {len(report.ranked)} features"
        blocks.append(
            Text(f"Drawn: the {left} with the clearest effects.", style="aside")
        )
    return blocks


def bends(report: "Report", terms: list[str]) -> dict[Hashable, str]:
    """Describe each number that the formula lets bend, if its curve clearly turns."""
    found, everyone = {}, np.ones(len(report.rows), bool)
    for name in dict.fromkeys(report.effects["feature"]):
        column, own = report.rows[name], {t for t in terms if str(name) in t}
        straight = own <= {str(name), f"scale({name})", f"center({name})"}
        if not (straight or has_groups(report.model, column)):
            found[name] = _turns(_averages(report, everyone, name, _grid(column)))
    return {name: text for name, text in found.items() if text}


def _card(report: "Report", name: Hashable) -> Block:
    column = report.rows[name]
    labels = has_groups(report.model, column)
    values = _commonest(column, MAX_VALUES) if labels else _grid(column)
    groups, partner, caption = _groups(report, name)
    if labels and column.nunique() > MAX_VALUES:
        caption.append(
            f"Drawn: the {MAX_VALUES} commonest of {column.nunique()} values."
        )
    classes = _classes(report, name)
    if len(classes) < (total := len(report.order)):
        caption.append(
            f"Drawn: the {len(classes)} of {total:,} classes that move most."
        )

    fitted, seen = [], []
    for group, chosen in groups.items():
        at = values if labels else _grid(column[chosen])
        try:
            fitted.append(_averages(report, chosen, name, at).assign(group=group))
        except ValueError as error:
            why = Text(f"There is no figure for this feature. {error}", style="aside")
            return Group("card", str(name), [why])
        bins = 0 if labels else _BINS // min(len(groups), 2)
        seen.append(_shares(report, chosen, name, bins, classes).assign(group=group))
    bands, observed = pd.concat(fitted, ignore_index=True), pd.concat(seen)
    bands = bands[bands["class"].isin(classes)]
    if labels:
        bands["value"] = bands["value"].astype(str)
    elif len(groups) == 1 and report.verdict.standing != "none":
        caption.append(_turns(bands))

    plot = plot_probabilities(
        bands, str(name), observed=observed, panels=len(classes) > 4
    )
    plot += p9.labs(y=report.quantity.capitalize())
    alt = f"The {report.quantity} of {listed(map(quote, classes))} along {name}."
    title = str(name) if partner is None else f"{name}, by {partner}"
    return Group("card", title, [Figure(plot, alt, " ".join(caption).strip())])


def _groups(
    report: "Report", name: Hashable
) -> tuple[dict[str, np.ndarray], Hashable, list[str]]:
    """Split the rows by a column that this one interacts with; say what is left."""
    others = partners(report.model, name)
    if has_groups(report.model, report.rows[name]):  # A number's figure shows the rest.
        others = [o for o in others if has_groups(report.model, report.rows[o])]
    if not others:
        return {"": np.ones(len(report.rows), bool)}, None, []
    others.sort(key=lambda other: not has_groups(report.model, report.rows[other]))
    column, caption = report.rows[others[0]], []
    if len(others) > 1:
        caption.append(f"It also interacts with {listed(map(quote, others[1:]))}.")
    if has_groups(report.model, column):
        if (total := column.nunique()) > MAX_GROUPS:
            caption.append(f"Drawn: the {MAX_GROUPS} commonest of {total} groups.")
        values = _commonest(column, MAX_GROUPS)
        return (
            {str(v): (column == v).to_numpy(bool) for v in values},
            others[0],
            caption,
        )
    groups = {}
    for _, part in column.groupby(_bins(column, 3)):
        low, high = part.min(), part.max()
        ends = (f"{x:.0f}" if abs(x) >= 100 else f"{x:.3g}" for x in (low, high))
        label = " to ".join(dict.fromkeys(ends))
        if label in groups:
            label = f"{low} to {high}"
        groups[label] = column.between(low, high).to_numpy(bool)
    return groups, others[0], caption


def _classes(report: "Report", name: Hashable) -> list[Hashable]:
    """Return, in their order, all of a few classes or those of many that move most."""
    if len(report.order) <= 8:
        return report.order
    effects = report.effects[report.effects["feature"] == name]
    effects = effects.assign(size=(effects["mean"] * effects["scale"]).abs())
    moved = effects.sort_values(["reported", "size"], ascending=False)["class"]
    chosen = (
        set(moved.drop_duplicates().head(MAX_CLASSES)) or report.order[:MAX_CLASSES]
    )
    return [label for label in report.order if label in chosen]


def _averages(
    report: "Report", chosen: np.ndarray, name: Hashable, values: pd.Index
) -> pd.DataFrame:
    at = pd.DataFrame({name: values})
    found = report.model.averages(
        report.rows[chosen], at, report.level, report.repeats[chosen]
    )
    found = found.rename(columns={"mean": "probability"})
    return found.assign(value=values.repeat(len(report.order)))


def _shares(
    report: "Report",
    chosen: np.ndarray,
    name: Hashable,
    bins: int,
    classes: list[Hashable],
) -> pd.DataFrame:
    """Return the classes' shares in bins of equal size, or with none at each label."""
    column, choices = report.rows[name][chosen], report.counts[chosen]
    if hasattr(report.model, "noise_sd_"):  # Then each row counts once, however large.
        choices = choices.div(choices.sum(axis=1), axis=0)
    choices = choices.mul(report.weights[chosen], axis=0)
    if not bins:
        place = column.astype(str)
    else:
        # A ring needs some 50 labels to mean much, but only one row of counts.
        room = len(column) if report.has_counts else max(len(column) // 50, 4)
        place = column.groupby(_bins(column, min(room, bins))).transform("mean")
    totals = choices.groupby(place.to_numpy()).sum()
    shares = totals.div(totals.sum(axis=1), axis=0).loc[:, totals.columns.isin(classes)]
    return shares.stack().rename_axis(["value", "class"]).reset_index(name="share")


def _turns(bands: pd.DataFrame) -> str:
    """Point out curves that clearly turn, since one slope cannot describe them."""
    ways: dict[str, list[str]] = {
        "rises and then falls": [],
        "falls and then rises": [],
    }
    for label, curve in bands.groupby("class", observed=True):
        ends = curve.iloc[[0, -1]]
        if curve["lower"].max() > ends["upper"].max():
            ways["rises and then falls"].append(quote(label))
        elif curve["upper"].min() < ends["lower"].min():
            ways["falls and then rises"].append(quote(label))
    text = [f"{way} for {listed(labels, 5)}" for way, labels in ways.items() if labels]
    if not text:
        return ""
    return f"The curve {', and '.join(text)}. An average slope hides that."


def _commonest(column: pd.Series, limit: int) -> pd.Index:
    counts = column.value_counts()
    return counts[counts > 0].head(limit).index.sort_values()


def _grid(column: pd.Series) -> pd.Index:
    """Span the column with values that occur, since every term is defined there."""
    values = np.sort(column.to_numpy(float))
    outliers = len(values) // 200  # At each end; they would squeeze the rest.
    if values[outliers] < values[-1 - outliers]:
        values = values[outliers : len(values) - outliers]
    even = np.searchsorted(values, np.linspace(values[0], values[-1], _POINTS))
    ranked = np.linspace(0, len(values) - 1, 5).astype(int)
    return pd.Index(np.unique(values[np.r_[even, ranked]]))


def _bins(column: pd.Series, count: int) -> np.ndarray:
    """Number the rows by bins of about equal size, which never split a value."""
    if column.nunique() <= count:
        return column.to_numpy(float)
    return ((column.rank() - 0.5) * count // len(column)).to_numpy()
