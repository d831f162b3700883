"""Seeded random problems: the solver converges, and its ELBO never falls."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import load_breast_cancer, load_wine

from niceneuron.softmax import SoftmaxRegression

pytestmark = [
    pytest.mark.filterwarnings("ignore::niceneuron.softmax.FitWarning"),
    pytest.mark.filterwarnings("ignore::niceneuron.quality.ExperimentalWarning"),
]

FEATURES = {
    "plain": lambda X, rng: X,
    "uncentred": lambda X, rng: X + 10 * rng.normal(size=X.shape[1]),
    "mixed scales": lambda X, rng: X * 10 ** rng.uniform(-3, 3, X.shape[1]),
    "one-hot": lambda X, rng: np.eye(X.shape[1])[X.argmax(1)],
    "nearly collinear": lambda X, rng: X[:, :1] + 1e-6 * X,
    "heavy tails": lambda X, rng: X / np.abs(rng.normal(size=(len(X), 1))),
}


def random_problem(kind, seed):
    """Draw a shape, a strength of signal, rare and absent classes, and the totals."""
    rng = np.random.default_rng([list(FEATURES).index(kind), seed])
    rows, features = rng.choice([1, 5, 30, 200]), rng.choice([1, 3, 10])
    classes = rng.choice([2, 3, 7, 25])
    X = rng.normal(size=(rows, features))
    scores = X @ rng.normal(size=(features, classes)) * rng.choice([0, 1, 20])
    scores += rng.normal(size=classes) * rng.choice([1, 4])
    scores[:, rng.permutation(classes)[: rng.choice([0, 1, classes // 2])]] = -np.inf
    y = rng.multinomial(rng.choice([1, 10, 10**4, 10**9]), softmax(scores, axis=1))
    return FEATURES[kind](X, rng), y, rng.choice([0.1, 1, 10])


def assert_sound(model, X, total_count):
    assert model.converged_
    rounding = 1e-11 * np.abs(model.elbo_trace_[1:]) + 1e-12 * total_count
    assert (np.diff(model.elbo_trace_) >= -rounding).all()
    assert np.isfinite(model.coef_).all()
    # Data can only narrow the prior, since the likelihood is log-concave.
    assert (model.coef_sd_[:-1] > 0).all()
    assert (model.coef_sd_ < 1.001 * model.prior_scale).all()
    assert np.allclose(model.predict_proba(X[:3]).sum(1), 1)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", FEATURES)
def test_the_default_bound_converges(kind, seed):
    X, y, scale = random_problem(kind, seed)
    assert_sound(SoftmaxRegression.infer_net(scale, n_draws=16).fit(X, y), X, y.sum())


@pytest.mark.parametrize("kind", FEATURES)
@pytest.mark.parametrize("bound", ["log", "bohning", "bouchard"])
def test_the_other_bounds_converge(bound, kind):
    X, y, scale = random_problem(kind, 8)
    model = SoftmaxRegression.infer_net(scale, bound=bound, n_draws=16).fit(X, y)
    assert_sound(model, X, y.sum())


@pytest.mark.parametrize("kind", FEATURES)
@pytest.mark.parametrize("option", ["symmetric", "standardise", "overdispersion"])
def test_the_options_converge(option, kind):
    X, y, scale = random_problem(kind, 9)
    model = SoftmaxRegression.infer_net(scale, n_draws=16, **{option: True}).fit(
        X, 2 * y
    )
    assert model.converged_ and np.isfinite(model.summary().iloc[:, 2:]).all(axis=None)
    assert np.allclose(model.predict_proba(X[:3]).sum(1), 1)


@pytest.mark.parametrize("kind", FEATURES)
def test_the_defaults_converge(kind):
    X, y, _ = random_problem(kind, 10)
    model = SoftmaxRegression(n_draws=16).fit(X, y)
    assert model.converged_ and np.isfinite(model.summary().iloc[:, 2:]).all(axis=None)
    assert np.allclose(model.predict_proba(X[:3]).sum(1), 1)


@pytest.mark.parametrize("scale", [1, 100])
@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_real_data_in_raw_units(load, scale):
    X, y = load(return_X_y=True)
    model = SoftmaxRegression.infer_net(scale).fit(X, y)
    assert_sound(model, X, len(y))
    assert model.n_iter_ < 50 and model.score(X, y) > 0.9


@pytest.mark.parametrize("seen", [0, 1])
def test_a_billion_counts_all_of_one_class(seen):
    # The ELBO is small here, but its rounding error is that of the counts.
    X, y = np.random.default_rng(0).normal(size=(30, 12)), np.zeros((30, 2))
    y[:, seen] = 1e9
    assert_sound(SoftmaxRegression.infer_net().fit(X, y), X, y.sum())


@pytest.mark.parametrize("bound", ["tilted", "log", "bohning"])
def test_a_probability_within_rounding_error_of_one(bound):
    X, y = np.array([[1996.0]]), np.array([[1e6, 0]])
    assert_sound(
        SoftmaxRegression.infer_net(100, 100, bound=bound).fit(X, y), X, y.sum()
    )
