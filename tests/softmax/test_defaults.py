"""With no options, the answer is right on data that defeat a fixed prior."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_expit, softmax
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

from niceneuron.softmax import SoftmaxRegression, fit_formula

pytestmark = pytest.mark.filterwarnings("error")


def slopes(model, reference=None):
    return model.summary(reference=reference).query("term != 'Intercept'")


def found(table):
    return table["lower"] * table["upper"] > 0


def fit_slope(x, y):
    """Return the model, and its summary of the slope of the log odds of True."""
    model = SoftmaxRegression().fit(x[:, None], y)
    return model, slopes(model, reference=False).iloc[0]


def exact_slope(x, y, prior_sd):
    """Return a grid of slopes and their posterior masses, under the default prior."""
    slope, level = np.linspace(-0.5, 2.5, 301), np.linspace(-2, 2, 41)[:, None]
    scores = slope[:, None] * (x - np.median(x)) + level[..., None]
    # Each is the difference between two classes, and so has twice the variance.
    log_prior = -((slope / prior_sd) ** 2 + (level / 5) ** 2) / 4
    log_joint = log_expit(np.where(y, scores, -scores)).sum(2) + log_prior
    return slope, softmax(log_joint).sum(0)


def assert_exact(row, grid, mass):
    mean = mass @ grid
    sd = np.sqrt(mass @ (grid - mean) ** 2)
    assert row["mean"] == pytest.approx(mean, abs=0.2 * sd)
    assert row["sd"] == pytest.approx(sd, rel=0.15)
    assert mass[(row["lower"] < grid) & (grid < row["upper"])].sum() > 0.88


def trend(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    return x, rng.random(rows) < expit(x)


def test_an_unrelated_column_far_from_zero_is_seldom_found():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(40):
        _, row = fit_slope(rng.normal(7, 1, 500), rng.random(500) < expit(-3))
        alarms += found(row)
    assert alarms <= 6  # Two are expected, and more than six once in 300 runs.


@pytest.mark.parametrize("far", [100, 999, 1e6])
def test_a_far_row_that_agrees_with_the_trend_changes_nothing(far):
    x, y = trend(200)
    _, without = fit_slope(x, y)
    x, y = np.r_[x, far], np.r_[y, True]
    model, row = fit_slope(x, y)
    assert_exact(row, *exact_slope(x, y, model.prior_sd_[0]))
    assert row["mean"] == pytest.approx(without["mean"], abs=0.25 * without["sd"])
    assert row["sd"] == pytest.approx(without["sd"], rel=0.15)


@pytest.mark.parametrize(
    ("far", "inference"), [(100, "vmp"), (999, "vmp"), (1e6, "cautious")]
)
def test_nor_does_it_among_too_many_rows_to_sample(far, inference):
    x, y = trend(20_000)
    _, without = fit_slope(x, y)
    model, row = fit_slope(np.r_[x, far], np.r_[y, True])
    assert model.inference_ == inference
    assert row["mean"] == pytest.approx(without["mean"], abs=0.25 * without["sd"])
    assert row["sd"] == pytest.approx(without["sd"], rel=0.15)


def test_a_log_normal_column_keeps_its_slope():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 3, 500)
    y = rng.random(500) < expit(0.7 * x - 1)
    model, row = fit_slope(x, y)
    assert_exact(row, *exact_slope(x, y, model.prior_sd_[0]))
    assert row["mean"] == pytest.approx(0.7, abs=3 * row["sd"]) and row["sd"] < 0.15


@pytest.fixture
def years():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"year": rng.integers(2010, 2023, 2000)})
    return frame.assign(g=rng.choice(["a", "b"], 2000), luck=rng.logistic(size=2000))


@pytest.mark.parametrize("formula", ["y ~ {} * g", "y ~ C(g) * {}"])
def test_opposite_trends_over_the_years_are_both_found(years, formula):
    trends = np.where(years["g"] == "a", -0.15, 0.15)
    years["y"] = years["luck"] < trends * (years["year"] - 2016)
    raw, centred = (
        slopes(fit_formula(formula.format(year), years), False)
        for year in ("year", "center(year)")
    )
    raw, centred = (
        t[t["term"].str.contains("year")].iloc[:, 2:] for t in (raw, centred)
    )
    assert_allclose(raw, centred, atol=1e-4)
    assert (abs(raw["mean"] - [-0.15, 0.3]) < 3 * raw["sd"]).all() and found(raw).all()


def test_a_curve_over_the_years_is_found(years):
    years["y"] = years["luck"] < 0.05 * (years["year"] - 2016) ** 2 - 0.7
    raw, centred = (
        fit_formula(f"y ~ {year} + I({year}**2)", years)
        for year in ("year", "center(year)")
    )
    assert_allclose(raw.predict_proba(years), centred.predict_proba(years), atol=1e-4)
    curve, expected = (slopes(model, False).iloc[1] for model in (raw, centred))
    assert curve["sd"] == pytest.approx(expected["sd"], rel=1e-3)
    assert curve["mean"] == pytest.approx(0.05, abs=3 * curve["sd"]) and found(curve)


@pytest.mark.parametrize("dummies", [False, True])
def test_a_category_of_one_row_is_no_finding(dummies):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": [*"bcdefghijk", *"a" * 1990]})
    y = rng.integers(3, size=2000)
    if dummies:
        frame = pd.get_dummies(frame, drop_first=True)
        model = SoftmaxRegression().fit(frame, y)
    else:
        model = fit_formula("y ~ g", frame.assign(y=y))
    effects = model.effects(frame)
    assert len(effects) == 30 and not found(effects).any()
    assert not found(slopes(model)).any()


@pytest.mark.parametrize("sds", [(0.4, 1.2), (1.2, 0.4)])
def test_unequal_noise_gives_few_false_effects(sds):
    rng, group, alarms = np.random.default_rng(0), np.arange(60) // 50, []
    for _ in range(25):
        noise = np.take(sds, group)[:, None] * rng.normal(size=(60, 16))
        counts = rng.multinomial(2000, softmax(rng.normal(size=16) + noise, axis=1))
        alarms += list(found(slopes(SoftmaxRegression().fit(group[:, None], counts))))
    assert 0.01 < np.mean(alarms) < 0.09


@pytest.mark.parametrize(("total", "digits"), [(1, 16), (1, 2), (100, 16), (100, 1)])
def test_proportions_and_percentages_are_refused(total, digits):
    rng = np.random.default_rng(0)
    shares = (total * rng.dirichlet([5, 3, 1], 30)).round(digits)
    frame = pd.DataFrame(shares, columns=list("abc")).assign(x=rng.normal(size=30))
    with pytest.raises(ValueError, match="proportions or percentages.*the counts"):
        SoftmaxRegression().fit(frame[["x"]], shares)
    warnings.filterwarnings("ignore", "The counts in column .* are not whole numbers")
    with pytest.raises(ValueError, match="proportions or percentages.*the counts"):
        fit_formula("a + b + c ~ x", frame)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_each_interval_holds_most_of_the_exact_posterior(load):
    X, y = load(return_X_y=True)
    model = SoftmaxRegression().fit(X, y)
    exact = SoftmaxRegression(inference="mcmc", random_state=1).fit(X, y)
    assert_allclose(exact.prior_sd_, model.prior_sd_)
    coef, intercept = exact.sample(4000)
    draws = np.concatenate([intercept[..., None], coef], axis=2).reshape(4000, -1)
    lower, upper = model.summary()[["lower", "upper"]].to_numpy().T
    held = ((lower < draws) & (draws < upper)).mean(0)
    assert held.min() > 0.88 and held.mean() < 0.98


@pytest.mark.parametrize("size", [0.5, 0.15], ids=["dense", "weak"])
def test_intervals_cover_the_truth_in_raw_units(size):
    rng, covered = np.random.default_rng(0), []
    for _ in range(40):
        X, weights = rng.normal(size=(400, 6)), size * rng.normal(size=(3, 6))
        y = (X @ weights.T + rng.gumbel(size=(400, 3))).argmax(1)
        units = 10 ** rng.uniform(-3, 3, 6)
        table = slopes(SoftmaxRegression().fit((X + 20) * units, y))
        truth = ((weights - weights.mean(0)) / units).ravel()
        covered += list((table["lower"] < truth) & (truth < table["upper"]))
    assert 0.92 < np.mean(covered) < 0.98


def awkward_problems():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 2)), np.arange(30) % 3
    counts = rng.multinomial(40, rng.dirichlet([2, 2, 2], 30))
    return {
        "separable": (np.arange(30.0)[:, None], np.arange(30) // 10),
        "absent class": (X, pd.Categorical(y, range(4))),
        "absent class of counts": (X, np.c_[counts, 0 * y]),
        "constant column": (np.c_[X, np.full(30, 1996)], y),
        "only a constant column": (np.ones((30, 1)), y),
        "duplicate column": (X[:, [0, 1, 0]], y),
        "more columns than rows": (rng.normal(size=(9, 40)), y[:9]),
        "more columns than rows of counts": (rng.normal(size=(9, 40)), counts[:9]),
        "huge counts": (X, counts * 10**9),
        "one row a class": (X[:3], y[:3]),
        "one row of counts": (X[:1], counts[:1]),
    }


@pytest.mark.parametrize("name", awkward_problems())
def test_awkward_data_need_no_warning(name):
    X, y = awkward_problems()[name]
    model = SoftmaxRegression().fit(X, y)
    table = model.summary()
    assert model.converged_ and np.isfinite(table.iloc[:, 2:]).all(axis=None)
    assert ((table["lower"] < table["mean"]) & (table["mean"] < table["upper"])).all()
    chances = model.predict_proba(X)
    assert_allclose(chances.sum(1), 1)
    assert chances.min() > 0
