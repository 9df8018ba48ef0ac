"""The manual's examples run, its links lead somewhere, and its tables are the stored results."""

import doctest
import re

import numpy as np
import pytest
from matplotlib import pyplot

import boxkernel
from benchmarks import results
from tests import pages
from tests.data import ROOT


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [*filter(pages.examples, results.PAGES)], ids=name_of)
@pytest.mark.slow
def test_the_examples_of_a_page_run_and_print_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages.check(page)
    pyplot.close("all")


@pytest.mark.parametrize(
    "block",
    [
        "```python\nprint('right: 80%')\n```\n\n```text\nright: 97%\n```\n",
        "```python\nprint('no')\n```\n\n```text\nyes\n```\n",
        "```sh\nboxkernel inspect absent.model\n```\n",
        "```console\n$ boxkernel evaluate sample:iris --model ridge\naccuracy 12%\n```\n",
    ],
)
def test_a_wrong_example_is_noticed(block, tmp_path):
    (page := tmp_path / "page.md").write_text(block)
    with pytest.raises(AssertionError):
        pages.check(page)


@pytest.mark.slow
def test_the_examples_in_docstrings_give_their_output():
    runner = doctest.DocTestRunner()
    for name in set(boxkernel.__all__) - {"plots"}:
        names = {"np": np, name: getattr(boxkernel, name)}
        for test in doctest.DocTestFinder().find(names[name], name, globs=names):
            runner.run(test)
    assert runner.tries > 0
    assert runner.failures == 0


@pytest.mark.parametrize("page", [*results.PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", results.PAGES, ids=name_of)
def test_tables_are_the_stored_results(page):
    known = results.stored_tables()
    for place in results.PLACE.finditer(page.read_text("utf-8")):
        assert known[place.group(2)] in place.group()
