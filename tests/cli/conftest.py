import csv
import io
import json
from dataclasses import dataclass

import pytest

from boxkernel.cli import main
from tests.forms import plants


@dataclass
class Outcome:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def columns(self):
        header, *rows = csv.reader(io.StringIO(self.out))
        return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in a folder that holds train.csv and new.csv, and check its exit status."""
    monkeypatch.chdir(tmp_path)
    plants(80).to_csv("train.csv", index=False)
    plants(30, seed=1).to_csv("new.csv", index=False)

    def command(line, *words, status=0):
        returned = main([*line.split(), *map(str, words)])
        outcome = Outcome(*capsys.readouterr())
        assert returned == status, outcome.err
        return outcome

    return command


@pytest.fixture
def refused(run):
    """The one message with which a command is refused."""

    def command(line, *words):
        outcome = run(line, *words, status=2)
        (message,) = [text for text in outcome.err.splitlines() if not text.startswith("note: ")]
        assert message.startswith("boxkernel: error: ")
        assert outcome.out == ""
        return message

    return command
