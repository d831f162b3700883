"""Bayesian softmax regression as a scikit-learn classifier."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from niceneuron._base import checks, limits
from niceneuron._base.checks import Array
from niceneuron._base.classifier import Classifier
from niceneuron._base.stored import all_or_nothing
from niceneuron._base.targets import place_of, read_target
from niceneuron.quality import warn_experimental
from niceneuron.softmax import _effects, _fit, _format1
from niceneuron.softmax._diagnostics import verdicts
from niceneuron.softmax._diagnostics.evidence import Data
from niceneuron.softmax._draws import sample_posterior
from niceneuron.softmax._posterior import Posterior
from niceneuron.softmax.bounds import BOUNDS


class Draws(NamedTuple):
    """Draws from the posterior."""

    coef: Array
    """(n, C, K)."""
    intercept: Array
    """(n, C)."""


class SoftmaxRegression(Classifier):
    """Multinomial regression with a Gaussian posterior, by message passing.

    Class c has the score ``coef_[c] @ x + intercept_[c]``, and the class
    probabilities are the softmax of the scores. One class is pinned at zero, and
    every other weight has an independent normal prior with mean zero. Features are
    used as given. That is Infer.NET's model. For real data consider ``symmetric``,
    ``standardise`` and, with counts, ``overdispersion``, which are in preview.

    Quality band: stable, except where a parameter says otherwise.

    Parameters
    ----------
    prior_scale : float, default=1.0
        The prior standard deviation of each coefficient.
    intercept_scale : float, default=1.0
        The prior standard deviation of each intercept.
    reference : label, optional
        The pinned class; by default the last of ``classes_``. It is part of the
        prior, so it changes the fit, most of all for rare classes. Inside
        ``cross_val_predict``, which recodes the labels, give its sorted position.
    classes : array-like, optional
        All the classes, including any that the data lack. It also names the
        columns of a table of counts that has no names.
    bound : {"tilted", "log", "bohning", "bouchard", "taylor"}, default="tilted"
        What stands in for the expected log-sum-exp. "tilted" and "log" are stable.
        "bohning" and "bouchard" are looser, and in preview. "taylor" is not a
        bound, and is experimental.
    covariance : {"corrected", "mean-field"}, default="corrected"
        "corrected" lets the classes vary together, as they do in the exact
        posterior. "mean-field" is Infer.NET's answer, with the same means and
        intervals that are too narrow.
    symmetric : bool, default=False
        Pin no class, so that the fit does not depend on what the classes are called.
        The weights are then stated from their average over the classes.
    standardise : bool, default=False
        Put the prior on centred columns of unit variance, so that the fit does not
        depend on their units. The results are still in those units.
    overdispersion : bool, default=False
        Add normal noise to each row's scores, with a learnt scale for each class, for
        counts that vary more than a multinomial's. The weights' posterior is then
        Student's t, and predictions include the noise. It implies ``symmetric``, and
        needs counts and the default ``bound`` and ``covariance``. The intercepts' prior
        moves to the columns' means, and widens if some class is very rare or common.
    inference : {"vmp", "mcmc"}, default="vmp"
        "mcmc" goes on to draw from the exact posterior by Hamiltonian Monte Carlo,
        and every method then answers from the draws. It is in preview, and takes
        neither ``overdispersion`` nor a mean-field ``covariance``.
    random_state : int, RandomState or None, default=0
        The seed of the sampler.
    tol : float, default=1e-5
        Stop when the steps are shorter than this many posterior standard deviations.
    max_iter : int, default=500
        The most iterations to take, and the most draws in each of MCMC's 32 chains.
    n_draws : int, optional
        How many fixed posterior draws predictions average over. By default 2048,
        falling to 256 as the classes grow from 128 to 1024, and none for a row
        whose scores are so certain that an expansion is within 0.001.
    progress : bool, default=False
        Whether to show a progress bar.
    device : str or torch.device, default="cpu"
        Where to compute. It must support float64. Only the CPU has been tested.

    Attributes
    ----------
    classes_ : ndarray of shape (C,)
        Sorted for labels, and in column order for counts.
    coef_ : ndarray of shape (C, K)
        The posterior means of the coefficients. The pinned class's are zero, and with
        none pinned they sum to zero over the classes.
    coef_sd_ : ndarray of shape (C, K)
        Their standard deviations, according to ``covariance``.
    intercept_ : ndarray of shape (C,)
        The posterior means of the intercepts.
    intercept_sd_ : ndarray of shape (C,)
        Their standard deviations.
    reference_ : label
        The pinned class, or None.
    noise_sd_ : ndarray of shape (C,)
        The standard deviation of each class's noise. Only with ``overdispersion``.
    r_hat_, ess_ : float
        The chains' largest split R-hat and smallest effective sample size. Only
        with ``inference="mcmc"``.
    elbo_ : float
        The lower bound on the log evidence, multinomial coefficients included.
    elbo_trace_ : ndarray of shape (``n_iter_``,)
        The ELBO after each iteration.
    n_iter_ : int
        The iterations taken on the whole of the data.
    converged_ : bool
        Whether the steps fell below ``tol``, or to the level of rounding error.
        With MCMC, whether the chains mixed.
    n_features_in_ : int
        The number of features, K.
    feature_names_in_ : ndarray of shape (K,)
        The columns' names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SoftmaxRegression().fit(X, y)
    >>> model.predict_proba(X[:1]).round(2)
    array([[0.98, 0.02, 0.  ]])
    >>> model.coef_sd_.shape
    (3, 4)
    """

    _posterior: Posterior

    def __init__(
        self,
        prior_scale: float = 1.0,
        intercept_scale: float = 1.0,
        *,
        reference: Any = None,
        classes: Any = None,
        bound: str = "tilted",
        covariance: str = "corrected",
        symmetric: bool = False,
        standardise: bool = False,
        overdispersion: bool = False,
        inference: str = "vmp",
        random_state: Any = 0,
        tol: float = 1e-5,
        max_iter: int = 500,
        n_draws: int | None = None,
        progress: bool = False,
        device: str | torch.device = "cpu",
    ) -> None:
        self.prior_scale = prior_scale
        self.intercept_scale = intercept_scale
        self.reference = reference
        self.classes = classes
        self.bound = bound
        self.covariance = covariance
        self.symmetric = symmetric
        self.standardise = standardise
        self.overdispersion = overdispersion
        self.inference = inference
        self.random_state = random_state
        self.tol = tol
        self.max_iter = max_iter
        self.n_draws = n_draws
        self.progress = progress
        self.device = device

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the posterior.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (N, K)
            The features.
        y : array-like of shape (N,), or array-like or sparse matrix of shape (N, C)
            One label a row, or each row's count of each class.
        sample_weight : array-like of shape (N,), optional
            How many times each row was seen, each time with noise of its own.

        Returns
        -------
        SoftmaxRegression
            This model.

        Warns
        -----
        FitWarning
            If the counts are overdispersed, a column defeats the prior, or the
            Gaussian is doubtful. The message names the option that cures it.
        """
        self._check_options()
        X, target, weights = self._read_training(X, y, sample_weight)
        if self.bound == "taylor":
            warn_experimental(
                'bound="taylor"',
                "it is not a bound, so the ELBO may exceed the log evidence, and it is "
                "poor where the posterior is wide.",
            )
        self.classes_, self._order = target.classes, target.order
        classes, pinned, self.reference_ = len(self.classes_), None, None
        if not (self.symmetric or self.overdispersion):
            named = self.classes_[-1] if self.reference is None else self.reference
            pinned = place_of(named, self.classes_)
            self.reference_ = self.classes_[pinned]
        free, corrected = classes - (pinned is not None), self.covariance == "corrected"
        limits.check_regression(X.shape[0], X.shape[1], classes, free, corrected)
        if self.inference == "mcmc":
            limits.check_sampler(X.shape[0], X.shape[1], free)
        data = Data.of(self._densify(X), target.counts(), weights)
        if self.overdispersion and data.counts.sum(0).max() < 1.01:
            raise ValueError(
                "overdispersion=True needs counts, but y has at most one in each row. "
                "Labels and proportions cannot show overdispersion: pass each "
                "sample's counts as a row, or use overdispersion=False."
            )

        found = _fit.fit(self, pinned, *map(self._tensor, data))
        self._posterior, self.converged_ = found.posterior, found.converged
        self.elbo_trace_ = np.array(found.trace)
        self.elbo_, self.n_iter_ = found.trace[-1], len(found.trace)
        if self.inference == "mcmc":
            seed = check_random_state(self.random_state).randint(2**31 - 1)
            self._posterior, (self.r_hat_, self.ess_) = sample_posterior(
                found.problem, found.posterior, self.max_iter, seed, self.progress
            )
            self.converged_ = not any(
                each.problem for each in verdicts.check_convergence(self)
            )
        means, sds = (part.cpu().numpy() for part in self._posterior.moments())
        self.coef_, self.intercept_ = means[:, :-1], means[:, -1]
        self.coef_sd_, self.intercept_sd_ = sds[:, :-1], sds[:, -1]
        if found.point.noise is not None:
            self.noise_sd_ = found.point.noise[:, 0].sqrt().cpu().numpy()
        verdicts.warn(self, data)
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return the (N, C) class probabilities, averaged over the posterior.

        The average is over fixed draws, or by an expansion where that is as good.
        It is repeatable, and a row's answer does not depend on the other rows.
        """
        rows = self._rows(X)
        average = self._posterior.predict(rows, self._n_draws(), self.n_draws is None)
        return average.cpu().numpy()

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[Array, Array]:
        """Return ``(lower, upper)``, each (N, C): the probabilities' central intervals.

        Each holds the share ``level`` of the posterior. With ``overdispersion`` they
        are for one new row, noise included.
        """
        _check_level(level)
        rows = self._rows(X)
        ends = self._posterior.predict_interval(rows, level, self._n_draws())
        lower, upper = ends.cpu().numpy()
        return lower, upper

    def summary(self, level: float = 0.95, reference: Any = None) -> pd.DataFrame:
        """Tabulate each weight's posterior.

        Parameters
        ----------
        level : float, default=0.95
            The share of the posterior between ``lower`` and ``upper``.
        reference : label, optional
            Restate the same fit as differences from this class.

        Returns
        -------
        DataFrame
            Columns ``class, term, mean, sd, lower, upper``. The intercept's term is
            ``"Intercept"``. A reference class, all zeros, is left out.
        """
        check_is_fitted(self)
        _check_level(level)
        reference = self.reference_ if reference is None else reference
        against = None if reference is None else place_of(reference, self.classes_)
        shown = self._order[self._order != against]
        terms = ["Intercept", *self._feature_names()]
        table = {"class": self._class_column(shown, len(terms))}
        table["term"] = terms * len(shown)
        posterior = self._posterior
        columns = *posterior.moments(against), *posterior.interval(level, against)
        for name, values in zip(["mean", "sd", "lower", "upper"], columns, strict=True):
            table[name] = values.roll(1, 1).cpu().numpy()[shown].ravel()
        return pd.DataFrame(table)

    def probability_bands(
        self, X: Any, along: str | int, level: float = 0.95
    ) -> pd.DataFrame:
        """Tabulate the class probabilities, with intervals, along one feature.

        Parameters
        ----------
        X : array-like of shape (N, K)
            The rows to predict: usually one feature varies and the rest are fixed.
        along : str or int
            The name or the position of the feature that varies.
        level : float, default=0.95
            The share of the posterior between ``lower`` and ``upper``.

        Returns
        -------
        DataFrame
            Columns ``value, class, probability, lower, upper``.
        """
        rows, names = self._read_features(X), self._feature_names()
        if along not in names and along not in range(-len(names), len(names)):
            raise ValueError(
                f"along={along!r} is not the name or the position of a feature "
                f"({checks.some(names)})."
            )
        column = names.index(along) if isinstance(along, str) else along
        return self._bands(X, rows[:, column], level)

    def sample(self, n: int, random_state: Any = 0) -> Draws:
        """Draw ``n`` sets of weights from the posterior.

        Returns the named tuple ``(coef, intercept)``, of shapes (n, C, K) and (n, C).
        ``random_state`` is a seed, a ``RandomState`` or None, as in scikit-learn.
        With ``overdispersion`` a row's scores are ``coef @ x + intercept`` plus
        ``noise_sd_`` times standard normals, which the draws do not include.
        """
        check_is_fitted(self)
        checks.check_number("n", n, 1, whole=True)
        size = len(self.classes_) * (self.n_features_in_ + 1)
        limits.check_draws(n, size, "Draw fewer at a time, with different seeds")
        seed = check_random_state(random_state).randint(2**31 - 1)
        weights = self._posterior.sample(int(n), seed).cpu().numpy()
        return Draws(weights[..., :-1], weights[..., -1])

    def effects(
        self, X: Any, level: float = 0.95, by: Any = None, sample_weight: Any = None
    ) -> pd.DataFrame:
        """Tabulate each column's effect on each class's probability, over these rows.

        Parameters
        ----------
        X : array-like of shape (N, K)
            The rows to average over. One column moves at a time, so use a formula
            for dummies or powers that belong together.
        level : float, default=0.95
            The share of the posterior between ``lower`` and ``upper``.
        by : str, list of str, or array-like of shape (N,), optional
            Columns of X, or a label for each row. Each group gets its own average.
        sample_weight : array-like of shape (N,), optional
            Each row's weight in the average.

        Returns
        -------
        DataFrame
            Columns ``feature, contrast, class, mean, sd, lower, upper``, after those
            of ``by``. The contrast is ``"slope"``, the change in probability for each
            unit, or ``"1 - 0"`` for a column of zeros and ones.
        """
        rows = self._read_features(X)
        return _effects.column_effects(self, rows, X, level, by, sample_weight)

    def diagnose(self, X: Any, y: Any, sample_weight: Any = None) -> pd.DataFrame:
        """Check the fit against the data that it was fitted to.

        It makes the checks behind the warnings of :meth:`fit`, and posterior
        predictive checks, which compare the data with simulated ones.

        Returns
        -------
        DataFrame
            Columns ``check, value, verdict, remedy``. The verdict is "ok" or
            "doubtful". A doubtful row's remedy says what is wrong, and what to do.
        """
        rows = self._read_features(X)
        counts = read_target(y, len(rows), self.classes_, fitted=True).counts()
        checks.check_same_rows(X=X, y=y, sample_weight=sample_weight)
        weights = checks.read_weights(sample_weight, len(rows))
        return verdicts.tabulate(self, Data.of(rows, counts, weights))

    def _bands(self, X: Any, values: Any, level: float) -> pd.DataFrame:
        lower, upper = self.predict_interval(X, level)
        columns = {"probability": self.predict_proba(X), "lower": lower, "upper": upper}
        return pd.DataFrame(
            {
                "value": np.tile(values, len(self._order)),
                "class": self._class_column(self._order, len(values)),
                **{name: p.T[self._order].ravel() for name, p in columns.items()},
            }
        )

    def _class_column(self, places: Array, repeats: int) -> pd.Categorical:
        codes = np.repeat(np.arange(len(places)), repeats)
        return pd.Categorical.from_codes(codes, pd.Index(self.classes_[places]))

    def _rows(self, X: Any) -> torch.Tensor:
        return self._tensor(self._read_features(X)).to(
            self._posterior.prior.free.device
        )

    def _tensor(self, array: Array) -> torch.Tensor:
        # torch takes neither read-only arrays nor reversed ones.
        if not array.flags.writeable or min(array.strides) < 0:
            array = array.copy()
        return torch.as_tensor(array, device=self.device)

    def _n_draws(self) -> int:
        prior, classes = self._posterior.prior, len(self.classes_)
        n = self.n_draws or 2 ** int(np.clip(18 - np.log2(classes), 8, 11))
        limits.check_draws(n, len(prior.free) * prior.size, "Lower n_draws")
        return n

    def _check_options(self) -> None:
        checks.check_choice("bound", self.bound, BOUNDS)
        checks.check_choice("covariance", self.covariance, ["corrected", "mean-field"])
        checks.check_choice("inference", self.inference, ["vmp", "mcmc"])
        for name in ("symmetric", "standardise", "overdispersion", "progress"):
            checks.check_choice(name, getattr(self, name))
        for name in ("symmetric", "overdispersion"):
            if getattr(self, name) and self.reference is not None:
                raise ValueError(
                    f"{name}=True pins no class, so it cannot be combined with "
                    f"reference={self.reference!r}. Leave that out, and restate the "
                    "fit against a class with summary(reference=)."
                )
        for option, chosen, name, needed in [
            ("overdispersion=True", self.overdispersion, "bound", "tilted"),
            ("overdispersion=True", self.overdispersion, "covariance", "corrected"),
            ("overdispersion=True", self.overdispersion, "inference", "vmp"),
            ('inference="mcmc"', self.inference == "mcmc", "covariance", "corrected"),
        ]:
            if chosen and getattr(self, name) != needed:
                raise ValueError(
                    f"{option} cannot be combined with {name}={getattr(self, name)!r}. "
                    f"Use {name}={needed!r}."
                )
        if self.n_draws is not None:
            checks.check_number("n_draws", self.n_draws, 16, whole=True)
        try:
            torch.zeros(1, dtype=torch.float64, device=self.device).item()
        except (RuntimeError, AssertionError, TypeError) as error:
            raise ValueError(
                f"device={self.device!r} cannot compute in float64 on this machine: "
                f"{error}"
            ) from error

    def _migrate(self, state: dict[str, Any], stored_format: int) -> dict[str, Any]:
        if stored_format > 1:
            return state
        return _format1.migrate(state, SoftmaxRegression().get_params())


def _check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level}.")
