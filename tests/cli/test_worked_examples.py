"""The sessions in docs/decisions.md run, and print what the page says that they print."""

import re
import runpy
import shlex

import pytest

from tests.data import ROOT

PAGE = (ROOT / "docs" / "decisions.md").read_text("utf-8")
SESSIONS = {
    section.partition("\n")[0]: "".join(re.findall(r"^```console\n(.*?)^```", section, re.S | re.M))
    for section in PAGE.split("\n## ")
    if "```console" in section
}
NUMBER = re.compile(r"-?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")


def matches(shown, printed):
    """The same words, and figures as near as another machine's rounding may leave them."""
    words = [NUMBER.sub("#", line).split() for line in (shown, printed)]
    ours, theirs = (
        [float(n.replace(",", "")) for n in NUMBER.findall(x)] for x in (shown, printed)
    )
    return words[0] == words[1] and theirs == pytest.approx(ours, rel=0.08)


@pytest.mark.parametrize("title", ["Rare events", "Repeated measurements", "Prices"])
@pytest.mark.slow
def test_from_a_file_to_a_decision(run, title):
    runpy.run_path(str(ROOT / "examples" / "decision_files.py"), run_name="__main__")
    for step in SESSIONS[title].split("$ boxkernel ")[1:]:
        command, *expected = step.splitlines()
        outcome = run("", *shlex.split(command))
        printed = (outcome.err + outcome.out).splitlines()
        for line in expected:
            assert any(matches(line, other) for other in printed), (line, outcome.out)
