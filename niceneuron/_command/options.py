"""The report's options: one table for the flags, the parameters and their checks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Self

FILE, MODEL, PAGE = "reading the file", "the model", "the report"


def switch(value: Any) -> bool:
    """Read a yes or a no, however a command line spelt it."""
    word = str(value).lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise ValueError("True or False")
    return word in ("true", "yes", "1")


def several(value: Any) -> list[str]:
    """Read one text, or a list of them."""
    values = value if isinstance(value, list | tuple) else [value]
    return [str(each) for each in values if each != ""]


def _number(kind: type, low: float, high: float, wanted: str) -> Callable[[Any], Any]:
    def read(value: Any) -> Any:
        try:
            number = kind(str(value))
        except ValueError:
            raise ValueError(wanted) from None
        if not low < number < high:
            raise ValueError(wanted)
        return number

    return read


def _or_auto(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: value if value == "auto" else read(value)


def _lines(value: Any) -> int | list[int]:
    line = _number(int, -1, math.inf, "a number of lines, or a list such as 1,2")
    text = str(value).strip()
    if text.isdigit():
        return line(text)
    return [line(each) for each in text.strip("[](),").split(",")]


_scale = _number(float, 0, math.inf, "a positive number")


def _option(group: str, default: Any, read: Any, value: str, meaning: str) -> Any:
    details = {"group": group, "read": read, "value": value, "meaning": meaning}
    return field(default=default, metadata=details)


@dataclass(frozen=True)
class Options:
    """Every option of a report. A default of None means "not given".

    The model's options have no defaults or rules here: those are the estimator's.
    """

    # fmt: off
    sep: str | None = _option(FILE, None, str, "CHAR",
        r"what separates the columns; '\t' is a tab (default: found from the file)")
    decimal: str = _option(FILE, ".", str, "CHAR", "the decimal mark")
    thousands: str | None = _option(FILE, None, str, "CHAR",
        "the mark that groups thousands")
    quotechar: str | None = _option(FILE, None, str, "CHAR",
        "the mark that quotes cells; '' for none (default: found from the file)")
    encoding: str = _option(FILE, "utf-8", str, "NAME", "such as cp1252 or utf-16")
    skiprows: int | list[int] = _option(FILE, 0, _lines, "N",
        "lines above the header; or the lines to skip, counted from 0, as in 1,2")
    row_names: bool = _option(FILE, False, switch, "",
        "each row starts with a name that the header lacks, as R writes them")
    sheet: str | None = _option(FILE, None, str, "NAME", "the sheet of a workbook")
    text: list[str] | None = _option(FILE, None, several, "COLUMN",
        "keep this column as text; may be repeated")
    na_values: list[str] | None = _option(FILE, None, several, "TEXT",
        "what is missing besides an empty cell, in place of NA; may be repeated")

    survey_weights: str | None = _option(MODEL, None, str, "COLUMN",
        "the column of sampling weights")
    clusters: str | None = _option(MODEL, None, str, "COLUMN",
        "the column of a survey's primary sampling units, which may be numbered afresh "
        "in each stratum")
    strata: str | None = _option(MODEL, None, str, "COLUMN", "the column of its strata")
    reference: str | None = _option(MODEL, None, str, "CLASS",
        "state the coefficients against this class")
    prior_scale: float | str | None = _option(MODEL, None, _or_auto(_scale), "SD",
        "fix the prior sd of a coefficient, for one unit of its standardised column, "
        "in place of learning it")
    intercept_scale: float | None = _option(MODEL, None, _scale, "SD",
        "the prior sd of an intercept")
    symmetric: bool | None = _option(MODEL, None, switch, "",
        "give every class the same prior; or else pin the reference, or the last")
    standardise: bool | None = _option(MODEL, None, switch, "",
        "put the prior on centred, scaled columns; or else on the columns as given")
    overdispersion: bool | str | None = _option(MODEL, None, _or_auto(switch), "",
        "let rows of counts vary more than chance allows; turn it off if every count "
        "is an independent person")
    inference: str | None = _option(MODEL, None, str, "{auto,vmp,mcmc}",
        "vmp is a Gaussian, mcmc samples, and auto keeps the Gaussian if it is sound")
    covariance: str | None = _option(MODEL, None, str, "{corrected,mean-field}",
        "mean-field fits larger problems, but is too sure")
    max_iter: int | None = _option(MODEL, None, _number(int, 0, math.inf, "1 or more"),
        "N", "the most iterations of a fit")

    level: float = _option(PAGE, 0.95, _number(float, 0, 1, "like 0.95"), "P",
        "the probability of every interval")
    folds: int = _option(PAGE, 5, _number(int, 1, math.inf, "2 or more"), "N",
        "the folds of the cross-validation")
    seed: int = _option(PAGE, 0, _number(int, -1, 2**32, "a whole number below 2**32"),
        "N", "the seed of its shuffle")
    save: str | None = _option(PAGE, None, str, "CSV",
        "a new file for the whole table of coefficients")
    save_effects: str | None = _option(PAGE, None, str, "CSV",
        "a new file for the whole table of effects")
    # fmt: on

    @classmethod
    def read(cls, **given: Any) -> Self:
        """Convert what was typed. None leaves the default, as "" mostly does."""
        readers = {option.name: option.metadata["read"] for option in fields(cls)}
        values = {}
        for name, value in given.items():
            if name not in readers:
                raise TypeError(f"A report has no option {name!r}.")
            try:
                if value is not None and (value != "" or name == "quotechar"):
                    values[name] = readers[name](value)
            except ValueError as wanted:
                raise ValueError(f"{name}= must be {wanted}, not {value!r}.") from None
        return cls(**values)

    def given(self, *groups: str) -> dict[str, Any]:
        """Return the options of these groups that are not at their defaults."""
        return {
            option.name: getattr(self, option.name)
            for option in fields(self)
            if option.metadata["group"] in groups
            and getattr(self, option.name) != option.default
        }
