"""Held-out log loss (lower is better) over five stratified folds, the same for both
models. Ours is `SoftmaxRegression()` on the raw columns. The peer is scikit-learn's
`LogisticRegressionCV(scoring="neg_log_loss")`, after `StandardScaler`. Time is that of
the fits, ours over theirs, with any sampling; its mean is geometric. The first table's
data were among those used to design the defaults, and the second's were chosen after.
"""

import warnings
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import real_data
from benchmarks.measure import timed
from benchmarks.problems import Array
from niceneuron.softmax import SoftmaxRegression

TITLE = "Softmax regression: held-out log loss"
STORED = {"all": "accuracy"}


def compare(name: str, X: Array, y: Array) -> dict[str, Any]:
    """Return both models' mean losses, and the ratio of their times."""
    ours = SoftmaxRegression()
    peer = make_pipeline(StandardScaler(), LogisticRegressionCV(scoring="neg_log_loss"))
    losses, seconds = np.zeros((2, 2))
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        for i, model in enumerate([ours, peer]):
            with warnings.catch_warnings(action="error" if model is ours else "ignore"):
                seconds[i] += timed(partial(model.fit, X[train], y[train]))[0]
            p = model.predict_proba(X[test])
            losses[i] += log_loss(y[test], p, labels=model.classes_) / 5
    return {
        "data": name,
        "rows x columns, classes": "{} x {}, {}".format(*X.shape, len(ours.classes_)),
        "ours": losses[0],
        "scikit-learn": losses[1],
        "time": seconds[0] / seconds[1],
        "inference_": ours.inference_,
    }


def table(data: Iterable[real_data.Table]) -> pd.DataFrame:
    """Compare the models on each data set."""
    return pd.DataFrame(compare(*each) for each in data)


def run() -> dict[str, pd.DataFrame]:
    """Return the tables, and their means."""
    tables = {"seen": table(real_data.seen()), "unseen": table(real_data.unseen())}
    both = pd.concat(tables.values())
    means = {"data sets": len(both), **both[["ours", "scikit-learn"]].mean()}
    means["time"] = np.exp(np.log(both["time"]).mean())
    return tables | {"all": pd.DataFrame([means])}
