"""The command line: ``niceneuron report FILE FORMULA``."""

import argparse
import gc
import sys
from collections.abc import Sequence
from dataclasses import fields
from importlib.metadata import version
from typing import Any, NoReturn

from niceneuron._command.files import check_targets, write_whole
from niceneuron._command.options import Options, several
from niceneuron._command.spelling import flag, respell

_EXAMPLES = """examples:
  niceneuron report survey.csv "party ~ age + region" -o report.html
  niceneuron report survey.xlsx "party ~ age * region" --survey-weights weight
  niceneuron report pupils.csv "grade ~ age + (1 | school)"   (rows come in groups)
  niceneuron report counts.csv "yes + no + unsure ~ year"
  niceneuron report taxa.csv ". - sample ~ diagnosis"   (other columns are counts)
  niceneuron report survey.csv 'party ~ `net income`'   (backticks need ' ')

A formula is Python code, so run only one that you trust. Nothing in the file is run.
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Give the mistake alone, without the screenful of usage."""
        self.exit(2, f"niceneuron: {message}. See niceneuron report --help.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if arguments is None:
        # Collecting garbage as the libraries load would take a fifth of their time.
        gc.set_threshold(200_000)
    given = vars(_parser().parse_args(arguments))
    try:
        _report(**given)
    except (ValueError, OSError, MemoryError) as error:
        cause = str(error) or "Out of memory. Use fewer rows, classes or terms."
        print(
            "niceneuron:", " ".join(respell(cause, flag).split("\n")), file=sys.stderr
        )
        return 1
    except KeyboardInterrupt:
        print("niceneuron: Interrupted.", file=sys.stderr)
        return 130
    return 0


def _report(file: str, formula: str, output: str, quiet: bool, **given: Any) -> None:
    options = Options.read(**given)
    tables = {"save=": options.save, "save_effects=": options.save_effects}
    check_targets(file, {"-o": output, **tables})
    from niceneuron._command.run import run, saved_tables

    report = run(file, formula, options, spell=flag, progress=not quiet)
    files = {output: report.html(), **saved_tables(report, options)}
    write_whole(files)
    remedies = (remedy for _, remedy in report.remedies)
    for note in [*remedies, *report.notes, *report.source.hints]:
        print("Note:", note, file=sys.stderr)
    if not quiet:
        _, headline, reason = report.verdict
        text = f"{headline} {reason}\nWrote {', '.join(files)}."
        # A console that lacks some character of a label must not undo a success.
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "replace").decode(encoding))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="niceneuron", description="Bayesian multinomial regression.")
    number = f"niceneuron {version('niceneuron')}"
    parser.add_argument("--version", action="version", version=number)
    report = parser.add_subparsers(required=True, metavar="COMMAND").add_parser(
        "report",
        help="fit a formula to a file, and write the findings as one HTML page",
        description="Fit a Bayesian multinomial regression to a file, and write the "
        "findings\nas one HTML page.",
        usage="niceneuron report FILE FORMULA [-o PAGE] [options]",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = report.add_argument
    add("file", metavar="FILE", help="a CSV file, perhaps compressed, or a workbook")
    # With nargs="?", a flag could not stand between the file and the formula.
    formula = add("formula", metavar="FORMULA", default="", help="such as 'y ~ a + b'")
    formula.required = False
    page = "the page to write (default: %(default)s)"
    add("-o", "--output", metavar="PAGE", default="report.html", help=page)
    add("-q", "--quiet", action="store_true", help="print only notes and errors")

    groups: dict[str, Any] = {}
    for option in fields(Options):
        title, read, value, meaning = option.metadata.values()
        if title not in groups:
            groups[title] = report.add_argument_group(title)
        how = {"metavar": value, "action": "append" if read is several else "store"}
        if not value:  # A switch.
            three_ways = option.default is None
            how = {
                "action": argparse.BooleanOptionalAction if three_ways else "store_true"
            }
        elif option.default is not None:
            meaning += f" (default: {option.default})"
        groups[title].add_argument(flag(option.name), help=meaning, **how)
    return parser


if __name__ == "__main__":
    sys.exit(main())
