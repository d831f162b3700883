"""The groups' own effects, in order and with their intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotnine as p9

from niceneuron.plot import PALETTE, theme_book
from niceneuron.plot._tidy import in_order, plain, plain_labels
from niceneuron.report._blocks import Block, Figure, Text, quote

if TYPE_CHECKING:
    from niceneuron.report._report import Report

#: More groups than this are often people, and their labels are kept off the page.
MAX_GROUPS = 60
MAX_CLASSES = 4


def groups(report: "Report") -> list[Block]:
    """Draw the groups' effects on the classes in which they differ most."""
    model, total = report.model, report.n_units
    if model.group_ is None:
        return []
    table, reference = model.group_effects(report.level), model.reference_
    if reference is None and len(report.order) == 2:  # Each is minus the other.
        reference = report.reference
        table = table[table["class"] != reference]
        table = table.assign(**2 * table[["mean", "lower", "upper"]])
    against = "the classes' geometric mean" if reference is None else quote(reference)
    spreads = table.groupby("class", observed=True)["mean"].std()
    shown = MAX_CLASSES - (len(spreads) > MAX_CLASSES)
    classes = spreads.nlargest(shown).index
    parts = [table[table["class"] == label] for label in classes]

    if named := total <= MAX_GROUPS:
        places = [np.argsort(parts[0]["mean"].to_numpy())] * len(parts)
        caption = f"Sorted by the effect on {quote(classes[0])}."
    else:
        ranks = np.linspace(0, total - 1, MAX_GROUPS).round().astype(int)
        places = [np.argsort(part["mean"].to_numpy())[ranks] for part in parts]
        caption = (
            f"Drawn, without their names: {MAX_GROUPS} of the {total:,} groups, evenly "
            "spaced from the lowest to the highest in each panel."
        )
    if len(classes) < len(spreads):
        caption += (
            f" Of {len(spreads):,} classes, the groups differ most in these {shown}."
        )
    rows = pd.concat(
        part.iloc[at].assign(place=range(len(at)))
        for part, at in zip(parts, places, strict=True)
    )
    rows["panel"] = in_order(rows["class"].astype(str))
    # One gap turns a column of codes into floats.
    names = [str(g).removesuffix(".0") for g in parts[0]["group"].iloc[places[0]]]
    names = plain_labels([f"{n[:11]}…{n[-10:]}" if n[22:] else n for n in names])
    titles: Any = p9.labeller(default=lambda title: plain(title, 48 // len(parts)))
    tick = float(f"{0.6 * rows[['lower', 'upper']].abs().max(axis=None):.1g}")
    plot = (
        p9.ggplot(rows, p9.aes("mean", "place"))
        + p9.geom_vline(xintercept=0, colour="#777777")
        + p9.geom_segment(
            p9.aes(x="lower", xend="upper", yend="place"), colour=PALETTE[0], alpha=0.6
        )
        + p9.geom_point(colour=PALETTE[0], size=1.2 if named else 0.6)
        + p9.facet_wrap("panel", nrow=1, labeller=titles)
        + p9.scale_x_continuous(breaks=[-tick, 0, tick])
        + p9.scale_y_continuous(
            breaks=list(range(total * named)), labels=names * named, expand=(0, 0.8)
        )
        + p9.labs(x="Effect on the log odds", y="")
        + theme_book()
        + p9.theme(
            figure_size=(6.4, 1.4 + 0.13 * total if named else 3.4),
            axis_text=p9.element_text(size=8),
        )
    )
    text = (
        f"Each dot is one {quote(model.group_)}. To the right of zero, a class is "
        "likelier there than in the average group with the same features. The scale is "
        f"log odds against {against}, and the bar is a {report.percent} interval. A "
        "group with few rows is pulled towards zero."
    )
    return [Text(text), Figure(plot, "The groups' effects, with intervals.", caption)]
