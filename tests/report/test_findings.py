"""What a report claims: the right numbers, and no more than its verdict allows."""

import itertools
import json
import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, sem
from sklearn.base import clone
from sklearn.model_selection import KFold

from niceneuron.report import Report, _curves
from niceneuron.report._effects import stand_out
from niceneuron.report._findings import findings, judge
from niceneuron.report._record import settings
from niceneuron.report._validation import Validation
from niceneuron.softmax import SoftmaxRegression, fit_formula


def said(report):
    return str(findings(report))


def test_a_sentence_gives_the_difference_in_shares(report_on):
    rows = (
        [("no", "a")] * 800 + [("yes", "a")] * 200 + [("no", "b"), ("yes", "b")] * 500
    )
    frame = pd.DataFrame(rows, columns=["y", "g"]).replace({"a": "x - y"})
    text = said(report_on(frame, "y ~ g"))
    pattern = (
        r"“x - y” rather than “b”, the average probability of “no” is (\S+) points "
    )
    found = re.search(pattern + r"higher \((\S+) to ([\d.]+)\)", text).groups()
    reach = 196 * np.sqrt((0.8 * 0.2 + 0.5 * 0.5) / 1000)
    np.testing.assert_allclose(
        np.array(found, float), [30, 30 - reach, 30 + reach], atol=0.4
    )


@pytest.fixture
def cells():
    return pd.DataFrame(
        {
            "arm": ["A", "B", "A", "B"],
            "dev": ["big", "big", "small", "small"],
            "yes": [5000, 6000, 100, 40],
            "no": [45000, 44000, 400, 460],
        }
    )


def test_a_saturated_table_names_the_option_for_independent_people(cells):
    def remedies(formula):
        return fit_formula(formula, cells).diagnose(cells).set_index("check")["remedy"]

    assert "overdispersion=False" in remedies("yes + no ~ arm * dev")["replication"]
    assert "replication" not in remedies("yes + no ~ arm + dev")


def test_counts_without_noise_give_the_effect_and_the_curve_of_their_people(cells):
    model = fit_formula("yes + no ~ arm * dev", cells, overdispersion=False)
    report = Report(model, cells, folds=2)
    assert report.effects["reported"][0]
    assert report.effects["mean"][0] == pytest.approx(0.0186, abs=5e-4)
    everyone = np.ones(4, bool)
    curve = _curves._averages(report, everyone, "arm", pd.Index(["A", "B"]))
    rings = _curves._shares(report, everyone, "arm", 0, ["yes", "no"])
    np.testing.assert_allclose(curve["probability"], rings["share"], atol=5e-4)


def test_units_change_the_step_and_nothing_else(report_on, survey):
    years = said(report_on(survey, "party ~ age"))
    other = said(
        report_on(survey.assign(age=survey["age"] * 1000 + 5e6), "party ~ age")
    )
    assert "When age is 10 higher" in years
    assert other == years.replace("is 10 higher", "is 10,000 higher")


def test_opposite_slopes_are_told_by_group(report_on):
    rng = np.random.default_rng(0)
    x, side = rng.normal(0, 2, 400), np.arange(400) % 2 * 2 - 1
    frame = pd.DataFrame({"x": x, "g": np.where(side > 0, "up", "down")})
    frame["y"] = np.where(side * x > rng.logistic(size=400), "a", "b")
    text = said(report_on(frame, "y ~ x * g"))
    assert re.search(r"where g is “up”, when x is 1 higher,[^(]*“a”[^(]*higher", text)
    assert re.search(r"where g is “down”, when x is 1 higher,[^(]*“a”[^(]*lower", text)


def test_a_curve_with_no_average_slope_is_still_a_finding(report_on):
    x = np.linspace(-2, 2, 400)
    chosen = x**2 - 1 > np.random.default_rng(0).logistic(size=400)
    frame = pd.DataFrame({"x": x, "y": np.where(chosen, "ends", "middle")})
    text = said(report_on(frame, "y ~ x + I(x**2)"))
    assert "rises and then falls for “middle”" in text
    assert "No clear average effect" not in text


def test_noise_has_intervals_that_miss_zero_but_no_findings(report_on):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 20))).add_prefix("x")
    report = report_on(frame.assign(y=rng.choice(list("abcd"), 300)), "y ~ .")
    assert (report.effects["lower"] * report.effects["upper"] > 0).any()
    assert not report.effects["reported"].any()
    assert report.verdict.standing == "none"
    assert "points" not in said(report)


@pytest.mark.parametrize(
    ("outcome", "gain"),
    [("helps", 1), ("unclear", 1), ("unclear", -1), ("harms", -1), ("few rows", -1)],
)
def test_the_verdict_follows_the_documented_table(outcome, gain):
    test = Validation(pd.DataFrame(), gain, 1.0, 5, outcome)
    expected = {
        ("helps", 1): ["firm", "tentative"],
        ("unclear", 1): ["tentative", "none"],
        ("few rows", -1): ["tentative", "none"],
    }.get((outcome, gain), ["none", "none"])
    assert [judge(test, doubts, 3).standing for doubts in ([], ["x"])] == expected


def test_the_bar_rises_with_the_number_of_effects():
    def clear(*z):
        mean, reach = np.array(z), norm.ppf(0.975)
        table = pd.DataFrame(
            {"mean": mean, "lower": mean - reach, "upper": mean + reach}
        )
        return stand_out(table, 0.95)[1].tolist()

    assert clear(-2.2) == [True]
    assert clear(4, -2.2, *[0.1] * 18) == [True] + [False] * 19


@pytest.mark.filterwarnings("ignore:The posterior may be far from Gaussian")
def test_the_scores_are_those_of_a_plain_loop(report_on, survey, few_draws):
    report = report_on(survey, "party ~ age * region", inference="vmp", folds=3, seed=4)
    losses = np.empty((2, len(survey)))
    folds = KFold(3, shuffle=True, random_state=4).split(survey)
    models = enumerate(["party ~ 1", "party ~ age * region"])
    for (i, formula), (train, test) in itertools.product(models, folds):
        fit = clone(report.model).set_params(formula=formula, n_draws=256)
        fit.fit(survey.iloc[train])
        chosen = survey[["party"]].to_numpy()[test] == fit.classes_
        losses[i, test] = -fit.predict_log_proba(survey.iloc[test])[chosen]
    scores, _, error, _, outcome = report.validation
    np.testing.assert_allclose(scores["log loss"], losses.mean(1), atol=1e-4)
    assert error == pytest.approx(sem(losses[0] - losses[1]), rel=0.01)
    assert outcome == "helps"


def test_counts_do_not_depend_on_the_order_of_the_classes(report_on, overdispersed):
    first = report_on(overdispersed, ". ~ arm")
    second = report_on(overdispersed[[*"fedcba", "arm"]], ". ~ arm")
    assert re.search("the average share of “a” is [\\d.]+ points higher", said(first))
    one, other = (
        r.effects.set_index("class").loc[list("abcdef")] for r in (first, second)
    )
    np.testing.assert_allclose(one["mean"], other["mean"], atol=0.005)
    assert one["reported"].tolist() == other["reported"].tolist()


def test_intervals_that_are_too_narrow_give_no_findings(report_on, overdispersed):
    overdispersed["arm"] = np.repeat(["early", "late"], 20)
    assert not report_on(overdispersed, ". ~ arm").effects["clear"].any()
    report = report_on(overdispersed, ". ~ arm", overdispersion=False)
    assert report.effects["clear"].any()
    assert not report.effects["reported"].any()
    assert "-p overdispersion True" in said(report)


def test_the_size_of_survey_weights_does_not_matter(report_on, survey):
    weights = 1 + survey.index % 3
    small, large = (
        report_on(survey.assign(w=weights * size), "party ~ age", survey_weights="w")
        for size in (1, 5000)
    )
    assert said(small) == said(large)
    assert small.validation.error == pytest.approx(large.validation.error)


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"reference": "$5-$10", "prior_scale": "auto", "inference": "auto"},
        {"reference": "$5-$10", "symmetric": False},
        {"prior_scale": 0.2, "intercept_scale": 0.1},
    ],
)
def test_the_options_are_the_estimators(report_on, survey, few_draws, given):
    report = report_on(survey, "party ~ age + region", **given)
    model = fit_formula("party ~ age + region", survey, **given)
    assert report.model.regression_.get_params() == model.regression_.get_params()
    expected = model.summary(reference=given.get("reference", "None"))
    pd.testing.assert_frame_equal(report.coefficients, expected)
    assert ("is pinned" in str(settings(report))) == ("symmetric" in given)
    assert ("learnt" in str(settings(report))) == ("intercept_scale" not in given)


@pytest.mark.parametrize("noisy", [True, False])
def test_folds_keep_the_choice_about_noise_and_never_sample(
    overdispersed, monkeypatch, few_draws, noisy
):
    options = {} if noisy else {"inference": "mcmc", "max_iter": 20}
    with warnings.catch_warnings(action="ignore"):
        model = fit_formula("b + c ~ arm", overdispersed, **options)
    folds, predict = [], SoftmaxRegression.predict_log_proba

    def spy(fold, X):
        folds.append((fold.inference_, hasattr(fold, "noise_sd_")))
        return predict(fold, X)

    monkeypatch.setattr(SoftmaxRegression, "predict_log_proba", spy)
    stated = str(settings(Report(model, overdispersed, folds=2)))
    assert folds == [("vmp", noisy)] * 4
    assert ("noise of sd" in stated, "MCMC" in stated) == (noisy, not noisy)


def test_rare_categories_with_no_effect_give_no_finding():
    rng = np.random.default_rng(0)
    places = [f"rare {i}" for i in range(10)] + ["city", "town"] * 995
    frame = pd.DataFrame({"g": places, "x": rng.normal(size=2000)})
    frame["y"] = np.where(frame["x"] > rng.logistic(size=2000), "a", "b")
    report = Report(fit_formula("y ~ x + g", frame), frame, folds=2)
    assert report.verdict.standing == "firm"
    assert set(report.effects.query("clear")["feature"]) == {"x"}


def test_a_model_needs_the_table_that_it_was_fitted_to(survey):
    with pytest.raises(ValueError, match="given 150 rows, and these are 9"):
        Report(fit_formula("party ~ 1", survey), survey.head(9))


def test_a_report_on_a_released_pickle(few_draws):
    folder = Path(__file__).parents[1] / "released" / "format2"
    model = pickle.loads((folder / "formula_counts.pkl").read_bytes())
    rows = json.loads((folder / "expected.json").read_text())["formula_counts"]["input"]
    frame = pd.DataFrame(rows).sample(len(model.used_), replace=True, random_state=0)
    assert "fixed at 1" in str(settings(Report(model, frame, folds=2)))
