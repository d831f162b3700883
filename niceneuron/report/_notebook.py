"""A report in a notebook, as the chapter that papermill runs shows it."""

import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pandas as pd
import plotnine as p9

from niceneuron._command.files import check_targets, write_whole
from niceneuron._command.options import Options
from niceneuron._command.run import run, saved_tables
from niceneuron._command.spelling import parameter, respell
from niceneuron.notebook import escape, say, show, table
from niceneuron.plot import PALETTE, theme_book
from niceneuron.plot._tidy import in_order, plain, plain_labels
from niceneuron.report._blocks import (
    Block,
    Bullets,
    Code,
    Figure,
    Group,
    Intervals,
    Table,
    Text,
)

if TYPE_CHECKING:
    from niceneuron.report._report import Report

MAX_TABLE_ROWS = 200
_MAX_BARS = 60
# Escaped punctuation that Markdown would ignore: ,()% and a full stop or decimal point.
_HARMLESS = re.compile(r"&#(44|40|41|37|46(?=;(?:\d| |$)));")


def analyse(path: Any = "", formula: str = "", **options: Any) -> "Report":
    """Read a file and fit a formula as the command does.

    Quality band: preview.

    Parameters
    ----------
    path : str or path-like
        The file. Without one, the book's example is used, and the report says so.
    formula : str
        As for :func:`niceneuron.softmax.fit_formula`.
    **options
        The command's flags, with ``_`` for ``-``. Advice spells them for papermill.

    Returns
    -------
    Report
    """
    try:
        chosen = Options.read(**options)
        tables = {"save=": chosen.save, "save_effects=": chosen.save_effects}
        check_targets(str(path), tables)
        report = run(str(path) or None, str(formula), chosen, parameter, progress=False)
        write_whole(saved_tables(report, chosen))
    except (ValueError, OSError) as error:
        if len(error.args) == 1:
            error.args = (respell(str(error), parameter),)
        raise
    return report


def display(blocks: Sequence[Block]) -> None:
    """Show blocks, but for the guides: the chapter explains each section itself."""
    for block in blocks:
        match block:
            case Text(text, lead, style) if style != "guide":
                mark = "> " * style.startswith(("note", "verdict"))
                say(mark + f"**{_prose(lead)}** " * bool(lead) + _prose(text))
            case Bullets(title, items):
                say("\n- ".join([f"**{_prose(title)}**\n", *map(_prose, items)]))
            case Code(text):
                say(f"<code>{_prose(text)}</code>")
            case Table(cells):
                table(cells)
            case Figure(plot, alt, caption):
                draw(plot, alt)
                if caption:
                    say(_prose(caption))
            case Group("stack", _, cards):
                _draw_effects(pd.concat(_bars(cards)))
            case Group(_, _, inner):
                display(inner)


@contextmanager
def notes(
    ignore: type[Warning] | None = None, besides: Collection[str] = ()
) -> Iterator[list[str]]:
    """Show each warning once, as a note in the text, even if an error follows.

    Yields a list that ends up holding the notes. Pass it as ``besides`` to a later
    step, which then does not repeat them.
    """
    texts: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        if ignore is not None:
            warnings.simplefilter("ignore", ignore)
        try:
            yield texts
        except ValueError as error:
            if "=" in str(error):
                error.add_note("With papermill, write name=value as: -p name value")
            raise
        finally:
            texts += dict.fromkeys(_wording(str(each.message)) for each in caught)
            for text in texts:
                if text not in besides:
                    say(f"> **Note.** {escape(text)}")


def list_rows(frame: pd.DataFrame, what: str, limit: int = MAX_TABLE_ROWS) -> None:
    """Show the top of a table, and say so if there is more."""
    table(frame.head(limit))
    if len(frame) > limit:
        say(f"These are the first {limit} of {len(frame):,} {what}.")


def draw(plot: p9.ggplot, alt: str) -> None:
    """Show a plot at the size that it chose for itself."""
    with notes():
        show(plot, alt=alt, size=plot.theme.getp("figure_size"))


def _prose(text: str) -> str:
    """Escape text, but leave its numbers legible in the notebook's file."""
    return _HARMLESS.sub(lambda match: chr(int(match[1])), escape(text))


def _bars(cards: Sequence[Block]) -> list[pd.DataFrame]:
    inner = (
        block for card in cards if isinstance(card, Group) for block in card.blocks
    )
    return [block.rows for block in inner if isinstance(block, Intervals)]


def _draw_effects(rows: pd.DataFrame) -> None:
    """Draw the page's bars as one figure, since a notebook may distrust HTML."""
    total = len(rows)
    rows = rows[rows["z"].rank(ascending=False, method="first") <= _MAX_BARS]
    panels = in_order(rows["heading"])
    rows = rows.assign(panel=panels, label=in_order(rows["class"].astype(str)[::-1]))
    titles: Any = p9.labeller(default=lambda title: plain(title, 30))
    across = min(panels.nunique(), 2)
    height = -(-panels.nunique() // across) * (
        0.75 + 0.22 * panels.value_counts().max()
    )
    plot = (
        p9.ggplot(rows, p9.aes("mean", "label", colour="reported", fill="reported"))
        + p9.geom_vline(xintercept=0, colour="#777777")
        + p9.geom_segment(p9.aes(x="lower", xend="upper", yend="label"), size=0.8)
        + p9.geom_point(size=2)
        + p9.facet_wrap(
            "panel",
            ncol=across,
            labeller=titles,
            scales="free_y" if rows["label"].nunique() > 8 else "fixed",
        )
        + p9.scale_colour_manual({True: PALETTE[0], False: PALETTE[-1]}, guide=None)
        + p9.scale_fill_manual({True: PALETTE[0], False: "white"}, guide=None)
        + p9.scale_y_discrete(labels=plain_labels)
        + p9.labs(x="Average change, in percentage points", y="")
        + theme_book()
        + p9.theme(figure_size=(6.4, min(0.6 + height, 24)))
    )
    draw(plot, "Each feature's average effect on each class, with its interval.")
    if total > len(rows):
        say(f"Drawn: the {len(rows)} clearest of {total} effects.")


def _wording(message: str) -> str:
    if message.startswith("Glyph "):  # Matplotlib warns once for each character.
        return "The figure's font lacks some characters. The HTML page shows them all."
    return message
