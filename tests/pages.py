"""Run the examples of a page of the manual, in order, in the current folder.

    python -m tests.pages README.md

It needs only boxkernel itself, so it can try an installed wheel.
"""

import io
import re
import runpy
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from boxkernel.cli import main

TABLES = Path(__file__).parents[1] / "examples" / "simulated_tables.py"
BLOCK = re.compile(r"^```(python|sh|console)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.S | re.M)
NUMBER = re.compile(r"-?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?%?")


class Example(NamedTuple):
    """Python code or a command, and the lines of its output that the page shows."""

    code: str
    is_command: bool
    shown: list[str]


def examples(page):
    found = []
    for language, code, output in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            found.append(Example(code, False, output.splitlines()))
            continue
        for step in re.split(r"^(?:\$ )?boxkernel (?=[a-z]+ )", code, flags=re.M)[1:]:
            command, *shown = step.splitlines()
            found.append(Example(command, True, shown))
    return found


def outputs(page):
    """Each example, with the lines that it prints."""
    if TABLES.name in page.read_text("utf-8"):
        runpy.run_path(str(TABLES), run_name="__main__")
    names = {"__name__": "__main__"}
    for example in examples(page):
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            if example.is_command:
                assert main(shlex.split(example.code, comments=True)) == 0, err.getvalue()
            else:
                exec(example.code, names)
        out.seek(0)
        yield example, (err.getvalue() + out.read()).splitlines()


def matches(shown, printed):
    """The same words, and figures as near as another processor's rounding may leave them."""
    if NUMBER.sub("#", shown).split() != NUMBER.sub("#", printed).split():
        return False
    return all(map(_is_near, NUMBER.findall(shown), NUMBER.findall(printed)))


def _is_near(shown, printed):
    """Within 8%. A small percentage may be off by a point, and a fraction by its last digit."""
    a, b = (float(number.replace(",", "").rstrip("%")) for number in (shown, printed))
    digits = len(shown.partition(".")[2])
    least = 1.0 if shown.endswith("%") else 10.0**-digits if digits else 0.0
    return abs(a - b) <= max(0.08 * abs(a), 1.01 * least)


def check(page):
    for example, printed in outputs(page):
        for line in example.shown:
            assert any(matches(line, other) for other in printed), "\n".join([line, "", *printed])


if __name__ == "__main__":
    check(Path(sys.argv[1]))
