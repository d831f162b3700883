"""A fit that fails or is interrupted leaves no estimator half fitted."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.validation import check_is_fitted

from niceneuron.bpm import BayesPointMachine
from niceneuron.softmax import FormulaRegression, SoftmaxRegression
from niceneuron.topics import CorrelatedTopicModel

pytestmark = pytest.mark.filterwarnings("ignore::niceneuron.softmax.FitWarning")

X = pd.DataFrame(np.random.default_rng(0).poisson(2, (40, 4)), columns=list("abcd"))
Y = np.arange(40) % 3
MODELS = [
    SoftmaxRegression(),
    FormulaRegression("y ~ a + b"),
    BayesPointMachine(),
    CorrelatedTopicModel(2, tol=0.1),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda m: type(m).__name__)


def assert_unfitted(model):
    assert [name for name in vars(model) if name.endswith("_")] == []
    with pytest.raises(NotFittedError):
        check_is_fitted(model)
    with pytest.raises(NotFittedError):
        (model.predict if hasattr(model, "predict") else model.transform)(X)


@each_model
def test_a_refit_that_is_refused(model):
    model = clone(model).fit(X, Y)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X.assign(a=np.nan, e=1), Y)
    assert_unfitted(model)
    check_is_fitted(model.fit(X, Y))


@each_model
def test_a_refit_that_fails_at_its_last_step(model):
    model = clone(model).fit(X, Y).set_params(max_iter=1, tol=0)
    with warnings.catch_warnings(), pytest.raises(ConvergenceWarning):
        warnings.simplefilter("error", ConvergenceWarning)
        model.fit(X, Y)
    assert_unfitted(model)


@pytest.mark.parametrize("model", MODELS[:2], ids=["estimator", "formula"])
def test_an_interrupted_sampler(model, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    model = clone(model).fit(X, Y).set_params(inference="mcmc")
    monkeypatch.setattr("torch.Generator", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    assert_unfitted(model)


def test_a_refit_keeps_nothing_of_the_last_fit():
    model = SoftmaxRegression(overdispersion=True).fit(X[["a"]], X)
    model.set_params(overdispersion=False).fit(X[["a"]].to_numpy(), X)
    assert not {"noise_sd_", "feature_names_in_"} & vars(model).keys()


@each_model
def test_a_warning_points_at_the_line_that_called_fit(model):
    with pytest.warns(ConvergenceWarning) as caught:
        clone(model).set_params(max_iter=1, tol=0).fit(X, Y)
    files = {w.filename for w in caught if w.category is ConvergenceWarning}
    assert files == {__file__}
