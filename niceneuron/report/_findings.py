"""The verdict on a fit, and the sentences that it allows."""

from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from niceneuron.report._blocks import (
    Block,
    Bullets,
    Text,
    counted,
    listed,
    quote,
    rounded,
)
from niceneuron.report._validation import MIN_GROUPS, Validation

if TYPE_CHECKING:
    from niceneuron.report._report import Report

MAX_FEATURES = 8
MAX_SENTENCES = 4
MAX_CLASSES = 3


class Verdict(NamedTuple):
    """How far a report may go. Every section takes its wording from this."""

    standing: str
    """"firm", "tentative", or "none" if no effect may be reported."""
    headline: str
    reason: str


def judge(
    validation: Validation, doubts: list[str], clear: int | None, unit: str = "row"
) -> Verdict:
    """Weigh the cross-validation, the doubtful checks and the clear effects.

    ``clear`` counts those, and is None if there is no table of effects. ``unit`` is
    what was held out.
    """
    outcome = validation.outcome
    failed = f"the fit is in doubt ({listed(doubts)})"
    if outcome == "helps":
        predicts = "The features predict held-out rows better than a model without them"
        if doubts:
            return Verdict(
                "tentative",
                "The features help, but the findings are tentative.",
                f"{predicts}. But {failed}, so the intervals may mislead.",
            )
        if clear == 0:
            return Verdict(
                "firm",
                "The features help, but no average effect stands out.",
                f"{predicts}. They may overlap, or their effects may rise and fall: "
                "see the probabilities.",
            )
        reason = f"{predicts}, and the fit passes its checks."
        return Verdict("firm", "The features help.", reason)

    reason = {
        "harms": "The features predict held-out rows worse than a model without them",
        "unclear": "The features do not predict held-out rows clearly better than a "
        "model without them",
        "few rows": f"There are too few {unit}s to test the features on held-out ones",
        "untested": "There are no features to test, or no rows to hold out",
    }[outcome]
    promising = outcome == "few rows" or (outcome == "unclear" and validation.gain > 0)
    if promising and clear and not doubts:
        if outcome == "unclear":
            reason = (
                "Some effects stand out from chance, but the gain that they bring on "
                "held-out rows is within its margin of error"
            )
        advice = "Treat what follows as leads, to be confirmed with more data."
        return Verdict(
            "tentative", "The findings are tentative.", f"{reason}. {advice}"
        )
    if doubts:
        reason += f", and {failed}"
    elif clear == 0:
        reason += ", and no effect stands out from chance"
    return Verdict("none", "No effect can be reported.", f"{reason}.")


def findings(report: "Report") -> list[Block]:
    """Open with the verdict, then say in words each effect that it allows."""
    verdict = report.verdict
    return [
        Text(verdict.reason, verdict.headline, f"verdict {verdict.standing}"),
        *(Text(remedy, lead, "note") for lead, remedy in report.remedies),
        *_reported(report),
        Text(_assumed(report)),
        *(Text(note, "Note.", "note") for note in report.notes),
    ]


def _assumed(report: "Report") -> str:
    """Say how many independent things the intervals take the data to be."""
    model, unit = report.model, report.unit
    if unit == "row":
        rows = counted(round(report.repeats.sum()), "independent row")
        if report.has_counts and not hasattr(model, "noise_sd_"):
            rows += ", and that every count in them is independent too"
        return (
            f"These findings assume {rows}: if one person, place or batch fills "
            "several, they may be far too sure."
        )
    name = quote(model.group_ if unit == "group" else model.clusters)
    text = (
        f"These findings allow for rows of the same {name} being alike, and assume "
        f"{report.n_units:,} independent {unit}s."
    )
    if unit == "group" and report.n_units < MIN_GROUPS:
        text += " With so few, the intervals for a feature of the group are too narrow."
    return text


def _reported(report: "Report") -> list[Block]:
    effects = report.effects
    if not report.ranked:
        return [Text("The classes' overall shares are below.")]
    if len(report.order) == 2:  # One class's gain is the other's loss.
        effects = effects[effects["class"] != report.reference]
    if not (effects["reported"].any() or report.bends):
        return _near_misses(report, effects)

    found = set(effects.loc[effects["reported"], "feature"]) | set(report.bends)
    names = [name for name in report.ranked if name in found]
    blocks: list[Block] = []
    for name in names[:MAX_FEATURES]:
        rows = effects[effects["feature"] == name]
        title = (
            f"{name} (tentative)" if report.verdict.standing != "firm" else str(name)
        )
        bend = [report.bends[name]] if name in report.bends else []
        text = bend + _overall(report, rows) + _by_group(report, rows)
        blocks.append(Bullets(title, text))
    if rest := names[MAX_FEATURES:]:
        blocks.append(Text(f"{listed(map(quote, rest), 30)}.", "Also clear:"))
    if quiet := [quote(name) for name in report.ranked if name not in found]:
        lead = "No clear average effect, given the other features:"
        blocks.append(Text(f"{listed(quiet, 30)}.", lead))
    over = "rows" if report.model.group_ is None else "rows and the groups"
    held = ", with the other features as they are" * (len(report.ranked) > 1)
    basis = (
        f"Each effect is in percentage points, with its {report.percent} interval. "
        f"It is an average over the {over}{held}, not the effect on one typical row. "
        "It describes these data, and need not be a cause."
    )
    return [*blocks, Text(basis, style="aside")]


def _near_misses(report: "Report", effects: pd.DataFrame) -> list[Block]:
    """Account for intervals that miss zero though nothing is reported."""
    if effects.empty:
        return []
    text = "That does not prove that the effects are zero."
    missed = effects[effects["lower"] * effects["upper"] > 0]
    if len(missed) and not report.remedies:
        text += (
            f" Of the {counted(len(effects), 'interval')}, {len(missed):,} "
            f"{'misses' if len(missed) == 1 else 'miss'} zero, where chance alone "
            f"would give about {len(effects) * (1 - report.level):.1f}."
        )
        # So few rows can show little, and it helps to know what a larger study is for.
        if report.validation.outcome == "few rows":
            leads = [
                f"{quote(row['class'])} {_way(row)} {row['change']}"
                + f", where {row['within']}" * bool(row["within"])
                for _, row in missed.nlargest(MAX_SENTENCES, "z").iterrows()
            ]
            text += f" To test with more {report.unit}s: {'; '.join(leads)}."
    return [Text(text)]


def _overall(report: "Report", rows: pd.DataFrame) -> list[str]:
    """Give a sentence to each of a feature's clearest contrasts."""
    rows = rows[rows["reported"] & (rows["within"] == "")]
    contrasts = [part for _, part in rows.groupby("change", sort=False)]
    clearest = sorted(range(len(contrasts)), key=lambda i: -contrasts[i]["z"].max())
    text = [_sentence(report, contrasts[i]) for i in sorted(clearest[:MAX_SENTENCES])]
    if left := len(clearest[MAX_SENTENCES:]):
        text.append(f"See the effects for {counted(left, 'more comparison')}.")
    return text


def _by_group(report: "Report", rows: pd.DataFrame) -> list[str]:
    """Give the two ends of the effect that differs most between groups."""
    rows = rows[rows["within"] != ""]
    effects = [part for _, part in rows.groupby(["change", "class"], observed=True)]
    if not (effects := [part for part in effects if part["reported"].any()]):
        return []
    widest = max(effects, key=lambda part: part["mean"].max() - part["mean"].min())
    stated = widest[widest["reported"]]
    ends = dict.fromkeys([stated["mean"].idxmax(), stated["mean"].idxmin()])
    return [_sentence(report, stated.loc[[end]]) for end in ends]


def _sentence(report: "Report", rows: pd.DataFrame) -> str:
    rows = rows.sort_values("mean", key=abs, ascending=False, kind="stable")
    moves: list[str] = []
    for _, row in rows.head(MAX_CLASSES).iterrows():
        near, far = sorted(abs(row[end]) * row["scale"] for end in ("lower", "upper"))
        size, low, high = rounded(
            abs(row["mean"]) * row["scale"], near, far, width=far - near
        )
        subject = f"of {quote(row['class'])}" + " is" * (not moves)
        moves.append(f"{subject} {size} points {_way(row)} ({low} to {high})")
    within, change = rows.iloc[0][["within", "change"]]
    opening = f"In rows where {within}, {change}" if within else "W" + change[1:]
    text = f"{opening}, the average {report.quantity} {listed(moves)}."
    rest = rows.iloc[MAX_CLASSES:]
    for way, part in [("higher", rest["mean"] > 0), ("lower", rest["mean"] < 0)]:
        if part.any():
            text += f" Also {way}: {listed(map(quote, rest.loc[part, 'class']), 20)}."
    return text


def _way(row: pd.Series) -> str:
    return "higher" if row["mean"] > 0 else "lower"
