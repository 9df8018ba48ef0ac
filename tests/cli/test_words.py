"""Only the command line speaks of flags. Below it, a message carries a parameter as data."""

import ast
import re

import pytest

from boxkernel.cli import parser
from boxkernel.cli.console import Console, Section
from boxkernel.cli.options import in_option_words
from boxkernel.runtime.messages import Message, Setting
from tests.data import ROOT

SOURCE = ROOT / "src" / "boxkernel"


def nodes(kind, *, below_cli=False):
    for path in SOURCE.rglob("*.py"):
        if not (below_cli and path.relative_to(SOURCE).parts[0] == "cli"):
            tree = ast.parse(path.read_text("utf-8"))
            yield from ((path.name, node) for node in ast.walk(tree) if isinstance(node, kind))


def test_nothing_below_the_command_line_names_a_flag():
    constants = nodes(ast.Constant, below_cli=True)
    texts = [(name, str(node.value)) for name, node in constants if name != "messages.py"]
    assert len(texts) > 1000
    assert not [(name, text) for name, text in texts if re.search(r"(?<![\w-])--[a-zA-Z]", text)]


@pytest.mark.slow
def test_one_module_replaces_showwarning():
    names = {name for name, node in nodes(ast.Attribute) if node.attr == "showwarning"}
    assert names == {"warning.py"}


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        (Setting("max_iter"), "--max-iter"),
        (Setting("machine__rank", 300), "--rank 300"),
        (Setting("tol", 1e-8), "--tol 1e-08"),
        (Setting("metric", "precomputed"), "--metric precomputed"),
        (Setting("probability", True), "--probability"),
        (Setting("header", False), "--no-header"),
        (Setting("decimal", ","), "--decimal comma"),
        (Setting("sample_weight"), "--weight"),
    ],
)
def test_a_setting_is_spelt_as_an_option_that_exists(setting, words):
    assert in_option_words(Message("Give ", Message(setting), ".")) == f"Give {words}."
    value = ["1"] * (setting.value is ...)
    assert parser.parse(["fit", "data", "-o", "m", *words.split(), *value]).command == "fit"


def test_a_users_own_text_is_not_rewritten(refused):
    assert "no column 'max_iter' (--target)" in refused("fit train.csv --target max_iter -o m")


def test_a_table_aligns_wide_letters_and_keeps_text_as_it_is(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    monkeypatch.setenv("FORCE_COLOR", "1")
    rows = [["東京", "007"], ["[b]:cat:", "1e3"], ["e\u0301", "1.50"]]
    sections = [Section("Figures", rows, ["class", "n"]), Section("Pairs", [["a", "b " * 99]])]
    Console(quiet=True, verbose=False).answer({}, [*sections, Section("None", [])], as_json=False)
    assert capsys.readouterr().out.splitlines() == [
        "Figures",
        "  class        n",
        "  東京       007",
        "  [b]:cat:   1e3",
        "  e\u0301         1.50",
        "",
        "Pairs",
        "  a " + " b" * 99,
        "",
        "None",
    ]
