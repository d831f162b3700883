"""``log_scorer`` is given the weights, by each of scikit-learn's ways."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_validate

from niceneuron.bpm import BayesPointMachine
from niceneuron.softmax import FormulaRegression, SoftmaxRegression, log_scorer

X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=80)})
Y = (np.arange(80) % 3 == 0).astype(int)
W = np.where(Y, 9.0, 1.0)
TRAIN, TEST = np.arange(50), np.arange(50, 80)


@pytest.fixture(
    params=[SoftmaxRegression(), FormulaRegression("y ~ x"), BayesPointMachine()],
    ids=lambda model: type(model).__name__,
)
def model(request):
    return clone(request.param)


def weighted(model):
    fitted = clone(model).fit(X.iloc[TRAIN], Y[TRAIN], W[TRAIN])
    logs = fitted.predict_log_proba(X.iloc[TEST])[np.arange(len(TEST)), Y[TEST]]
    assert np.average(logs, weights=W[TEST]) > logs.mean() + 0.3
    return pytest.approx(np.average(logs, weights=W[TEST]))


@pytest.mark.parametrize("scoring", [log_scorer, {"score": log_scorer}])
@pytest.mark.parametrize("routing", [True, False])
def test_a_search(model, scoring, routing):
    if not routing and not hasattr(GridSearchCV, "_check_scorers_accept_sample_weight"):
        pytest.skip("This scikit-learn weighs a search's scores only by routing.")
    with config_context(enable_metadata_routing=routing):
        model = model.set_fit_request(sample_weight=True) if routing else model
        search = GridSearchCV(
            model, {}, scoring=scoring, cv=[(TRAIN, TEST)], refit="score"
        )
        search = pickle.loads(pickle.dumps(search)).fit(X, Y, sample_weight=W)
    assert search.best_score_ == weighted(model)


def test_routed_cross_validation(model):
    with config_context(enable_metadata_routing=True):
        found = cross_validate(
            model.set_fit_request(sample_weight=True),
            X,
            Y,
            scoring=log_scorer,
            cv=[(TRAIN, TEST)],
            params={"sample_weight": W},
        )
    assert found["test_score"][0] == weighted(model)
