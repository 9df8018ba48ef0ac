"""Runs the reproduction, and writes it to a folder."""

import math
import os
import textwrap
from pathlib import Path

import pandas as pd

from boxkernel.paper import figures, tables
from boxkernel.paper.sets import Sets, load_sets
from boxkernel.paper.trials import FOLDS, INNER_FOLDS, cross_validate
from boxkernel.persistence.atomic import replacing
from boxkernel.runtime.wording import counted, listed

#: A nested repeat takes far longer, so there is one for each this many of Table 1's.
_REPEATS_A_NESTED_ONE = 10
#: The first line of table1.md, by which a folder is known as that of an earlier run.
_HEADING = "# Table 1, at the paper's settings"


def reproduce(
    folder: Path,
    *,
    data: Path | None = None,
    nested: bool = False,
    repeats: int = 10,
    verbose: bool = False,
) -> str:
    """Write Table 1, Figures 1 and 2 and, if `nested`, the tuned table. Returns a report.

    `data` is a folder of UCI's files. Only files of an earlier run in `folder` are replaced.
    """
    if repeats < 1:
        raise ValueError(f"repeats must be at least 1, got {repeats}.")
    sets, notes = load_sets(data)
    studies = {"table1": _table_one} | ({"nested": _nested} if nested else {})
    files = [f"{name}.{kind}" for name in studies for kind in ("md", "csv")]
    files += [f"{name}.png" for name in figures.PANELS]
    _claim(folder, files)
    parts = []
    for name, study in studies.items():
        cells, blocks = study(sets, repeats, verbose)
        with replacing(folder / f"{name}.md") as stream:
            stream.write(f"{_page([*blocks, *notes])}\n".encode())
        with replacing(folder / f"{name}.csv") as stream:
            cells.to_csv(stream, index=False, float_format="%.4f", lineterminator="\n")
        parts += blocks
    for name in figures.PANELS:
        with replacing(folder / f"{name}.png") as stream:
            figures.draw(name).savefig(stream, format="png", dpi=100)
    return f"{_page([*parts, *notes])}\n\nWrote {', '.join(files)} to {folder}."


def _claim(folder: Path, files: list[str]) -> None:
    """Make the folder, or refuse it before the work is done. Its names are common ones."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file. The reproduction needs a folder to write to.")
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise ValueError(f"Cannot write to {folder}: permission denied.")
    page = folder / "table1.md"
    earlier = page.is_file() and page.read_bytes().startswith(_HEADING.encode())
    if not earlier and (taken := [name for name in files if (folder / name).exists()]):
        raise ValueError(
            f"{folder} holds {listed(taken)} from something other than an earlier reproduction. "
            "Choose another folder."
        )


def _table_one(sets: Sets, repeats: int, verbose: bool) -> tuple[pd.DataFrame, list[str]]:
    cells = tables.beside_printed(cross_validate(sets, repeats, nested=False, verbose=verbose))
    distances = tables.box_distances(cells)
    return cells, [
        _HEADING,
        f"Accuracy in percent (and its deviation over the folds), by {_protocol(repeats)}.",
        tables.markdown(tables.printed_grid(cells)),
        f"The box machine's {len(distances)} means are {distances.mean():.2f} points from the "
        f"paper's on average, and {distances.max():.2f} at most. The paper chose its settings on "
        "the folds that it reports, which flatters them; nested tuning does not.",
    ]


def _nested(sets: Sets, repeats: int, verbose: bool) -> tuple[pd.DataFrame, list[str]]:
    repeats = math.ceil(repeats / _REPEATS_A_NESTED_ONE)
    cells = tables.beside_rival(cross_validate(sets, repeats, nested=True, verbose=verbose))
    return cells, [
        "# Each machine tuned inside each training fold",
        f"Accuracy in percent (and its deviation), by {_protocol(repeats)}: one for each "
        f"{_REPEATS_A_NESTED_ONE} repeats of Table 1. The width and the margin or C are chosen "
        f"from the default grid, by {INNER_FOLDS} folds of the training rows.",
        tables.markdown(tables.accuracy_grid(cells)),
        "The lead over the Gaussian SVM in points, with a paired 95% interval that is corrected "
        "for overlapping training rows. A star marks an interval that leaves out 0.",
        tables.markdown(tables.lead_grid(cells)),
    ]


def _protocol(repeats: int) -> str:
    return f"{counted(repeats, 'round')} of stratified {FOLDS}-fold cross-validation"


def _page(blocks: list[str]) -> str:
    return "\n\n".join(
        block if block.startswith("|") else textwrap.fill(block, 100, break_on_hyphens=False)
        for block in blocks
    )
