"""A report as one HTML file."""

import base64
import io
import re
import warnings
from typing import TYPE_CHECKING

import matplotlib as mpl
import plotnine as p9
from jinja2 import Environment, PackageLoader, StrictUndefined

from niceneuron.report._blocks import counted
from niceneuron.report._sections import SECTIONS

if TYPE_CHECKING:
    from niceneuron.report._report import Report

# Narrow enough to read on a phone. A wide screen sets two side by side.
_INCHES = 5.0
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def render(report: "Report") -> str:
    """Fill in the template, which escapes every text."""
    pages = Environment(
        loader=PackageLoader("niceneuron.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["svg"] = _svg
    pages.filters["kind"] = lambda block: type(block).__name__
    model, classes = report.model, counted(len(report.order), "class", "classes")
    title = f"The shares of {classes}"
    if not report.has_counts:
        title = f"What goes with {model.response_[0]}"
    used = counted(len(model.used_), "row")
    if not model.used_.all():
        used = f"{len(report.rows):,} of {used}"
    return pages.get_template("page.html").render(
        title=title,
        formula=model.formula,
        facts=[fact for fact in (report.source.name, used, classes) if fact],
        sections=[
            (key, name, blocks)
            for key, (name, build) in SECTIONS.items()
            if (blocks := build(report))
        ],
    )


def _svg(plot: p9.ggplot) -> str:
    """Return a plot as an address that holds it. The browser's fonts set its text."""
    plot += p9.theme(
        figure_size=(_INCHES, 1.05 * plot.theme.getp("figure_size")[1]),
        text=p9.element_text(family="sans-serif"),
        legend_title=p9.element_blank(),
        svg_usefonts=True,
    )
    drawing = io.BytesIO()
    with warnings.catch_warnings(), mpl.rc_context({"svg.hashsalt": "niceneuron"}):
        warnings.filterwarnings(
            "ignore", "Glyph |Matplotlib currently does not support"
        )
        plot.save(drawing, format="svg", verbose=False, metadata={"Date": None})
    text = _NOT_XML.sub("", drawing.getvalue().decode())
    return "data:image/svg+xml;base64," + base64.b64encode(text.encode()).decode()
