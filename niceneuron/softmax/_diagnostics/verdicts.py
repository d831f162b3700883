"""Deliver the checks' findings: as warnings from a fit, or as a table."""

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from niceneuron._base import checks
from niceneuron.softmax._diagnostics.evidence import Data, Finding, Record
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
    findings = check_fit(record, data) + _replication(record, data)
    if not record.clustered:
        findings += check_predictions(record, data)
    rows = [
        (check, float(value), "doubtful" if problem else "ok", f"{problem} {remedy}")
        for check, value, problem, remedy in findings
    ]
    table = pd.DataFrame(rows, columns=["check", "value", "verdict", "remedy"])
    return table.assign(remedy=table["remedy"].str.strip())


def _replication(record: Record, data: Data) -> list[Finding]:
    """Find a saturated table: one that leaves no row by which to measure the noise."""
    rows = max(len(data.X), round(data.repeats.sum()))
    if record.noise_sd is None or rows > data.X.shape[1] + 1:
        return []
    changes = data.X - data.X[0]
    changes /= np.abs(changes).max(0) + 1e-300
    if rows > 1 + (changes.size and np.linalg.matrix_rank(changes)):
        return []
    problem = (
        "With as many weights for each class as there are rows, noise cannot be told "
        "from effects. The fit allows for noise, so its intervals are wide."
    )
    cure = (
        "If each count is an independent person or trial, pass overdispersion=False. "
        "Otherwise add rows, or use fewer terms."
    )
    return [Finding("replication", 0, problem, cure)]
