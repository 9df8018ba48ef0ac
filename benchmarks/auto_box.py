"""The automatic box machine: beside CatBoost on the suite, and beside the blend on large tables."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import softmax

import boxkernel
from benchmarks import arena, suite
from benchmarks.harness import DATA, Row, in_new_process, timed, with_peak_memory


def auto_box(X: pd.DataFrame, classify: bool) -> Any:
    return boxkernel.AutoBoxClassifier()


def against_catboost(name: str, table: suite.Table) -> Row:
    own, peer = (suite.trial(maker, table) for maker in (auto_box, suite.catboost))
    fits = zip(own.models, table.splits(), strict=True)
    return {
        "table": "auto-box-suite",
        "set": name,
        "error": suite.ratio(own, peer, "error"),
        "Brier score": suite.ratio(own, peer, "Brier"),
        "time to fit": suite.ratio(own, peer, "fit"),
        "rows kept, %": 100 * np.mean([len(model.support_) / train.sum() for model, train in fits]),
        "gap": max(float(model.gap_.max()) for model in own.models),
    }


def districts(rows: int, seed: int = 0) -> suite.Table:
    """A map of 1,500 districts, each of one of three classes."""
    random = np.random.default_rng(seed)
    centres, classes = random.uniform(size=(1500, 2)), random.integers(3, size=1500)
    places = random.uniform(size=(rows, 2))
    y = classes[KDTree(centres).query(places)[1]]
    return suite.Table(pd.DataFrame(places, columns=["east", "north"]), y, True)


def board(rows: int) -> suite.Table:
    """20 classes with no noise: the moves among three pieces on a board."""
    X = np.random.default_rng(0).integers(8, size=(rows, 6))
    a, b, c = X.reshape(rows, 3, 2).transpose(1, 0, 2)
    moves = abs(a - b).max(axis=1) + abs(b - c).sum(axis=1) + 3 * (a[:, 0] > c[:, 1])
    return suite.Table(pd.DataFrame(X).add_prefix("x"), moves.clip(2, 21), True)


def jump(model: Any, X: pd.DataFrame) -> float:
    """The mean change in the likeliest class's probability between the two sides of a cut."""
    blend, (part, fit) = model.blend_, model.blend_.kernels[0]
    f = blend.features(model.__model__().encoder.transform(X))
    z = fit.terms[0].embed(f)
    homes, found = fit.cuts.blocks_of(z), []
    for normal, level in zip(fit.cuts.normals, fit.cuts.levels, strict=True):
        distances = z @ normal - level
        others = fit.cuts.blocks_of(z - 2 * distances[:, None] * normal)
        beside = np.flatnonzero(others != homes)
        for row in beside[np.argsort(abs(distances[beside]))[:10]]:
            sides = []
            for centres, coef, offsets in (
                (*fit.block(k), fit.offsets[k]) for k in (homes[row], others[row])
            ):
                points = fit.terms[0].embed(blend.basis.features_of(centres))
                scores = fit.terms[0].block(z[[row]], points)[0][0] @ coef + offsets
                sides.append(softmax(part.result(scores) + blend.intercept))
            found.append(abs(sides[0] - sides[1]).max())
    return float(np.mean(found))


def against_blend(name: str, table: suite.Table, group: str) -> Row:
    makers, test = (auto_box, suite.automatic, suite.catboost), np.arange(len(table.y)) % 3 == 0
    own, blend = (arena.measured(maker, table) for maker in makers[:2])
    briers = [
        suite.row_losses(each.model, table.X[test], table.y[test], True)["Brier"].mean()
        for each in (own, blend)
    ]
    row = {
        "table": f"auto-box-{group}",
        "set": name,
        "Brier score": briers[0] / briers[1],
        "time to fit": own.fit / blend.fit,
    }
    if group == "large":
        row["a batch, over CatBoost's"] = own.batch / arena.measured(makers[2], table).batch
    has_cuts = own.model.n_blocks_ > 1
    return row | {
        "fit": f"{own.model.n_blocks_} blocks"
        if has_cuts
        else "low rank"
        if own.model.rank_
        else "whole",
        "rows kept": len(own.model.support_),
        "jump at a cut": jump(own.model, table.X[test][:3000]) if has_cuts else None,
        "gap": float(own.model.gap_.max()),
    }


def at_scale(rows: int) -> Row:
    (X, y, _), model = districts(rows + 20_000), boxkernel.AutoBoxClassifier()
    peak, (seconds, _) = with_peak_memory(lambda: timed(lambda: model.fit(X[:rows], y[:rows]), 1))
    row = {"table": "auto-box-growth", "rows": rows, "seconds": seconds, "MB": peak}
    row |= {"error, %": 100 * (1 - model.score(X[rows:], y[rows:]))}
    return row | {"blocks": model.n_blocks_, "gap": float(model.gap_.max())}


def classifications(names: list[str], folder: str) -> list[tuple[str, suite.Table]]:
    tables = ((name, suite.Table.read(name, folder)) for name in names)
    return [(name, table) for name, table in tables if table.classify]


def with_mean(rows: list[Row]) -> list[Row]:
    """The geometric mean of the three ratios comes first, with the largest gap."""
    mean = arena.mean_of(rows, list(rows[0])[2:5], table=rows[0]["table"], set="mean")
    return [dict.fromkeys(rows[0]) | mean | {"gap": max(row["gap"] for row in rows)}, *rows]


def run() -> list[Row]:
    suite.warm_up()
    names = sorted(path.name[:-7] for path in (DATA / "suite").glob("*.csv.gz"))
    tables = classifications(names, "suite")
    for _, table in tables[:2]:
        suite.trial(auto_box, table)  # loads the compiled code
    boxkernel.BoxKernelClassifier(rank=20).fit(np.arange(6000.0)[:, None], np.arange(6000) % 2)
    small = with_mean([against_catboost(*each) for each in tables])
    small[0]["rows kept, %"] = np.mean([row["rows kept, %"] for row in small[1:]])
    large = classifications(arena.reference().query("is_large").index.tolist(), "arena")
    large += classifications(["letter", "magic"], "large")
    generated = [("map", districts(45_000)), ("board", board(30_000))]
    return [
        *small,
        *with_mean([against_blend(*each, "large") for each in large]),
        *(against_blend(*each, "generated") for each in generated),
        *(in_new_process(at_scale, rows) for rows in (4000, 100_000, 1_000_000)),
    ]
