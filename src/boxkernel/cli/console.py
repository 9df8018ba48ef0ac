"""The terminal: results on standard output, and notes and progress on standard error."""

import io
import json
import logging
import math
import re
import shutil
import sys
import textwrap
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, Self, TextIO

from boxkernel.cli.options import in_option_words
from boxkernel.readers.notes import CodedTargetWarning
from boxkernel.runtime.messages import text_of
from boxkernel.runtime.warning import redirected

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FOR_PROGRAMMERS = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)
_FIGURE = re.compile(r"\d[\d.e+-]*")


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that it cannot drive a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def paragraph(text: str, stream: TextIO) -> str:
    """Printable text: broken between words on a terminal, and on one line for a script."""
    if not stream.isatty():
        return printable(text)
    width = max(shutil.get_terminal_size().columns, 20)
    return textwrap.fill(
        printable(text),
        width,
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


@dataclass(frozen=True)
class Section:
    """A part of an answer, for the terminal and the report alike.

    Under a header, the columns after the first hold figures. Without one, rows are name and value.
    """

    title: str
    rows: list[list[str]]
    header: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


class Console(logging.Handler):
    """While entered, prints the package's log and any warnings as notes, each only once."""

    def __init__(self, *, quiet: bool, verbose: bool) -> None:
        super().__init__()
        self.quiet = quiet
        self.shows_progress = verbose or (not quiet and sys.stderr.isatty())
        #: Each note's subject, and its text with any Settings still in it.
        self.told: list[tuple[str, str]] = []
        self.subject = ""  # of a warning, where several machines might give one
        self._seen: set[str] = set()
        self._logger = logging.getLogger("boxkernel")
        self._warnings = ExitStack()

    def __enter__(self) -> Self:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Files and pipes get UTF-8 whatever the locale; a terminal gets what it can show.
            encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
            sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
        self._level = self._logger.level
        self._logger.setLevel(logging.INFO)
        self._logger.addHandler(self)
        self._warnings.enter_context(redirected(self._warn, all_threads=True))
        return self

    def __exit__(self, *error: Any) -> None:
        self._warnings.close()
        self._logger.removeHandler(self)
        self._logger.setLevel(self._level)

    def emit(self, record: logging.LogRecord) -> None:
        self.note(record.getMessage() if record.args else record.msg)

    def _warn(self, warning: Warning) -> None:
        # A file's coded target has had a note of its own, with the option that mends it.
        if not isinstance(warning, (*_FOR_PROGRAMMERS, CodedTargetWarning)):
            self.note(text_of(warning), urgent=True, subject=self.subject)

    @property
    def notes(self) -> list[str]:
        return [_line(*told) for told in self.told]

    def note(self, message: str, *, urgent: bool = False, subject: str = "") -> None:
        """Print a note once. An urgent one is printed even under --quiet."""
        text = _line(subject, message)
        # A warning comes again in each fold, with other figures.
        key = _FIGURE.sub("", text) if urgent else text
        if key not in self._seen:
            self._seen.add(key)
            self.told.append((subject, message))
            if urgent or not self.quiet:
                from tqdm import tqdm  # which prints above any progress bar

                tqdm.write(paragraph(f"note: {text}", sys.stderr), file=sys.stderr)

    def progress(
        self, title: str, unit: str, total: int | None = None, *, show: bool = True
    ) -> Any:
        """A bar that is wiped once it is done, to leave the screen to the answer."""
        from tqdm import tqdm

        hidden = not (show and self.shows_progress)
        return tqdm(desc=title, total=total, unit=f" {unit}", leave=False, disable=hidden)

    def answer(self, figures: dict[str, Any], sections: list[Section], *, as_json: bool) -> None:
        if as_json:
            print(json.dumps(_plain({**figures, "notes": self.notes}), indent=2))
        else:
            print("\n\n".join(map(_laid_out, sections)))


Answer = tuple[dict[str, Any], list[Section]]


def of_all_targets(answers: dict[str, Answer]) -> Answer:
    """One answer from those of the targets, by their names. A lone target's stays as it is."""
    if len(answers) == 1:
        return next(iter(answers.values()))
    sections = [
        replace(section, title=f"{name}: {section.title}")
        for name, (_, own) in answers.items()
        for section in own
    ]
    return {"targets": {name: figures for name, (figures, _) in answers.items()}}, sections


def _line(subject: str, message: str) -> str:
    return (subject and f"{subject}: ") + " ".join(in_option_words(message).splitlines())


def _plain(value: Any) -> Any:
    """The value as strict JSON, in which NaN becomes null and infinity "inf"."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else repr(value)


def _laid_out(section: Section) -> str:
    import rich.console  # here, so that --help stays quick
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    for j in range(len(section.header)):
        table.add_column(justify="right" if j else "left")
    for row in filter(None, [section.header, *section.rows]):
        table.add_row(*(Text(printable(cell)) for cell in row))  # Text is never read as markup
    # No cell may be wrapped or cut, however narrow the terminal is.
    screen = rich.console.Console(width=sys.maxsize, height=1, legacy_windows=False)
    rows = filter(None, screen.render_lines(table, pad=False))
    lines = [printable(section.title), *("".join(s.text for s in row).rstrip() for row in rows)]
    if section.remarks:
        lines += ["", *(paragraph(remark, sys.stdout) for remark in section.remarks)]
    return "\n".join(lines)
