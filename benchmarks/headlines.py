"""The tables that sum up other benchmarks: the README's figures, and the conditions of the runs."""

from typing import Any

from benchmarks.harness import Row

ACCURACY, SPEED = "docs/results/accuracy.md", "docs/results/speed.md"


def headlines(rows: list[Row]) -> list[Row]:
    """Each figure is ours over the peer's."""

    def figure(table: str, first: str | None, column: str, *, inverted: bool = False) -> str:
        """From the row whose first cell is `first`, or with None from the first row."""
        row = next(r for r in rows if r["table"] == table and first in (None, [*r.values()][1]))
        value = float(str(row[column]).split()[0])  # without any interval
        return f"{1 / value if inverted else value:.2f}"

    lines = [
        (
            f"[Automatic models, 36 small tables]({ACCURACY}#the-suite)",
            "CatBoost",
            f"{figure('suite-means', 'automatic', 'error')} for classes, "
            f"{figure('suite-means', 'automatic', 'RMSE')} for numbers",
            figure("suite-means", "automatic", "time to fit"),
            figure("suite-means", "automatic", "time to predict"),
        ),
        (
            f"[Automatic models, 20 large tables]({ACCURACY}#tabarenas-tables)",
            "CatBoost",
            *(figure("arena-times", None, column) for column in ("loss", "fit", "a batch")),
        ),
        (
            f"[Automatic models, 19 tables with dates and text]({ACCURACY}#tables-as-they-come)",
            "CatBoost with skrub",
            figure("field-means", None, "loss"),
            figure("field-means", None, "time to fit"),
            "",
        ),
        (
            f"[Automatic box machine, 24 classifications]({ACCURACY}#the-automatic-box-machine)",
            "CatBoost",
            figure("auto-box-suite", "mean", "error"),
            figure("auto-box-suite", "mean", "time to fit"),
            "",
        ),
        (
            "[Forecasts, 8 sets of series](docs/results/forecast.md)",
            "AutoETS",
            figure("forecast-means", None, "over AutoETS's"),
            figure("forecast-means", None, "time over AutoETS's"),
            "",
        ),
        (
            f"[Plain box machine, 12 sets]({SPEED}#the-box-machine)",
            "scikit-learn's `SVC`",
            "",
            figure("box-svc", "geometric mean of all twelve", "times SVC's time"),
            "",
        ),
        (
            f"[SVM, 5 sets]({SPEED}#the-svm)",
            "the faster of `SVC` and scikit-learn-intelex",
            "",
            figure("svm-fit", "geometric mean", "than the faster peer", inverted=True),
            "",
        ),
    ]
    headings = "ours", "peer", "error", "time to fit", "time to predict a batch"
    return [{"table": "headlines"} | dict(zip(headings, line, strict=True)) for line in lines]


def conditions(records: dict[str, dict[str, Any]]) -> list[Row]:
    """A row for each version and machine, with the benchmarks that ran on it."""
    names: dict[tuple[Any, ...], list[str]] = {}
    for name, record in records.items():
        facts = record["machine"] | {"boxkernel": record["versions"]["boxkernel"]}
        names.setdefault(tuple(facts.items()), []).append(name)
    return [
        {"table": "conditions"}
        | dict(facts)
        | {"benchmarks": ", ".join(own) if len(names) > 1 else "all"}
        for facts, own in names.items()
    ]
