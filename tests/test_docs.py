"""The manual's examples run, its links lead somewhere, and its tables are the stored results."""

import doctest
import re
import subprocess
import sys

import numpy as np
import pytest

import boxkernel
from benchmarks import results
from tests.data import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", filter(examples, PAGES), ids=lambda page: page.name)
@pytest.mark.slow
def test_the_examples_of_a_page_run_in_order(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(examples(page)), "utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_the_examples_in_docstrings_give_their_output():
    runner = doctest.DocTestRunner()
    for name in set(boxkernel.__all__) - {"plots"}:
        names = {"np": np, name: getattr(boxkernel, name)}
        for test in doctest.DocTestFinder().find(names[name], name, globs=names):
            runner.run(test)
    assert runner.tries > 0
    assert runner.failures == 0


@each_page
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@each_page
def test_tables_are_the_stored_results(page):
    known = results.stored_tables()
    for place in results.PLACE.finditer(page.read_text("utf-8")):
        assert known[place.group(2)] in place.group()
