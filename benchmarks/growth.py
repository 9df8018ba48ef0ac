"""Time against the number of rows, and its picture."""

from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter
from sklearn.svm import SVC

from benchmarks.harness import ROOT, Row, real_set, timed
from boxkernel import BoxKernelClassifier, SupportVectorClassifier

SIZES = (300, 1000, 3000, 10_000, 19_020)
MEGABYTES = 4000  # for each model, within which the box machine streams the largest matrix
LIMIT = MEGABYTES * 2**20
MODELS = {
    "box machine": BoxKernelClassifier(memory_limit=LIMIT),
    "box machine, rank=300": BoxKernelClassifier(rank=300, memory_limit=LIMIT),
    "SupportVectorClassifier": SupportVectorClassifier(memory_limit=LIMIT),
    "scikit-learn SVC": SVC(cache_size=MEGABYTES),
}


def draw(rows: list[Row]) -> None:
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for name, style in zip(MODELS, ["o-", "s-", "^-", "kx--"], strict=True):
        axes.loglog(SIZES, [row[name] for row in rows], style, label=name)
    axes.set(xlabel="training rows of magic", ylabel="seconds to fit", xticks=SIZES)
    axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(ROOT / "docs" / "images" / "time-against-rows.png", dpi=110)


def run() -> list[Row]:
    rows: list[Row] = [{"table": "growth", "rows": size} for size in SIZES]
    for name, model in MODELS.items():
        model.fit(*real_set("magic", 1000))  # loads the compiled code
        for row in rows:
            fit = partial(model.fit, *real_set("magic", row["rows"]))
            row[name] = timed(fit, 3 if row["rows"] < 10_000 else 1, patience=float("inf"))[0]
    draw(rows)
    return rows
