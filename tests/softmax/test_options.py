"""symmetric= and standardise= in the guide's model, and how the options combine."""

import itertools
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from niceneuron.softmax import SoftmaxRegression, log_scorer
from niceneuron.softmax._units import robust_units

OPTIONS = ["symmetric", "standardise", "overdispersion"]


def posterior(model):
    return np.c_[model.coef_, model.intercept_, model.coef_sd_, model.intercept_sd_]


@pytest.mark.parametrize("option", ["symmetric", "overdispersion"])
@pytest.mark.parametrize("shape", [(40, 2, 4), (6, 10, 3), (15, 2, 80)])
def test_the_order_of_the_classes_changes_nothing(draw_problem, shape, option):
    X, y, _ = draw_problem(*shape, total=6)
    order = np.random.default_rng(0).permutation(shape[2])
    model = SoftmaxRegression.infer_net(**{option: True}).fit(X, y)
    moved = SoftmaxRegression.infer_net(**{option: True}).fit(X, y[:, order])
    assert model.reference_ is None
    assert_allclose(posterior(moved), posterior(model)[order], atol=1e-6)
    assert_allclose(moved.predict_proba(X), model.predict_proba(X)[:, order], atol=0.01)
    for weights in (model.coef_, model.intercept_, *model.sample(2).coef):
        assert_allclose(weights.sum(0), 0, atol=1e-10)
    assert model.summary()["class"].nunique() == shape[2]


def test_no_class_is_slighted_when_there_is_no_signal():
    X, y = np.random.default_rng(0).normal(size=(100, 10)), np.arange(100) % 20
    shares = (
        SoftmaxRegression.infer_net(symmetric=True).fit(X, y).predict_proba(X).mean(0)
    )
    assert_allclose(shares, 0.05, atol=0.01)
    assert SoftmaxRegression.infer_net().fit(X, y).predict_proba(X)[:, -1].mean() < 0.03


def test_a_symmetric_fit_matches_importance_sampling(draw_problem):
    X, y, _ = draw_problem(12, 1, 3, total=2)
    model = SoftmaxRegression.infer_net(0.7, symmetric=True).fit(X, y)
    draws = np.random.default_rng(0).normal(size=(200_000, 3, 2)) * [0.7, 1]
    scores = draws @ np.c_[X, np.ones(12)].T
    weights = np.exp((log_softmax(scores, axis=1) * y.T).sum((1, 2)))
    centred = draws - draws.mean(1, keepdims=True)
    mean = np.average(centred, 0, weights)
    sd = np.sqrt(np.average((centred - mean) ** 2, 0, weights))
    assert_allclose(posterior(model), np.c_[mean, sd], atol=0.025)


@pytest.mark.filterwarnings("error::niceneuron.softmax.ScaleWarning")
@pytest.mark.parametrize("other", [{}, {"symmetric": True}, {"overdispersion": True}])
@pytest.mark.parametrize("shape", [(50, 3, 3), (6, 12, 3)])
def test_units_change_no_probability(draw_problem, shape, other):
    X, y, _ = draw_problem(*shape, total=8)
    rng = np.random.default_rng(1)
    new, times = rng.normal(size=(4, shape[1])), 10 ** rng.uniform(-7, 7, shape[1])
    plus = 2000 * times * rng.normal(size=shape[1])
    plain = SoftmaxRegression.infer_net(standardise=True, **other).fit(X, y)
    moved = SoftmaxRegression.infer_net(standardise=True, **other).fit(
        X * times + plus, y
    )
    chances = moved.predict_proba(new * times + plus)
    assert_allclose(chances, plain.predict_proba(new), atol=1e-6)
    assert_allclose(moved.coef_ * times, plain.coef_, atol=1e-6)
    assert_allclose(moved.coef_sd_ * times, plain.coef_sd_, atol=1e-6)
    assert_allclose(moved.intercept_ + moved.coef_ @ plus, plain.intercept_, atol=1e-5)


@pytest.mark.parametrize("shape", [(50, 3, 3), (6, 12, 3)])
def test_standardising_is_a_scaler_stated_in_the_users_units(draw_problem, shape):
    X, y, _ = draw_problem(*shape)
    X = np.c_[0.4 * X + 37, np.full(len(X), 0.1)]
    weights = np.random.default_rng(0).integers(1, 5, len(X))
    _, centre, size, _ = robust_units(X, weights * 1.0)
    peer = SoftmaxRegression.infer_net().fit((X - centre) / size, y, weights)
    model = SoftmaxRegression.infer_net(standardise=True).fit(
        sparse.csr_array(X), y, weights
    )
    assert_allclose(model.coef_, peer.coef_ / size, atol=1e-6)
    assert_allclose(model.coef_sd_, peer.coef_sd_ / size, atol=1e-6)
    coef, intercept = peer.sample(20_000)
    at_zero = intercept - coef @ (centre / size)
    assert_allclose(model.intercept_sd_, at_zero.std(0), rtol=0.02)
    assert_allclose(model.intercept_sd_, model.sample(20_000)[1].std(0), rtol=0.02)


def test_a_unit_is_the_sd_unless_a_column_is_a_dummy_or_has_an_outlier():
    x, rows = np.random.default_rng(0).normal(37, 2, 5000), np.arange(5000)
    X = np.c_[x, np.r_[1e9, x[1:]], rows % 2, rows % 10 > 0, rows == 0]
    _, centre, size, _ = robust_units(X, np.ones(5000))
    assert_allclose(centre, np.median(X, 0))
    assert_allclose(size, [2, 2, 0.61, 0.61, 0.61], rtol=0.04)


def test_a_temperature_keeps_its_effect():
    rng = np.random.default_rng(0)
    heat = rng.normal(37, 0.7, size=(500, 1))
    y = rng.logistic(size=500) > 1.5 * (heat[:, 0] - 37)
    slope = SoftmaxRegression.infer_net(standardise=True).fit(heat, y).summary().iloc[1]
    peer = LogisticRegression(C=1e9).fit(heat - 37, ~y)
    assert slope["mean"] == pytest.approx(peer.coef_[0, 0], rel=0.03)


@pytest.mark.parametrize("option", OPTIONS)
def test_a_weight_is_a_repeated_row(draw_problem, option):
    X, y, _ = draw_problem(20, 2, 3, total=30)
    y, weights = y * [1, 5, 2], np.arange(20) % 4
    model = SoftmaxRegression.infer_net(**{"standardise": True, option: True})
    weighted = posterior(model.fit(X, y, weights))
    repeated = posterior(model.fit(X.repeat(weights, 0), y.repeat(weights, 0)))
    assert_allclose(weighted, repeated, atol=1e-6)


def test_every_combination_can_be_searched_and_saved(draw_problem):
    X, y = map(pd.DataFrame, draw_problem(30, 2, 3, total=20)[:2])
    grid = dict.fromkeys(OPTIONS, [False, True])
    model = SoftmaxRegression.infer_net(n_draws=64)
    search = GridSearchCV(model, grid, scoring=log_scorer, cv=2, error_score="raise")
    assert np.ptp(search.fit(X, y).cv_results_["mean_test_score"]) < 0.03
    for values in itertools.product([True, False], repeat=3):
        model.set_params(**dict(zip(OPTIONS, values, strict=True))).fit(X, y)
        copy = pickle.loads(pickle.dumps(model))
        assert_array_equal(copy.predict_interval(X), model.predict_interval(X))
        assert hasattr(copy, "noise_sd_") == model.overdispersion


def test_a_released_pickle_can_be_refitted_with_the_options(draw_problem):
    path = Path(__file__).parents[1] / "released/format1/regression.pkl"
    model = pickle.loads(path.read_bytes())
    assert (
        model.get_params()
        == SoftmaxRegression.infer_net(reference=model.reference).get_params()
    )
    X, y, _ = draw_problem(30, 2, 3, total=20)
    options = dict.fromkeys(OPTIONS, True) | {"reference": None}
    expected = SoftmaxRegression.infer_net(**options).fit(X, y).predict_proba(X)
    assert_array_equal(model.set_params(**options).fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overdispersion": True, "bound": "log"}, "overdispersion=True.*bound='log'"),
        ({"overdispersion": True, "covariance": "mean-field"}, "True.*'mean-field'"),
        ({"standardise": "yes"}, "standardise must be"),
    ],
)
def test_a_combination_that_cannot_work_is_named(draw_problem, options, message):
    with pytest.raises(ValueError, match=message):
        SoftmaxRegression.infer_net(**options).fit(*draw_problem(9, 1, 3, total=5)[:2])
