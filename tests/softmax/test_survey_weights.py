"""Survey weights, against weighted maximum likelihood and a bootstrap."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from niceneuron.softmax import fit_formula

BROAD = {"prior_scale": 30.0, "intercept_scale": 30.0}


@pytest.fixture
def survey():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    scores = np.outer(x, [0.8, -0.4, 0]) + rng.gumbel(size=(1500, 3))
    y = scores.argmax(1)
    return pd.DataFrame(
        {"y": y, "x": x, "w": 5000 * rng.lognormal(0.3 * (y == 0), 0.7)}
    )


def test_means_and_sds_match_a_bootstrap_of_respondents(survey):
    def estimate(rows):
        peer = LogisticRegression(C=1e6).fit(
            rows[["x"]].to_numpy(), rows["y"], rows["w"] / 5000
        )
        both = np.c_[peer.intercept_, peer.coef_]
        return (both[:2] - both[2]).ravel()

    again = [
        estimate(survey.sample(frac=1, replace=True, random_state=n))
        for n in range(200)
    ]
    found = fit_formula("y ~ x", survey, survey_weights="w", **BROAD).summary(0.95, 2)
    np.testing.assert_allclose(found["mean"], estimate(survey), atol=0.01)
    np.testing.assert_allclose(found["sd"], np.std(again, axis=0), rtol=0.2)


def test_the_scale_of_the_weights_does_not_matter(survey):
    model = fit_formula("y ~ .", survey, survey_weights="w")
    small = fit_formula("y ~ x", survey.assign(w=survey["w"] / 1e9), survey_weights="w")
    pd.testing.assert_frame_equal(model.summary(), small.summary())
    w = survey["w"]
    assert model.effective_size_ == pytest.approx(w.sum() ** 2 / (w**2).sum())
    logs = model.predict_log_proba(survey)[survey.index, survey["y"]]
    assert model.log_score(survey) == pytest.approx(np.average(logs, weights=w))


def test_grouped_respondents_give_the_same_fit(survey):
    rows = survey.assign(x=survey["x"].round(), w=survey["w"] // 4000 + 1)
    expected = fit_formula("y ~ x", rows, survey_weights="w").coef_sd_
    cells = rows.value_counts().reset_index()
    model = fit_formula(
        "y ~ x", cells, survey_weights="w", sample_weight=cells["count"]
    )
    np.testing.assert_allclose(model.coef_sd_, expected, atol=1e-6)
    counts = pd.crosstab([rows["x"], rows["w"]], rows["y"]).reset_index()
    model = fit_formula(". ~ x", counts, survey_weights="w", overdispersion=False)
    np.testing.assert_allclose(model.coef_sd_, expected, atol=1e-6)


def test_bad_weights_are_named(survey):
    def fit(first, **options):
        w = [first, *survey["w"][1:]]
        return fit_formula("y ~ x", survey.assign(w=w), survey_weights="w", **options)

    for value, message in [(-1, "negative"), (np.nan, "NaN"), ("?", "not numbers")]:
        with pytest.raises(ValueError, match=f"{message}.*'w'|'w'.*{message}"):
            fit(value)
    assert fit(np.nan, missing="drop").dropped_.tolist() == ["no value for w"]
    assert fit(0).dropped_.tolist() == ["a weight of zero"]
    with pytest.raises(ValueError, match="'weight'"):
        fit_formula("y ~ x", survey, survey_weights="weight")
    with pytest.raises(TypeError, match="name of a column"):
        fit_formula("y ~ x", survey, survey_weights=survey["w"])
