"""Deliver the checks' findings: as warnings from a fit, or as a table."""

import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from niceneuron._base import checks
from niceneuron.softmax._diagnostics.evidence import Data, Record
from niceneuron.softmax._diagnostics.predictive import check_predictions
from niceneuron.softmax._diagnostics.quick import check_fit

CATEGORIES = {
    "prior scale": checks.ScaleWarning,
    "dispersion": checks.OverdispersionWarning,
    "Gaussian": checks.ApproximationWarning,
}


def warn(record: Record, data: Data) -> None:
    """Warn the caller of ``fit`` of each fault."""
    for check, _, problem, remedy in check_fit(record, data):
        if problem:
            category = CATEGORIES.get(check, ConvergenceWarning)
            checks.warn(f"{problem} {remedy}", category)


def tabulate(record: Record, data: Data) -> pd.DataFrame:
    """Return the table of ``diagnose``."""
    findings = check_fit(record, data) + check_predictions(record, data)
    rows = [
        (check, float(value), "doubtful" if problem else "ok", f"{problem} {remedy}")
        for check, value, problem, remedy in findings
    ]
    table = pd.DataFrame(rows, columns=["check", "value", "verdict", "remedy"])
    return table.assign(remedy=table["remedy"].str.strip())
