"""The posterior against Infer.NET's, against NUTS's, and against the truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from niceneuron.softmax import SoftmaxRegression


def test_mean_field_is_infernets_answer(reference_case, case_name):
    case = reference_case(case_name)
    model = SoftmaxRegression.infer_net(covariance="mean-field").fit(case.X, case.y)
    answer = case.infernet
    coef_var = np.diagonal(answer["coef_cov"], axis1=1, axis2=2)
    for ours, theirs in [
        (model.coef_, answer["coef_mean"]),
        (model.intercept_, answer["intercept_mean"]),
        (model.coef_sd_, np.sqrt(coef_var)),
        (model.intercept_sd_, np.sqrt(answer["intercept_var"])),
    ]:
        assert_allclose(ours, theirs, rtol=0, atol=1e-5)
    assert model.elbo_ == pytest.approx(answer["elbo"], abs=1e-4)
    assert model.converged_ and model.n_iter_ < 25
    assert np.diff(model.elbo_trace_).min() > -1e-11 * abs(model.elbo_)


def test_corrected_is_close_to_nuts(reference_case, case_name):
    case = reference_case(case_name)
    model = SoftmaxRegression.infer_net().fit(case.X, case.y)
    mean = np.c_[case.nuts["coef_mean"], case.nuts["intercept_mean"]][:-1]
    sd = np.c_[case.nuts["coef_sd"], case.nuts["intercept_sd"]][:-1]
    allowed = 0.15 if case_name == "empty_class" else 0.06
    assert_allclose(np.c_[model.coef_sd_, model.intercept_sd_][:-1], sd, rtol=allowed)
    assert np.abs((np.c_[model.coef_, model.intercept_][:-1] - mean) / sd).max() < 0.25


@pytest.mark.filterwarnings("ignore::niceneuron.quality.ExperimentalWarning")
@pytest.mark.parametrize(
    ("bound", "elbo"),
    [
        ("tilted", -3140.81),
        ("log", -3150.08),
        ("bohning", -3154.19),
        ("bouchard", -9196.59),
        ("taylor", -3140.80),
    ],
)
def test_each_bound_reaches_infernets_elbo(reference_case, bound, elbo):
    case = reference_case("tutorial")
    model = SoftmaxRegression.infer_net(bound=bound).fit(case.X, case.y)
    assert model.converged_
    assert model.elbo_ == pytest.approx(elbo, abs=0.02)


def coverage(draw_problem, shape, repeats, **options):
    covered = []
    for seed in range(repeats):
        X, y, truth = draw_problem(*shape, seed=seed)
        table = SoftmaxRegression.infer_net(**options).fit(X, y).summary()
        truth = np.roll(truth, 1, axis=1)[:-1].ravel()
        covered.append((table["lower"] < truth) & (truth < table["upper"]))
    return np.mean(covered)


@pytest.mark.parametrize("shape", [(200, 6, 4, 10), (100, 4, 6, 1)])
def test_intervals_cover_the_truth(draw_problem, shape):
    assert 0.93 <= coverage(draw_problem, shape, 100) <= 0.97


def test_mean_field_intervals_do_not(draw_problem):
    assert coverage(draw_problem, (200, 6, 4, 10), 30, covariance="mean-field") < 0.88
