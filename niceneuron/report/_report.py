"""Everything that a report says about a fitted model, worked out once."""

import os
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from niceneuron._base.progress import progress_bar
from niceneuron._command.files import write_whole
from niceneuron._command.options import Options
from niceneuron.report import _effects, _notebook, _page
from niceneuron.report._curves import bends
from niceneuron.report._findings import judge
from niceneuron.report._rows import class_counts
from niceneuron.report._sections import SECTIONS
from niceneuron.report._validation import cross_validate
from niceneuron.softmax import FormulaRegression


class Source(NamedTuple):
    """Where the rows came from, and how to make the report again."""

    name: str = ""
    digest: str = ""
    command: str = ""
    notes: Sequence[str] = ()
    respell: Callable[[str], str] = str
    """Rewrites ``name=value`` in advice as the user must type it."""
    hints: Sequence[str] = ()
    """Advice for the terminal alone, since it names columns that were not used."""


class Report:
    """The findings of a fitted formula, and whether to believe them.

    Making one cross-validates the model, so it costs several more fits.

    Quality band: preview.

    Parameters
    ----------
    model : FormulaRegression
        From :func:`niceneuron.softmax.fit_formula`. It is reported as it was fitted.
        If it was fitted with ``sample_weight`` and then pickled, pass
        ``model.recall(data, sample_weight)``.
    data : pandas.DataFrame
        The table that it was given. Only the columns that it used are read.
    level : float, default=0.95
        The probability of every interval.
    folds, seed : int
        The cross-validation's shuffled split.
    reference : label, optional
        The class that coefficients are stated against. By default it is the model's
        ``reference_``. Without one it is the last, and counts are shown centred.
    progress : bool, default=False
        Whether to show a progress bar.
    source : optional
        What the command knows of the file.

    Attributes
    ----------
    verdict : tuple
        ``standing`` ("firm", "tentative" or "none"), ``headline`` and ``reason``.
    effects : pandas.DataFrame
        The model's effects, then those ``within`` each group of an interaction.
        ``reported`` marks the ones that the findings state.
    coefficients : pandas.DataFrame
        The model's summary, against ``reference``.
    validation : tuple
        The held-out ``scores``, the ``gain`` in log loss and its standard ``error``.
    checks : pandas.DataFrame
        The model's diagnosis.
    data, rows : pandas.DataFrame
        The model's columns: of every row, and of the rows that were fitted.

    Examples
    --------
    >>> from niceneuron.datasets import load_anes96
    >>> from niceneuron.softmax import fit_formula
    >>> data = load_anes96()
    >>> model = fit_formula("vote ~ selfLR", data)
    >>> Report(model, data).verdict.headline
    'The features help.'
    """

    def __init__(
        self,
        model: FormulaRegression,
        data: pd.DataFrame,
        *,
        level: float = 0.95,
        folds: int = 5,
        seed: int = 0,
        reference: Any = None,
        progress: bool = False,
        source: Source | None = None,
    ) -> None:
        Options.read(level=level, folds=folds, seed=seed)
        if not hasattr(model, "used_"):  # It has been pickled.
            model = model.recall(data)
        if len(data) != len(model.used_):
            raise ValueError(
                f"The model was given {len(model.used_):,} rows, and these are "
                f"{len(data):,}. Pass the table that it was fitted to."
            )
        self.model, self.level, self.seed = model, level, seed
        self.source = source or Source()
        self.percent = f"{100 * level:g}%"
        self.has_counts = len(model.response_) > 1
        self.quantity = "share" if self.has_counts else "probability"
        self.notes = [self.source.respell(note) for note in self.source.notes]

        weighted = [] if model.survey_weights is None else [model.survey_weights]
        labels = [
            n for n in (model.group_, model.strata, model.clusters) if n is not None
        ]
        needed = [*model.response_, *model.features_, *weighted, *labels]
        self.data = data[list(dict.fromkeys(needed))]
        self.rows = self.data[model.used_].reset_index(drop=True)
        for name in model.categories_:  # One gap turns a column of codes into floats.
            column = self.rows[name]
            if column.dtype.kind == "f" and (column == column.astype("int64")).all():
                self.rows[name] = column.astype("int64")
        # What is taken to be independent, and each row's place among those, from 0.
        self.unit, self.units = "row", np.arange(len(self.rows))
        if model.group_ is not None or model.clusters is not None:
            self.unit = "cluster" if model.group_ is None else "group"
            self.units = self.rows.groupby(labels, sort=False).ngroup().to_numpy()
        self.n_units = int(self.units.max()) + 1
        self.counts = class_counts(model, self.rows)
        weights = np.ones(len(self.rows)) if model.weights_ is None else model.weights_
        self.weights = weights
        # The model reads survey weights from the rows, but must be given any others.
        self.repeats = np.ones(len(weights)) if weighted else weights
        self.order: list[Hashable] = list(model.classes_[model.regression_._order])

        reference = model.reference_ if reference is None else reference
        self.centred = self.has_counts and reference is None
        self.reference = model.classes_[-1] if reference is None else reference
        self.coefficients = model.summary(level, self.reference)

        terms = model.design_matrix(self.rows)
        design, spreads = terms.to_numpy(), terms.std(ddof=0)
        self.steps = (10 ** np.floor(np.log10(spreads[spreads >= 100]))).to_dict()
        fits = min(folds, self.n_units) * (1 + bool(design.size)) * (len(design) > 1)
        with progress_bar("Checking", progress, fits + 2) as bar:
            self.checks = model.diagnose(self.rows, sample_weight=self.repeats)
            bar.update()
            try:
                self.effects = _effects.tabulate(model, self.rows, self.repeats, level)
            except ValueError as error:  # As for a term that depends on other rows.
                self.effects = _effects.nothing()
                self.notes.append(f"There are no effects on probabilities. {error}")
            bar.update()
            table = self.rows, design, self.counts.to_numpy(), weights, self.units
            self.validation = cross_validate(model, *table, folds, seed, bar.update)
        self._conclude(list(terms))

    def html(self) -> str:
        """Return the page: one file, which needs no network."""
        return _page.render(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. If that fails, whatever was at ``path`` is kept."""
        write_whole({os.fspath(path): self.html()})

    def show(self, *sections: str) -> None:
        """Show sections in a notebook; by default all of them.

        They are "findings", "effects", "probabilities", "coefficients", "groups",
        "checks", "rows" and "settings".
        """
        for name in sections or SECTIONS:
            if name not in SECTIONS:
                raise ValueError(f"{name!r} is not one of the sections {[*SECTIONS]}.")
            _notebook.display(SECTIONS[name][1](self))

    def _conclude(self, terms: list[str]) -> None:
        """Reach the verdict, and let it decide which effects are reported."""
        doubtful = self.checks[self.checks["verdict"] != "ok"]
        effects = self.effects
        clear = None if effects.empty else int(effects["clear"].sum())
        self.verdict = judge(self.validation, list(doubtful["check"]), clear, self.unit)
        effects["reported"] = effects["clear"] & (self.verdict.standing != "none")

        remedies = dict(zip(doubtful["remedy"], doubtful["check"], strict=True))
        if self.validation.outcome == "harms":
            cure = "Use fewer terms"
            if self.model.regression_.prior_scale != "auto":
                cure += ', or pass prior_scale="auto"'
            remedies[f"{cure}."] = "overfit"
        self.remedies = [
            (f"{check[0].upper()}{check[1:]}.", self.source.respell(remedy))
            for remedy, check in remedies.items()
        ]
        clearest = effects.groupby("feature", sort=False, observed=True)["z"].max()
        self.bends = {} if self.verdict.standing == "none" else bends(self, terms)
        self.ranked: list[Hashable] = sorted(
            self.model.features_,
            key=lambda name: (name not in self.bends, -clearest.get(name, 0.0)),
        )
