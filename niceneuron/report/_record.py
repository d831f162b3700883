"""The sections that account for a report: its checks, its rows and its settings."""

from importlib.metadata import version
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from niceneuron.report._blocks import (
    Block,
    Code,
    Group,
    Table,
    Text,
    counted,
    listed,
    quote,
    rounded,
)
from niceneuron.report._rows import describe_features, dropped_rows

if TYPE_CHECKING:
    from niceneuron.report._report import Report

MAX_OPEN_ROWS = 40
MAX_REASONS = 20
_OUTCOMES = {
    "helps": "That is over two standard errors, so the features help.",
    "harms": "That is over two standard errors below zero, so the features do harm.",
    "unclear": "That is within two standard errors of zero, so it could be chance.",
    "few rows": "With so few {unit}s, that cannot settle which is better.",
}
_MEANINGS = {
    "convergence": "Iterations taken",
    "R-hat": "Near 1 if the chains agree",
    "prior scale": "Sds by which the furthest column's mean lies from zero",
    "dispersion": "The counts' variance over the model's; 1 is right",
    "Gaussian": "How many times wider an interval may need to be; near 1 if safe",
    "replication": "Rows left to measure the noise by, once the weights are fitted",
    "predictive spread": "Share of simulated tables whose rows stray further",
    "predictive shape": "Share of simulated tables that fit worse along a term",
}
_INFERENCE = {
    "vmp": "variational message passing, {covariance} covariance",
    "mcmc": "MCMC",
    "cautious": "variational message passing, widened because the posterior may be "
    "far from Gaussian",
}


def checks(report: "Report") -> list[Block]:
    """Give the held-out scores and the model's diagnosis."""
    test, unit = report.validation, report.unit
    whole = f" of whole {unit}s" * (unit != "row")
    blocks: list[Block] = []
    if test.scores.empty:
        blocks.append(
            Text("With one row there is nothing to hold out, and so no test.")
        )
    else:
        cells = pd.DataFrame(
            {
                "Model": test.scores.index,
                "Held-out log loss": test.scores["log loss"].map("{:.3f}".format),
                "Held-out accuracy": test.scores["accuracy"].map("{:.1%}".format),
            }
        )
        guide = (
            f"The {unit}s were split at random into {test.folds} folds, and each fold "
            "was predicted from a fit to the others. Log loss is minus the log of the "
            "probability given to what happened, so lower is better."
        )
        blocks += [Text(guide, style="guide"), _table(cells, *cells.columns[1:])]
        if test.outcome == "untested":
            blocks.append(Text("This formula has no terms, so it is its own baseline."))
        else:
            gain, error = rounded(test.gain, test.error, width=test.error * 2, least=3)
            text = (
                f"Over {test.folds} folds{whole} the formula's gain in log loss is "
                f"{gain}, with a standard error of {error}. "
            ) + _OUTCOMES[test.outcome].format(unit=unit)
            blocks.append(Text(text))

    found = report.checks
    cells = pd.DataFrame(
        {
            "Check": found["check"],
            "Value": [_figure(value) for value in found["value"]],
            "Verdict": found["verdict"],
            "Meaning": found["check"].map(_MEANINGS).fillna(""),
        }
    )
    blocks.append(_table(cells, "Value"))
    if (found["verdict"] != "ok").any():
        blocks.append(Text("The findings say what to do about each doubtful check."))
    caveat = (
        f"No check can tell whether the {unit}s are independent. If they are not, the "
        "intervals are too narrow and the held-out scores too kind."
    )
    return [*blocks, Text(caveat, style="guide")]


def rows(report: "Report") -> list[Block]:
    """Say which rows were used, what classes they hold, and how columns were read."""
    model, used = report.model, len(report.rows)
    text = f"The fit used {used:,} of the {counted(len(model.used_), 'row')}"
    blocks: list[Block] = [Text(f"{text}, and dropped {len(model.dropped_):,}.")]
    if len(model.dropped_):
        dropped = dropped_rows(model)
        cells = dropped.head(MAX_REASONS).assign(
            Rows=dropped["Rows"].map("{:,}".format)
        )
        text = "Rows are numbered from 1 below the header, skipping empty ones."
        if left := dropped["Rows"].iloc[MAX_REASONS:].sum():
            text += f" Rarer gaps cost {counted(left, 'more row')}."
        blocks += [_table(cells, "Rows"), Text(text, style="guide")]

    blocks += [Text(text) for text in (_grouping(report), _design(report)) if text]
    totals, weighted = report.counts.sum(), report.counts.T @ report.weights
    cells = pd.DataFrame(
        {
            "Class": totals.index.map(str),
            "Count": totals.map(lambda total: f"{total:,.12g}"),
            "Share": (totals / totals.sum()).map(_percent),
        }
    ).loc[report.order]
    if model.survey_weights is not None:
        cells["Weighted share"] = (weighted / weighted.sum()).map(_percent)
    blocks.append(_folded(_table(cells, *cells.columns[1:]), "classes"))
    if rare := [quote(label) for label in report.order if totals[label] < 10]:
        text = f"{listed(rare)}. What is said of a rare class owes much to the prior."
        blocks.append(Text(text, "Seen fewer than ten times:"))

    if model.features_:
        cells = describe_features(model, report.rows).iloc[:, :2]
        if model.baselines_:
            cells["Baseline"] = [
                model.baselines_.get(name, "") for name in model.features_
            ]
        blocks.append(_folded(_table(cells), "features"))
    return blocks


def settings(report: "Report") -> list[Block]:
    """State the model, and what is needed to make the same page again."""
    model, source = report.model, report.source
    given, noise = model.regression_.get_params(), getattr(model, "noise_sd_", None)
    symmetric = given["symmetric"] or noise is not None
    scale, kind = (
        given["prior_scale"],
        "design-based" if _design(report) else "credible",
    )
    facts = {
        "Formula": model.formula,
        "Random intercepts": model.group_ is not None
        and f"for {counted(report.n_units, 'group')} of {quote(model.group_)}, with a "
        f"learnt sd of {model.group_sd_:.2g}",
        "Survey weights": model.survey_weights,
        "Clusters": model.clusters,
        "Strata": model.strata,
        "Symmetric prior": "yes"
        if symmetric
        else f"no: {quote(model.reference_)} is pinned",
        "Standardised columns": "yes" if given["standardise"] else "no",
        "Overdispersion": "no" if noise is None else f"yes: noise of sd {_ends(noise)}",
        "Coefficients' prior sd": len(model.prior_sd_)
        and ("learnt" if scale == "auto" else f"fixed at {scale:g}")
        + f", which gives {_ends(model.prior_sd_)} in the terms' own units",
        "Intercepts' prior sd": f"{given['intercept_scale']:g}"
        + " or more" * (noise is not None),
        "Inference": _INFERENCE[model.inference_].format(**given),
        "Intervals": f"{report.percent} {kind}; findings hold the false discovery "
        f"rate to {100 - 100 * report.level:.6g}%",
        "Cross-validation": f"{report.validation.folds} folds of whole {report.unit}s, "
        f"seed {report.seed}",
        "File": source.name,
        "Its SHA-256 begins": source.digest,
        "Version": f"niceneuron {version('niceneuron')}",
    }
    cells = pd.DataFrame(
        [f for f in facts.items() if f[1]], columns=["Setting", "Value"]
    )
    return [_table(cells), *([Code(source.command)] if source.command else [])]


def _grouping(report: "Report") -> str:
    """Say how many groups there are, and how much they differ."""
    model = report.model
    if model.group_ is None:
        return ""
    # A log odds is the difference of two scores, each with an effect of its own.
    factor = np.exp(np.sqrt(2) * model.group_sd_)
    return (
        f"The rows come in {report.n_units:,} groups by {quote(model.group_)}, "
        f"{_sizes(report)}. Each group has its own effect on each class's score, with "
        f"an sd of {model.group_sd_:.2g}. So, for the same features, a group's odds of "
        "one class against another typically differ from the average group's by a "
        f"factor of {factor:,.{2 if factor < 2 else 1}f}."
    )


def _design(report: "Report") -> str:
    """Describe a survey's design, if there is one."""
    model, weights, parts = report.model, report.weights, []
    if model.survey_weights is not None:
        size = weights.sum() ** 2 / (weights**2).sum()
        parts.append(
            f"The rows are weighted by {quote(model.survey_weights)}, and count as "
            f"{size:,.0f} of equal weight."
        )
    if model.clusters is not None:
        parts.append(
            f"The sample has {report.n_units:,} clusters by {quote(model.clusters)}, "
            f"{_sizes(report)}."
        )
    if model.strata is not None:
        strata = counted(report.rows[model.strata].nunique(), "stratum", "strata")
        parts.append(f"The sample was drawn within {strata} by {quote(model.strata)}.")
    if not parts:
        return ""
    between = "respondents" if model.clusters is None else "clusters"
    within = " of each stratum" * (model.strata is not None)
    return (
        f"{' '.join(parts)} The intervals are design-based: they come from how much "
        f"the {between}{within} differ."
    )


def _sizes(report: "Report") -> str:
    sizes = np.bincount(report.units)
    least = f"{sizes.min():,} to " * bool(np.ptp(sizes))
    return f"of {least}{counted(sizes.max(), 'row')} each"


def _table(cells: pd.DataFrame, *numbers: str) -> Table:
    return Table(cells.map(str).reset_index(drop=True), numbers)


def _folded(table: Table, what: str) -> Block:
    if len(table.cells) <= MAX_OPEN_ROWS:
        return table
    return Group("fold", f"All {len(table.cells):,} {what}", [table])


def _figure(value: float) -> str:
    if pd.isna(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 10 or value % 1 == 0 else f"{value:z.2f}"


def _ends(values: np.ndarray) -> str:
    ends = (f"{float(f'{end:.2g}'):g}" for end in (values.min(), values.max()))
    return " to ".join(dict.fromkeys(ends))


def _percent(share: float) -> str:
    return f"{rounded(100 * share, width=100 * share)[0]}%"
