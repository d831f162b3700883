"""Parse a formula against a table's column names.

formulaic evaluates terms as Python, and finds columns among Python's names. So
it is given an alias for every column. A name from a file then never reaches
``eval``, cannot hide a function (a column ``C`` or ``scale``), and may hold any
character but a backtick.
"""

import re
import tokenize as python
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Operator, OrderedSet, Term, Token

from niceneuron._base.checks import some
from niceneuron.softmax._formula.names import ALIAS, Names

MAX_TERMS = 10_000
# Many products can be one term, so they have a limit of their own.
MAX_PRODUCTS = 200_000

_WHOLE_COLUMN = re.compile(rf"(C\()?({ALIAS.pattern})(?(1)[,)].*)")
_GROUP = re.compile(r"([~+]\s*)\(\s*1\s*\|\s*([\w.]+)\s*\)(?=\s*([-+]|$))")
_Kind = Token.Kind


@dataclass(frozen=True)
class Parsed:
    """A formula whose columns go by aliases."""

    names: dict[str, Hashable]
    """The column for which each alias stands."""
    response: list[Hashable]
    forced: bool
    """Whether the response is written ``C(y)``."""
    right: SimpleFormula
    group: Hashable = None
    """The column in ``(1 | column)``."""

    def features(self, code: Any = None) -> dict[str, Hashable]:
        """Return, by alias, the columns in ``code`` or on the right of the ``~``."""
        found = ALIAS.findall(str(self.right if code is None else code))
        return {alias: self.names[alias] for alias in found}

    def restore(self, text: Any) -> str:
        """Put the columns' own names back into a term or a message."""
        return ALIAS.sub(lambda m: str(self.names.get(m[0], m[0])), str(text))


def whole_column(factor: Any) -> tuple[str | None, bool]:
    """For a factor ``x`` or ``C(x)``, return x's alias and whether it has ``C``."""
    match = _WHOLE_COLUMN.fullmatch(str(factor))
    return (match[2], bool(match[1])) if match else (None, False)


def parse(
    formula: str,
    columns: Iterable[Hashable],
    *,
    apart: Sequence[Hashable] | None = None,
    spare: Collection[Hashable] = (),
) -> Parsed:
    """Split a formula into its response and its terms, and check its names.

    ``apart`` is the columns of a response that is not in the table; if it has no
    names, it is empty and the formula gives them. A dot leaves out ``spare``.
    """
    if not isinstance(formula, str) or "~" not in formula:
        raise ValueError(
            f"A formula looks like 'y ~ x1 + x2', and {formula!r} does not."
        )
    names = Names(formula, dict.fromkeys([*columns, *(apart or [])]))
    try:
        group = _take_group(names)
        left, right = _sides(names)
        code = " ".join(_write(token, names) for token in right)
        named = set(ALIAS.findall(code))
        pool = [a for a, name in names.columns.items() if name not in (*spare, group)]
        rest = [a for a in pool if a not in named]
        if apart:
            rest = [a for a in pool if names.columns[a] in apart]
        response, forced = _response(left, names, rest, apart == [])
        others = [alias for alias in pool if alias not in response]
        terms = Formula.from_spec(
            code,
            parser=DefaultFormulaParser(operator_resolver=_Bounded()),
            context={"__formulaic_variables_available__": others},
        )
    except (FormulaicError, SyntaxError, python.TokenError) as error:
        reason = ALIAS.sub(lambda m: str(names.columns.get(m[0])), str(error))
        reason = names.typed(reason.partition("\n")[0])
        raise ValueError(f"Cannot read the formula {formula!r}: {reason}") from None
    if not isinstance(terms, SimpleFormula) or "1" not in map(str, terms):
        raise ValueError(
            "The model always has an intercept, so remove '- 1' or '+ 0' from the "
            "formula. To hold it near zero, pass a small intercept_scale."
        )
    parsed = Parsed(names.columns, [*response.values()], forced, terms, group)
    if both := [
        n for n in (*parsed.features().values(), group) if n in parsed.response
    ]:
        raise ValueError(f"Column {some(both)} is on both sides of the formula.")
    return parsed


class _Bounded(DefaultOperatorResolver):
    """formulaic's operators, where crossing stops before it makes too many terms."""

    @property
    def operators(self) -> list[Operator]:
        bounded: dict[str, Any] = {
            ":": _cross,
            "*": lambda left, right: left | right | _cross(left, right),
            "**": _power,
            "^": _power,
        }
        return [
            Operator(
                each.symbol,
                arity=2,
                precedence=each.precedence,
                associativity=each.associativity,
                to_terms=bounded[each.symbol],
            )
            if each.symbol in bounded
            else each
            for each in super().operators
        ]


def _cross(left: OrderedSet, right: OrderedSet) -> OrderedSet:
    terms: dict[Term, None] = {}
    for done, (a, b) in enumerate(product(left, right), 1):
        terms[a * b] = None
        if len(terms) > MAX_TERMS or done > MAX_PRODUCTS:
            raise ValueError(
                f"The formula's interactions are past the limit of {MAX_TERMS:,} terms "
                f"(or {MAX_PRODUCTS:,} products of terms). Cross fewer columns, or "
                "only in pairs: (a + b + c)**2."
            )
    return OrderedSet(terms)


def _power(base: OrderedSet, exponent: OrderedSet) -> OrderedSet:
    times = " ".join(map(str, exponent))
    if not times.isdecimal() or int(times) == 0:
        raise FormulaicError("The right of ** must be a positive whole number.")
    terms = base
    for _ in range(int(times) - 1):
        terms, last = _cross(terms, base), terms
        if len(terms) == len(last):
            break
    return terms


def _take_group(names: Names) -> Hashable:
    """Take any ``(1 | column)`` out of the formula's text, and return the column."""
    found = [names.columns[names.alias(m[2])] for m in _GROUP.finditer(names.text)]
    if len(found) > 1:
        raise ValueError(
            f"The formula has a second grouping ({some(found)}), but can have only "
            "one. If one lies within the other, keep the outer one. One with few "
            "values can be an ordinary term."
        )
    names.text = _GROUP.sub(r"\g<1>1", names.text)
    return found[0] if found else None


def _sides(names: Names) -> tuple[list[Token], list[Token]]:
    """Return the tokens on each side of the ``~``, refusing common slips."""
    left, _, right = (list(tokenize(side)) for side in names.text.partition("~"))
    marks = [t.token if t.kind is _Kind.OPERATOR else "" for t in right]
    if any("|" in mark or "~" in mark for mark in marks):
        raise ValueError(
            f"The formula {names.formula!r} needs a response, one '~' and then terms "
            "joined by '+'. A '|' can stand only in one term (1 | column), a random "
            "intercept. Random slopes, and nested or crossed groups, are not supported."
        )
    empty = any(t.token.replace(" ", "") in ("C()", "scale()") for t in left + right)
    if empty or not left or not right or marks[-1] or "++" in marks:
        raise ValueError(
            f"The formula {names.formula!r} has a gap where a name should be. A shell "
            "removes names in backticks, unless the formula is in single quotes."
        )
    words = ["", "", "", *(token.token for token in right)]
    for i, mark in enumerate(marks):
        opening, inner, before, _, *after = words[i : i + 5]
        before = inner if (opening, before) == ("(", ")") else before
        power = mark in ("**", "^") and before not in (")", ".")
        if power or (mark in ("*", ":") and [before] == after):
            base, exponent = names.typed(before), after[0] if power else 2
            raise ValueError(
                f"In a formula, {mark!r} crosses terms, and {base} crossed with itself "
                f"is only {base}. For a power, write I({base}**{exponent})."
            )
    return left, right


def _write(token: Token, names: Names) -> str:
    """Spell one token of the right side, with aliases for its columns."""
    if token.kind is _Kind.PYTHON:
        code = names.in_code(token.token)
        if not ALIAS.search(code):
            raise ValueError(
                f"The term {names.typed(token.token)} uses no column. Write a column's "
                "name bare or in backticks: quotation marks make it a piece of text."
            )
        return f"{{{code}}}"
    if token.kind is _Kind.NAME:
        return names.alias(token.token)
    word = token.kind is _Kind.OPERATOR and token.token.isalpha()
    return f"%{token.token}%" if word else token.token


def _response(
    tokens: list[Token], names: Names, rest: list[str], new: bool
) -> tuple[dict[str, Hashable], bool]:
    """Return the left side's columns by alias, and whether it has ``C()``.

    formulaic is not asked, since it takes seconds over thousands of terms.
    """
    chosen: dict[str, None] = {}
    sign, forced = "+", False
    for token in tokens:
        word = token.token
        if word in ("(", ")") and sign != "-":
            continue
        if word in ("+", "-"):
            sign = word
            continue
        if word.startswith("C(") and "," in word:
            raise ValueError(
                "On the left, C() takes only a column. Choose the reference class "
                "with reference=, and declare or order the classes with classes=."
            )
        if inner := re.fullmatch(r"C\(\s*(.*?)\s*\)", word):
            word, forced = inner[1], True
        if sign and re.fullmatch(r"[\w.]+", word):
            found = rest if word == "." else names.span(word, new)
        elif sign and word.startswith("Q(") and names.in_code(word) in names.columns:
            found = [names.in_code(word)]
        else:
            chosen = {}
            break
        if sign == "+":
            chosen.update(dict.fromkeys(found))
        else:
            chosen = {alias: None for alias in chosen if alias not in found}
        sign = ""
    if not chosen:
        raise ValueError(
            f"The left of the formula {names.formula!r} must be one column of labels, "
            "or columns of counts joined by '+'. Compute any other response first."
        )
    return {alias: names.columns[alias] for alias in chosen}, forced
