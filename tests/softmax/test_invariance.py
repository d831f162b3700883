"""With no options, no arbitrary choice in how the data are written changes the fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from niceneuron.softmax import SoftmaxRegression, fit_formula

pytestmark = pytest.mark.filterwarnings("error")

# Labels with a sound Gaussian, separable ones, and counts with noise.
PROBLEMS = {"vmp": (600, 3, 3, 1), "mcmc": (40, 3, 3, 1), "noise": (40, 3, 4, 30)}


@pytest.fixture(scope="module", params=PROBLEMS)
def fitted(request, draw_problem):
    X, y, _ = draw_problem(*PROBLEMS[request.param])
    if request.param == "mcmc":
        y = np.eye(3)[X.argmax(1)]
    model = SoftmaxRegression().fit(X, y)
    assert request.param == ("noise" if y.max() > 1 else model.inference_)
    return X, y, model


def test_the_order_of_the_classes(fitted):
    X, y, model = fitted
    order = np.roll(np.arange(y.shape[1]), 1)
    moved = SoftmaxRegression().fit(X, y[:, order])
    assert_allclose(moved.prior_sd_, model.prior_sd_, rtol=1e-6)
    # A seed gives other draws to classes in another order.
    error = 0.2 if model.inference_ == "mcmc" else 1e-5
    assert_allclose((moved.coef_ - model.coef_[order]) / moved.coef_sd_, 0, atol=error)
    assert_allclose(moved.coef_sd_, model.coef_sd_[order], rtol=error)
    assert_allclose(moved.predict_proba(X), model.predict_proba(X)[:, order], atol=0.02)


def test_the_units_and_origins_of_the_columns(fitted):
    X, y, model = fitted
    times, plus = np.array([1e-6, 1, 1e7]), np.array([1e-3, -2000, 5e9])
    moved = SoftmaxRegression().fit(X * times + plus, y)
    for name in ("coef_", "coef_sd_", "prior_sd_"):
        assert_allclose(getattr(moved, name) * times, getattr(model, name), atol=1e-5)
    chances = moved.predict_proba(X * times + plus)
    assert_allclose(chances, model.predict_proba(X), atol=1e-5)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(-2, 2, (2, 500))
    g = rng.choice(list("abc"), 500, p=[0.6, 0.25, 0.15])
    scores = np.c_[x * (g == "b") / 2, (x**2 + x * z) / 4, (g == "c") / 2]
    y = rng.multinomial(1, softmax(scores, axis=1)).argmax(1)
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": g, "flag": z > 0.5})


def assert_same_answers(formula, frame, other_formula, other_frame):
    model = fit_formula(f"y ~ {formula}", frame)
    other = fit_formula(f"y ~ {other_formula}", other_frame)
    chances = other.predict_proba(other_frame)
    assert_allclose(chances, model.predict_proba(frame), atol=0.002)
    ends = other.predict_interval(other_frame[:50])
    assert_allclose(ends, model.predict_interval(frame[:50]), atol=0.02)


@pytest.mark.parametrize(
    "formula",
    ["x * g", "x * z", "x * z * flag", "x + I(x**2) + I(x**3)", "bs(x, df=4) * g"],
)
def test_units_and_origins_inside_terms(frame, formula):
    moved = frame.assign(x=2000 + 12 * frame["x"], z=(7 - frame["z"]) / 1000)
    assert_same_answers(formula, frame, formula, moved)


@pytest.mark.parametrize(
    ("formula", "other"),
    [
        ("g", "C(g, Treatment('c'))"),
        ("x * g", "x * C(g, Treatment('c'))"),
        ("x * g", "C(g, contr.sum) * x"),
        ("flag * g", "C(g) * C(flag)"),
        ("flag * g", "I(~flag) * C(g, Treatment('b'))"),
        ("poly(x, 3)", "bs(x, df=3)"),
    ],
)
def test_baselines_contrasts_and_bases(frame, formula, other):
    assert_same_answers(formula, frame, other, frame)
