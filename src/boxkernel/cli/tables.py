"""The tables that the terminal and the report both show."""

from collections.abc import Sequence
from typing import Any

from boxkernel.cli.console import Section
from boxkernel.cli.scores import count, shown
from boxkernel.runtime.wording import quoted
from boxkernel.workflow.figures import Evaluation


def by_class(figures: dict[str, Any], remarks: Sequence[str] = ()) -> Section:
    rows = [
        [label, shown(row["precision"], ".1%"), shown(row["recall"], ".1%"), f"{row['rows']:,}"]
        for label, row in figures["per_class"].items()
    ]
    return Section("By class", rows, ["class", "precision", "recall", "rows"], list(remarks))


def thresholds(result: Evaluation) -> Section:
    figures = result.figures
    event = quoted(figures["event"])
    rows = [
        [
            f"{row['threshold']:g}" + (" (chosen)" if row["threshold"] == result.threshold else ""),
            f"{row['flagged']:.1%}",
            *(count(row[key]) for key in ("caught", "missed", "false_alarms")),
            *(shown(row[key], ".1%") for key in ("recall", "precision")),
        ]
        for row in figures["thresholds"]
    ]
    return Section(
        f"What each threshold catches of {event}, and what it costs",
        rows,
        ["threshold", "flagged", "caught", "missed", "false alarms", "recall", "precision"],
        [f"A row is flagged as {event} when its probability is at least the threshold."],
    )
