"""A Backtest in words and tables, for the terminal and the report alike."""

import math

from boxkernel.cli.console import Section
from boxkernel.cli.scores import falls_short, shown
from boxkernel.runtime.wording import counted
from boxkernel.workflow.backtest import Backtest

#: Each score's key in the figures, its name and its format.
SCORES = (
    ("mase", "MASE", ".3f"),
    ("wql", "weighted quantile loss", ".3g"),
    ("coverage", "held by the 80% intervals", ".1%"),
)


def simple_rule(backtest: Backtest) -> str:
    season = backtest.series.season
    return "repeating the last " + ("value" if season == 1 else f"{season} values")


def verdict(backtest: Backtest, subject: str) -> list[str]:
    """Sentences that say who wins, and what else should make a reader doubt."""
    figures, rule = backtest.figures, simple_rule(backtest)
    if figures["beats_naive"]:
        lines = [f"The {subject} beats the simple rule of {rule}."]
    else:
        lines = [f"The simple rule wins: the {subject} does no better than {rule}."]
    if math.isnan(figures["mase"]):
        lines.append("There is no MASE, since the rule made no error on the training rows.")
    else:
        mase, naive = figures["mase"], figures["naive_mase"]
        lines.append(f"Its scaled error (MASE) is {mase:.3f}, against {naive:.3f} for the rule.")
    if figures["beats_naive"] and figures["wql"] > figures["naive_wql"]:
        lines.append("By the quantile loss, which judges the ranges too, the simple rule wins.")
    if falls_short(0.8, figures["coverage"], len(backtest.rows.truth)):
        lines.append(f"Its 80% intervals held {figures['coverage']:.1%}, so they are too narrow.")
    if backtest.n_unscored:
        rows = counted(backtest.n_unscored, "tested row")
        lines.append(f"These scores leave out {rows}, as their series was new or overlapped them.")
    return lines


def score_rows(backtest: Backtest) -> list[list[str]]:
    """The name, the model's figure and the simple rule's, for each score that the model has."""
    figures = backtest.figures
    return [
        [name, shown(figures[key], form), shown(figures[f"naive_{key}"], form)]
        for key, name, form in SCORES
        if not math.isnan(figures[key])
    ]


def scores_section(backtest: Backtest, title: str, subject: str) -> Section:
    header = [f"{backtest.figures['n_series']:,} series", subject, "seasonal naive"]
    return Section(title, score_rows(backtest), header, [" ".join(verdict(backtest, subject))])


def worst_section(backtest: Backtest) -> list[Section]:
    figures = backtest.figures
    if figures["n_series"] < 2 or not backtest.worst:
        return []
    rows = [
        [row["series"], f"{row['mase']:.3f}", f"{row['naive_mase']:.3f}"]
        for row in figures["worst_series"]
    ]
    header = [", ".join(figures["series"]), "MASE", "seasonal naive"]
    return [Section("The series that were forecast worst", rows, header)]
