"""What `reproduce` writes, and what it leaves alone."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from boxkernel import KernelSearchCV
from boxkernel.cli import main
from boxkernel.paper import figures, report, reproduce, tables, trials
from boxkernel.paper.printed import LS_SVM, MACHINES, SVM


@pytest.fixture
def quick(monkeypatch):
    """Random scores and blank figures, where only the files matter."""
    random = np.random.default_rng(0)

    def cross_validate(sets, repeats, **_):
        return {(m, name): random.uniform(size=10 * repeats) for m in MACHINES for name in sets}

    monkeypatch.setattr(report, "cross_validate", cross_validate)
    monkeypatch.setattr(figures, "draw", lambda name: Figure())


@pytest.mark.slow
def test_the_command_writes_tables_and_figures(tmp_path, capsys, monkeypatch):
    grid = {"sigma": [1.0, 2.0]}
    monkeypatch.setattr(trials, "KernelSearchCV", partial(KernelSearchCV, param_grid=grid))
    monkeypatch.setattr(trials, "FOLDS", 2)
    folder = tmp_path / "new" / "folder"
    assert main(["reproduce", "--nested", "--repeats", "1", "-o", str(folder)]) == 0
    text = capsys.readouterr().out
    assert "pima-indians-diabetes.data" in text and "archive.ics.uci.edu" in text
    assert len(list(folder.iterdir())) == 6
    for name in ("figure1", "figure2"):
        assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    cells = pd.read_csv(folder / "table1.csv", index_col=["machine", "set"])
    assert len(cells) == 12 and cells["mean"].min() > 90
    cell = cells.loc["box, cauchy", "iris"]
    assert (cell.paper_mean, cell.paper_deviation) == (97.6, 4.21)
    for page in (text, (folder / "table1.md").read_text()):
        assert "97.60 (4.21)" in page and f"{cell['mean']:.2f} ({cell.deviation:.2f})" in page
    leads = pd.read_csv(folder / "nested.csv", index_col=["machine", "set"])
    expected = leads["mean"][LS_SVM] - leads["mean"][SVM]
    assert leads["lead"][LS_SVM].to_dict() == pytest.approx(expected.to_dict(), abs=1e-3)


def test_intervals_are_corrected_for_overlapping_folds():
    base, *leads = np.random.default_rng(0).normal([[80], [0], [4]], size=(3, 20))
    scores = {(SVM, "a"): base, (SVM, "b"): base}
    scores |= {(LS_SVM, "a"): base + leads[0], (LS_SVM, "b"): base + leads[1]}
    cells = tables.beside_rival(scores)
    own = cells[cells["machine"] == LS_SVM].itertuples()
    for cell, lead in zip(own, [*leads, np.mean(leads, axis=0)], strict=True):
        error = np.sqrt((1 / 20 + 1 / 9) * lead.var(ddof=1))
        expected = stats.t.interval(0.95, 19, lead.mean(), error)
        assert (cell.lead_low, cell.lead_high) == pytest.approx(expected)
    (row,) = tables.lead_grid(cells)
    assert [row[name].endswith("*") for name in ("a", "b", "average")] == [False, True, True]


def test_an_earlier_run_is_replaced(tmp_path, quick):
    (tmp_path / "notes.txt").write_text("mine")
    reproduce(tmp_path, repeats=1)
    assert "by 2 rounds" in reproduce(tmp_path, repeats=11, nested=True)
    assert "11 rounds" in (tmp_path / "table1.md").read_text()
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["figure1.png", "table1.md", "table1.csv", "nested.csv"])
def test_someone_elses_file_is_not(tmp_path, quick, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match=f"holds .*{name}.* Choose another folder"):
        reproduce(tmp_path, nested=True)
    with pytest.raises(ValueError, match="is a file"):
        reproduce(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_bad_input_makes_no_folder(tmp_path):
    for options, message in [({"repeats": 0}, "at least 1"), ({"data": tmp_path}, "holds none")]:
        with pytest.raises(ValueError, match=message):
            reproduce(tmp_path / "out", **options)
    assert not any(tmp_path.iterdir())


def test_the_parity_problem_behaves_as_the_paper_says():
    X, y = figures.parity_problem()
    assert np.mean(np.sign(X.prod(axis=1)) == y) > 0.9
    widths, margins = (
        [figures.parity_machine(*panel).fit(X, y).support_vectors_ for panel in panels]
        for panels in figures.PANELS.values()
    )
    from_boundary = [np.abs(vectors).min(axis=1).mean() for vectors in widths]
    assert from_boundary[0] > from_boundary[1] > max(from_boundary[2:])
    assert np.all(np.diff([len(vectors) for vectors in margins]) > 0)
