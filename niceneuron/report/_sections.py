"""The sections of a report, in order, and those of them that give estimates."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from niceneuron.report._blocks import (
    Block,
    Group,
    Intervals,
    Table,
    Text,
    quote,
    rounded,
)
from niceneuron.report._curves import probabilities
from niceneuron.report._findings import findings
from niceneuron.report._groups import groups
from niceneuron.report._record import checks, rows, settings

if TYPE_CHECKING:
    from niceneuron.report._report import Report

MAX_OPEN_CARDS = 8
MAX_CARDS = 60
MAX_CARD_ROWS = 40
MAX_OPEN_ROWS = 50
MAX_COEFFICIENTS = 200


def effects(report: "Report") -> list[Block]:
    """Draw every effect on one scale, in a card for each feature."""
    table = report.effects
    if table.empty:
        return [Text("There are no effects to show.")]
    ends = ["mean", "lower", "upper"]
    table = table.assign(**{end: table[end] * table["scale"] for end in ends})
    names = [name for name in report.ranked if name in set(table["feature"])]
    parts = {name: table[table["feature"] == name] for name in names[:MAX_CARDS]}
    reach = float(table[["lower", "upper"]].abs().to_numpy().max()) or 1.0
    cards = [_card(name, part, reach) for name, part in parts.items()]

    if report.verdict.standing == "none":
        marks = "All are grey, because none can be reported: see the findings."
    else:
        kind = "finding" if report.verdict.standing == "firm" else "tentative finding"
        marks = (
            f"A solid dot is a {kind}. The rest could be chance, given that "
            f"{len(table):,} effects were looked at, even where an interval just "
            "misses zero."
        )
    blocks: list[Block] = [
        Text(
            f"The change in each class's {report.quantity}, in percentage points, "
            f"averaged over the rows, with its {report.percent} interval. All bars are "
            "on one scale, and the upright line is zero. For a number, the change is "
            "the average slope times the step that is named.",
            style="guide",
        ),
        Text(marks),
        Group("stack", "", cards[:MAX_OPEN_CARDS]),
    ]
    if more := cards[MAX_OPEN_CARDS:]:
        blocks.append(Group("fold", f"{len(more)} more", [Group("stack", "", more)]))
    shown = sum(min(len(part), MAX_CARD_ROWS) for part in parts.values())
    if shown < len(table):
        blocks.append(_cut(report, shown, len(table), "effects", "save_effects"))
    return blocks


def coefficients(report: "Report") -> list[Block]:
    """List the coefficients and odds ratios, and name what they are measured from."""
    model = report.model
    if report.centred:
        table = model.summary(report.level)
        against = "the classes' geometric mean, so that none is a reference"
    else:
        table, against = report.coefficients, f"the class {quote(report.reference)}"
    text = f"Log odds are against {against}."
    for name, category in model.baselines_.items():
        text += f" The baseline of {quote(name)} is {quote(category)}."
    if model.group_ is not None:
        text += " They are for a given group, while the effects average over groups."
    blocks: list[Block] = [
        Text(text),
        Text(
            "A coefficient is what one more unit of its term adds to those log odds, "
            "and its odds ratio is what the odds are multiplied by. A category's term "
            "compares it with the baseline. The intercept is the log odds when every "
            "term is zero. Each interval stands alone, with no allowance for how many "
            "there are: take what can be claimed from the findings.",
            style="guide",
        ),
    ]
    total = len(table)
    if total > MAX_COEFFICIENTS:
        clarity = (table["mean"].abs() / table["sd"]).mask(
            table["term"] == "Intercept", 0
        )
        table = table.loc[clarity.nlargest(MAX_COEFFICIENTS).index.sort_values()]
    # The odds ratio for one pound of income would be 1.00002.
    steps = table["term"].map(report.steps).fillna(1.0).to_numpy(float)
    estimates = table[["mean", "lower", "upper"]].to_numpy() * steps[:, None]
    columns = (f"Coefficient ({report.percent})", f"Odds ratio ({report.percent})")
    cells = pd.DataFrame(
        {
            "Class": table["class"].astype(str).to_numpy(),
            "Term": [
                f"{term}, per {step:,.0f}" if step > 1 else term
                for term, step in zip(table["term"], steps, strict=True)
            ],
            columns[0]: [_span(row, least=2) for row in estimates],
            columns[1]: [_ratio(row) for row in estimates],
        }
    )
    cells.loc[cells["Term"] == "Intercept", columns[1]] = ""
    listing = Table(cells, columns, grouped=True)
    if len(cells) > MAX_OPEN_ROWS:
        blocks.append(Group("fold", f"{len(cells)} coefficients", [listing]))
    else:
        blocks.append(listing)
    if total > len(table):
        blocks.append(_cut(report, len(table), total, "coefficients", "save"))
    return blocks


def _card(name: Hashable, rows: pd.DataFrame, reach: float) -> Block:
    rows = rows.loc[rows["z"].nlargest(MAX_CARD_ROWS).index.sort_values()]
    if rows["class"].nunique() > 8:  # Many classes are easier to read in order of size.
        comparison = rows.groupby(["within", "change"], sort=False).ngroup()
        rows = rows.iloc[np.lexsort([-rows["mean"], comparison])]
    where = rows["within"].map(lambda group: group and f", where {group}")
    rows = rows.assign(
        heading=rows["change"] + where,
        text=[
            _span(row, sign="+") for row in rows[["mean", "lower", "upper"]].to_numpy()
        ],
    )
    return Group("card", str(name), [Intervals(rows, reach)])


def _span(estimate: np.ndarray, least: int = 1, sign: str = "") -> str:
    mean, lower, upper = estimate
    (middle,) = rounded(mean, width=upper - lower, least=least, sign=sign)
    low, high = rounded(lower, upper, width=upper - lower, least=least)
    return f"{middle} ({low} to {high})"


def _ratio(logs: np.ndarray) -> str:
    if np.abs(logs).max() > 700:
        return "too extreme to write"
    ratios = np.exp(logs)
    if np.abs(logs).max() < 1:
        return _span(ratios, least=2)
    middle, low, high = (f"{r:,.0f}" if 100 <= r < 1e6 else f"{r:#.3g}" for r in ratios)
    return f"{middle} ({low} to {high})"


def _cut(report: "Report", shown: int, total: int, what: str, option: str) -> Block:
    text = f"Listed: the {shown:,} of {total:,} {what} that lie furthest from zero."
    if report.source.command:
        text += report.source.respell(f" Pass {option}='{what}.csv' to have them all.")
    return Text(text, style="aside")


#: Each section's title, and what builds it. One with no blocks is left out.
SECTIONS: dict[str, tuple[str, Callable[["Report"], list[Block]]]] = {
    "findings": ("Findings", findings),
    "effects": ("Effects", effects),
    "probabilities": ("Probabilities", probabilities),
    "coefficients": ("Coefficients and odds ratios", coefficients),
    "groups": ("Groups", groups),
    "checks": ("Whether to believe it", checks),
    "rows": ("The data", rows),
    "settings": ("How it was made", settings),
}
