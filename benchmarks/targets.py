"""Three targets in one fit, beside a fit for each. A tenth of each target's cells are missing."""

import warnings

import numpy as np

from benchmarks.harness import Row, timed
from benchmarks.suite import Table
from boxkernel import AutoKernelRegressor, TableWarning


def measured(name: str) -> Row:
    """The targets are the table's own, and the two numbers that have the most distinct values."""
    table = Table.read(name)
    others = table.X.select_dtypes("number").nunique().nlargest(2).index
    X, Y = table.X.drop(columns=others), table.X[others].assign(target=table.y).astype(float)
    train = table.splits()[0]
    given = Y[train].mask(np.random.default_rng(0).random((train.sum(), 3)) < 0.1)

    def apart() -> list[AutoKernelRegressor]:
        known = (own.dropna() for _, own in given.items())
        return [AutoKernelRegressor().fit(X.loc[y.index], y) for y in known]

    seconds, model = timed(lambda: AutoKernelRegressor().fit(X[train], given), patience=20)
    of_three, models = timed(apart, patience=20)
    answers = model.predict(X[~train]), np.column_stack([own.predict(X[~train]) for own in models])
    together, alone = (((Y[~train] - own) ** 2).mean() ** 0.5 for own in answers)
    return {
        "table": "targets",
        "set": name,
        "worst RMSE over the target's own fit": f"{(together / alone).max():.4f}",
        "time over the three fits": seconds / of_three,
    }


def run() -> list[Row]:
    warnings.simplefilter("ignore", TableWarning)
    return [measured(name) for name in ("abalone", "ames", "california")]
