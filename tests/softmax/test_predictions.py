"""Predictions, intervals, summaries and draws, against plain Monte Carlo."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import log_loss

from niceneuron.softmax import SoftmaxRegression

PROBLEMS = {
    "usual": ((40, 3, 4), {}),
    "mean field": ((40, 3, 4), {"covariance": "mean-field"}),
    "first class pinned": ((40, 3, 4), {"reference": 0, "prior_scale": 2.0}),
    "more features than rows": ((6, 12, 3), {"prior_scale": 0.5}),
    "many classes": ((15, 2, 80), {}),
    "learnt prior": (
        (150, 3, 4),
        {"prior_scale": "auto", "symmetric": True, "standardise": True},
    ),
}


@pytest.fixture(scope="module", params=PROBLEMS)
def fitted(request, draw_problem):
    """Return a model, new rows, and (n, C, K + 1) draws with the intercept first."""
    shape, options = PROBLEMS[request.param]
    X, y, _ = draw_problem(*shape, total=3)
    model = SoftmaxRegression.infer_net(**options).fit(X, y)
    coef, intercept = model.sample(20_000)
    rows = np.random.default_rng(1).normal(size=(3, shape[1]))
    return model, rows, np.concatenate([intercept[..., None], coef], axis=2)


def test_draws_have_the_reported_moments(fitted):
    model, _, draws = fitted
    assert_allclose(draws.mean(0), np.c_[model.intercept_, model.coef_], atol=0.03)
    assert_allclose(draws.std(0), np.c_[model.intercept_sd_, model.coef_sd_], rtol=0.03)
    assert not draws[:, model.classes_ == model.reference_].any()


def test_probabilities_and_intervals_are_those_of_the_draws(fitted):
    model, rows, draws = fitted
    chances = softmax(draws @ np.c_[np.ones(3), rows].T, axis=1).transpose(0, 2, 1)
    assert_allclose(model.predict_proba(rows), chances.mean(0), atol=0.01)
    lower, upper = model.predict_interval(rows, level=0.8)
    assert_allclose((chances < lower).mean(0), 0.1, atol=0.025)
    assert_allclose((chances > upper).mean(0), 0.1, atol=0.025)


def test_a_summary_against_another_class_is_that_of_the_differences(fitted):
    model, _, draws = fitted
    table = model.summary(level=0.9, reference=1)
    differences = np.delete(draws - draws[:, 1:2], 1, axis=1).reshape(len(draws), -1)
    assert table.columns.tolist() == ["class", "term", "mean", "sd", "lower", "upper"]
    assert_allclose(table["mean"], differences.mean(0), atol=0.04)
    assert_allclose(table["sd"], differences.std(0), rtol=0.03)
    inside = (table["lower"].to_numpy() < differences) & (
        differences < table["upper"].to_numpy()
    )
    assert_allclose(inside.mean(0), 0.9, atol=0.015)


def test_results_repeat_and_leave_the_global_generator_alone(fitted):
    model, rows, _ = fitted
    before = torch.get_rng_state()
    assert_array_equal(model.predict_proba(rows), model.predict_proba(rows))
    assert_allclose(model.predict_proba(rows[1:2]), model.predict_proba(rows)[1:2])
    assert_array_equal(model.sample(2, 5).coef, model.sample(2, 5).coef)
    assert not np.array_equal(model.sample(2, 5).coef, model.sample(2, 6).coef)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((300, 3, 3, 1), {"symmetric": True}),
        ((300, 3, 5, 1), {"covariance": "mean-field", "reference": 1}),
        ((20, 1, 110, 3000), {"standardise": True}),
        ((6, 12, 3, 500), {}),
    ],
)
def test_the_expansion_is_within_a_thousandth_of_the_average(
    draw_problem, shape, options
):
    X, y, _ = draw_problem(*shape)
    model = SoftmaxRegression.infer_net(**options).fit(X, y)
    jitter = np.random.default_rng(0).normal(size=(40, shape[1]))
    rows = np.resize(X, jitter.shape) + jitter * np.geomspace(0.01, 20, 40)[:, None]
    expanded = ~model._posterior.expand(torch.tensor(rows))[:, 0].isnan().numpy()
    assert 10 <= expanded.sum() < 40
    chances = model.predict_proba(rows)
    for row in (0, 20, 39):
        assert_allclose(model.predict_proba(rows[[row]])[0], chances[row], rtol=1e-9)
    exact = model.set_params(n_draws=2**14).predict_proba(rows[expanded])
    assert 0 < np.abs(chances[expanded] - exact).max() < 1e-3


def test_pinning_a_class_is_moving_it_last(draw_problem):
    X, y, _ = draw_problem(50, 2, 4, total=2)
    pinned = SoftmaxRegression.infer_net(reference=1).fit(X, y)
    moved = SoftmaxRegression.infer_net().fit(X, y[:, [0, 2, 3, 1]])
    assert_allclose(pinned.coef_[[0, 2, 3, 1]], moved.coef_)
    assert_allclose(pinned.predict_proba(X)[:, [0, 2, 3, 1]], moved.predict_proba(X))


def test_scores_take_labels_or_counts(draw_problem):
    X, counts, _ = draw_problem(50, 2, 3, total=4)
    table = pd.DataFrame(counts, columns=["z", "a", "m"])
    model = SoftmaxRegression().fit(X, table)
    assert model.classes_.tolist() == ["z", "a", "m"]
    rows, places = counts.nonzero()
    weights, labels = counts[rows, places], model.classes_[places]
    expected = -log_loss(places, model.predict_proba(X[rows]), sample_weight=weights)
    assert model.log_score(X, table[["a", "m", "z"]]) == pytest.approx(expected)
    assert model.log_score(X[rows], labels, weights) == pytest.approx(expected)
    right = model.predict(X[rows]) == labels
    assert model.score(X, table) == pytest.approx(np.average(right, weights=weights))


def test_bands_tabulate_the_predictions(draw_problem):
    X, y, _ = draw_problem(30, 2, 3)
    X = pd.DataFrame(X, columns=["age", "pay"])
    model = SoftmaxRegression().fit(X, y)
    first = model.probability_bands(X, "pay", 0.5).query("`class` == 0")
    assert_allclose(first["value"], X["pay"])
    assert_allclose(first["probability"], model.predict_proba(X)[:, 0])
    assert_allclose(first["upper"], model.predict_interval(X, 0.5)[1][:, 0])
    with pytest.raises(ValueError, match="along='height'"):
        model.probability_bands(X, "height")
    with pytest.raises(ValueError, match="level must lie between 0 and 1"):
        model.summary(95)


def test_far_rows_and_two_classes(draw_problem):
    X, y, _ = draw_problem(50, 2, 2, total=100)
    model = SoftmaxRegression().fit(X, y)
    assert model.coef_.shape == (2, 2) and model.intercept_sd_.shape == (2,)
    assert np.isfinite(model.predict_log_proba(1e9 * X)).all()
