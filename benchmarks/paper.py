"""The paper's table at its own settings and tuned, and figures that test its other claims."""

import numpy as np
import pandas as pd
from sklearn.preprocessing import minmax_scale

from benchmarks.harness import DATA, Row
from boxkernel import diagnose
from boxkernel.kernels import Kernel
from boxkernel.paper import figures, tables
from boxkernel.paper.printed import BOX_KERNELS, LS_SVM, MACHINES, PRINTED
from boxkernel.paper.sets import Sets, load_sets
from boxkernel.paper.trials import FOLDS, Scores, cross_validate

GAUSSIAN_BOX = "box, gaussian"
DRAWS = 20


def run() -> list[Row]:
    sets, notes = load_sets(DATA / "uci")
    if notes:
        raise ValueError(" ".join(notes))
    fixed = cross_validate(sets, 10, nested=False)
    tuned = cross_validate(sets, 1, nested=True)
    cells, leads = tables.beside_printed(fixed), tables.beside_rival(tuned)
    distances = tables.box_distances(cells)
    found = {
        "paper-agreement": [
            {
                "box cells": len(distances),
                "mean deviation, points": round(float(distances.mean()), 2),
                "largest deviation, points": round(float(distances.max()), 2),
            }
        ],
        "paper-settings": _settings(),
        "paper-table": tables.printed_grid(cells),
        "paper-fixed-leads": tables.lead_grid(tables.beside_rival(fixed)),
        "paper-nested": tables.accuracy_grid(leads),
        "paper-leads": tables.lead_grid(leads),
        "paper-tails": _tails({"the paper's": fixed, "tuned in the folds": tuned}),
        "paper-means": _means(cells, fixed, tuned),
        "paper-wpbc": _without_time(sets, fixed),
        "paper-mercer": _spectra(sets),
        "paper-parity": _parity(),
    }
    return [{"table": name} | row for name, rows in found.items() for row in rows]


def _settings() -> list[Row]:
    """The settings that the paper prints under each cell of Table 1."""
    rows: dict[str, Row] = {machine: {"machine": machine} for machine in MACHINES}
    for (machine, name), cell in PRINTED.items():
        if machine == LS_SVM:
            rows[machine][name] = f"σ² = {cell.width:g}, γ = {cell.strength:g}"
        elif machine in BOX_KERNELS:
            rows[machine][name] = f"σ = {cell.width:g}, λ = {cell.strength:g}"
        elif cell.width is None:
            rows[machine][name] = f"C = {cell.strength:g}"
        else:
            rows[machine][name] = f"σ = {cell.width:g}, C = {cell.strength:g}"
    return list(rows.values())


def _percent(scores: Scores, machine: str, name: str = "average", folds: int | None = None) -> str:
    return f"{tables.with_average(scores)[machine, name][:folds].mean():.2f}"


def _tails(studies: dict[str, Scores]) -> list[Row]:
    """The long-tailed kernels' lead over the Gaussian, in the box machine."""
    rows = []
    for settings, scores in studies.items():
        boxes = {key: folds for key, folds in scores.items() if key[0] in BOX_KERNELS}
        grid = tables.lead_grid(tables.beside_rival(boxes, GAUSSIAN_BOX), GAUSSIAN_BOX)
        rows += [{"settings": settings} | row for row in grid]
    return rows


def _means(cells: pd.DataFrame, fixed: Scores, tuned: Scores) -> list[Row]:
    printed = cells.groupby("machine")["paper_mean"].mean()
    return [
        {
            "machine": machine,
            "paper %": f"{printed[machine]:.2f}",
            "paper's settings %": _percent(fixed, machine),
            "the same, first round %": _percent(fixed, machine, folds=FOLDS),
            "tuned in the folds %": _percent(tuned, machine),
        }
        for machine in MACHINES
    ]


def _without_time(sets: Sets, fixed: Scores) -> list[Row]:
    X, y = sets["wpbc"]
    blind = cross_validate({"wpbc": (X[:, 1:], y)}, 10, nested=False)
    return [
        {
            "machine": machine,
            "with time %": _percent(fixed, machine, "wpbc"),
            "without time %": _percent(blind, machine, "wpbc"),
            "commonest class %": f"{100 * np.bincount(y).max() / len(y):.2f}",
        }
        for machine in MACHINES
    ]


def _spectra(sets: Sets) -> list[Row]:
    scaled = {name: minmax_scale(X, (-1, 1)) for name, (X, _) in sets.items()}
    return [
        {"kernel": kernel}
        | {
            f"{name} %": round(100 * diagnose(Kernel(kernel, 1.0)(X, X)).negative_share, 3)
            for name, X in scaled.items()
        }
        for kernel in BOX_KERNELS.values()
    ]


def _parity() -> list[Row]:
    """The true boundary is the pair of axes."""
    problems = [figures.parity_problem(seed) for seed in range(DRAWS)]
    everyone = np.mean([np.abs(X).min(axis=1) for X, _ in problems])
    rows = []
    for number, panels in enumerate(figures.PANELS.values(), 1):
        for sigma, margin in panels:
            models = [figures.parity_machine(sigma, margin).fit(X, y) for X, y in problems]
            away = np.mean([np.abs(m.support_vectors_).min(axis=1).mean() for m in models])
            count = np.mean([len(model.support_) for model in models])
            rows.append(
                {
                    "figure": number,
                    "sigma": sigma,
                    "margin": margin,
                    "non-zero coefficients": round(float(count), 1),
                    "relative distance to the boundary": round(float(away / everyone), 2),
                }
            )
    return rows
