"""From a file and a formula to a report, and from a report to the saved tables."""

import hashlib
import re
import shlex
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from tqdm import tqdm

from niceneuron._base.checks import select, some
from niceneuron._command.example import FORMULA, NOTE, example
from niceneuron._command.files import locate
from niceneuron._command.grouping import hints
from niceneuron._command.options import FILE, MODEL, PAGE, Options
from niceneuron._command.spelling import flag, respell
from niceneuron.tables import read_table

if TYPE_CHECKING:
    from niceneuron.report import Report
    from niceneuron.softmax import FormulaRegression

# What a spreadsheet would take for a formula. A signed number is not one.
_FORMULA_START = re.compile(r"^(?![+-]\d+(?:\.\d+)?\Z)(?=\s*[=+\-@]|[\t\r])")


def run(
    path: str | None,
    formula: str,
    options: Options,
    spell: Callable[..., str],
    progress: bool,
) -> "Report":
    """Read, fit and check. With no ``path``, use the book's example.

    ``spell`` writes an option as the user must type it.
    """
    # On a terminal only, and wiped afterwards, so that an error stands alone.
    passing = tqdm(bar_format="{desc}", leave=False, disable=None if progress else True)
    with passing, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        if path is None:
            data, formula = example(), formula or FORMULA
        else:
            passing.set_description_str("Reading…")
            data = _read(path, formula, options)
        passing.set_description_str("Fitting…")
        try:
            model = _fit(formula, data, options)
        except ValueError as error:
            if path is None:
                raise ValueError(f"{NOTE} {error}") from None
            raise

    from niceneuron.report._report import Report, Source

    source = Source("the book's example", respell=partial(respell, spell=spell))
    if path is not None:
        source = source._replace(**_provenance(path, formula, options))
    notes = [NOTE] * (path is None and formula != FORMULA) + _notes(caught, model)
    return Report(
        model,
        data,
        level=options.level,
        folds=options.folds,
        seed=options.seed,
        progress=progress,
        source=source._replace(notes=notes, hints=hints(model, data, spell)),
    )


def saved_tables(report: "Report", options: Options) -> dict[str, str]:
    """Return the text of each CSV file that was asked for."""
    columns = ["feature", "contrast", "within", "class", "mean", "sd", "lower", "upper"]
    tables = [
        (options.save, report.coefficients),
        (options.save_effects, report.effects[[*columns, "reported"]]),
    ]
    return {name: _csv(table) for name, table in tables if name is not None}


def _read(path: str, formula: str, options: Options) -> pd.DataFrame:
    data = read_table(path, **options.given(FILE))
    if not formula.strip():
        raise ValueError(
            'Give a formula too, such as "choice ~ age + region". The columns are '
            f"{some(data.columns, 40)}."
        )
    return data


def _fit(formula: str, data: pd.DataFrame, options: Options) -> "FormulaRegression":
    """Fit with the options that were given, and leave the rest to the estimator."""
    from niceneuron.softmax import fit_formula
    from niceneuron.softmax._formula.parser import parse

    given = options.given(MODEL)
    for role in ("clusters", "strata"):  # With its "=", the error names the option.
        select(data, [given[role]] if role in given else [], f"{role}=")
    if options.reference is not None:
        response = parse(formula, data.columns).response
        labels = response if len(response) > 1 else data[response[0]].dropna().unique()
        given["reference"] = _find(options.reference, list(labels))
    return fit_formula(formula, data, missing="drop", **given)


def _find(typed: str, labels: list[Any]) -> Any:
    """Match a class as it was typed: a command line cannot tell 1 from "1"."""
    named = {str(label): label for label in labels}
    numbers = {label: label for label in labels if pd.api.types.is_number(label)}
    found = named.get(typed, numbers.get(pd.to_numeric(typed, errors="coerce")))
    if found is None:
        raise ValueError(
            f"reference={typed!r} is not one of the classes ({some(named, 12)})."
        )
    # One missing value turns a column of codes into floats.
    return int(found) if isinstance(found, float) and found.is_integer() else found


def _notes(
    caught: list[warnings.WarningMessage], model: "FormulaRegression"
) -> list[str]:
    """Keep the warnings that bear on the fit: an unused column must appear nowhere."""
    from sklearn.exceptions import ConvergenceWarning

    from niceneuron.softmax import FitWarning

    used = {None, *model.response_, *model.features_, model.group_}
    used |= {model.survey_weights, model.clusters, model.strata}
    kept = [
        str(each.message)
        for each in caught
        if issubclass(each.category, UserWarning)
        # The report's checks say these again.
        and not issubclass(each.category, FitWarning | ConvergenceWarning)
        and getattr(each.message, "column", None) in used
    ]
    return list(dict.fromkeys(kept))


def _provenance(path: str, formula: str, options: Options) -> dict[str, Any]:
    """Name the file, though not its folder, and write the command that reads it."""
    file, name = locate(path), Path(path).name
    given = options.given(FILE, MODEL, PAGE)
    flags = [flag(key, given[key]) for key in given if not key.startswith("save")]
    words = shlex.join(["niceneuron", "report", name, formula])
    return {
        "name": name,
        "digest": hashlib.sha256(file.read_bytes()).hexdigest()[:16],
        "command": " ".join([words, *flags]),
    }


def _csv(table: pd.DataFrame) -> str:
    """Write a table. An apostrophe keeps a spreadsheet from running a label."""
    text = table.select_dtypes(exclude=["number", "bool"]).astype(object)
    safe = text.map(lambda cell: _FORMULA_START.sub("'", str(cell)))
    return table.assign(**safe).to_csv(index=False, lineterminator="\n")
