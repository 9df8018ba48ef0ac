"""The report: one page that an analyst can hand to a manager, with the verdict at the top."""

from argparse import Namespace
from dataclasses import replace

import numpy as np

from boxkernel.cli import backtest as backtests
from boxkernel.cli.console import Console, Section
from boxkernel.cli.knowledge import directions, promises
from boxkernel.cli.options import TITLES
from boxkernel.cli.recipes import given_settings
from boxkernel.cli.report import charts, forecasts, page, words
from boxkernel.cli.report.canvas import Chart
from boxkernel.cli.report.curves import curves
from boxkernel.cli.report.timeline import over_time
from boxkernel.cli.report.what_if import what_ifs
from boxkernel.cli.scores import caught, figure, headline, shown
from boxkernel.cli.tables import by_class, thresholds
from boxkernel.workflow.comparison import Comparison
from boxkernel.workflow.figures import Evaluation
from boxkernel.workflow.outcomes import MOST_COLUMNS_SHUFFLED, Outcome


def report_evaluation(
    name: str, result: Evaluation, unseen: Evaluation | None, args: Namespace, console: Console
) -> list[str]:
    """The parts of the page for one target."""
    # Series get their verdict from the simple rule, since beating their mean proves little.
    verdict = [] if result.backtest else words.evaluation_verdict(name, result)
    return _parts(name, result, unseen, verdict, [], args, console)


def report_comparison(
    comparison: Comparison,
    leader: Evaluation,
    unseen: Evaluation | None,
    args: Namespace,
    console: Console,
) -> None:
    """Write the report. `leader` is the leader's run with probabilities and importances."""
    ranking = [page.table(_ranking(comparison)), page.charts([charts.models(comparison)])]
    verdict = words.comparison_verdict(comparison)
    parts = _parts(comparison.leader, leader, unseen, verdict, ranking, args, console)
    write_report(args.report, {leader.plan.train.target.name: parts})


def write_report(path: str, pages: dict[str, list[str]]) -> None:
    """The parts of each target, by its name. Several targets each get a heading."""
    parts: list[str] = []
    for name, own in pages.items():
        parts += [page.tag("h1", words.named(name)), *own] if len(pages) > 1 else own
    page.write_page(path, f"Predicting {', '.join(map(words.named, pages))}", parts)


def _parts(
    name: str,
    result: Evaluation,
    unseen: Evaluation | None,
    verdict: list[str],
    ranking: list[str],
    args: Namespace,
    console: Console,
) -> list[str]:
    plan, backtest = result.plan, result.backtest
    classify, figures = plan.train.target.classify, _key_figures(result)
    cards = [
        (figure(score, value), words.plain_name(score), f"constant guess: {figure(score, guess)}")
        for score, (value, guess) in figures.items()
    ]
    verdict = words.with_unseen(verdict, unseen) if verdict else []
    is_sound = all(each.beats_constant for each in (result, unseen) if each is not None)
    terms = words.terms(list(figures), classify=classify) if figures else {}
    if backtest is not None:
        verdict = backtests.verdict(backtest, TITLES[name]) + verdict
        is_sound = backtest.figures["beats_naive"]
        cards = forecasts.cards(backtest) + cards
        terms = forecasts.terms(backtest) | terms
    if figures:
        verdict += words.intervals(result) + words.reliance(result)
        cards += words.more_cards(result, unseen)
    event = None if plan.event is None else plan.train.labels[plan.event]
    verdict += promises(directions(args, plan.train.schema), event)
    parts = [page.verdict(verdict, doubtful=not is_sound), page.cards(cards), *ranking]
    parts += [page.tag("h2", f"How well the {TITLES[name]} predicts"), page.charts(_charts(result))]
    parts += map(page.table, backtests.worst_section(backtest) if backtest else [])
    parts += _columns(result)
    if classify:
        parts += [page.table(thresholds(result))] if result.figures["thresholds"] else []
        parts.append(page.table(by_class(result.figures)))
    method = words.method(plan, tuned=args.tune) + words.settings(given_settings(args))
    parts += [page.tag("h2", "How this was tested"), page.bullets(method)]
    if notes := _notes(console):
        parts += [page.tag("h2", "Notes on the data and the fits"), page.bullets(notes)]
    parts += [page.tag("h2", "Terms"), page.glossary(terms)]
    return parts


def _key_figures(result: Evaluation) -> dict[str, tuple[float, float]]:
    """By score, the model's figure and a constant guess's. The forecaster has its own scores."""
    if result.backtest and result.plan.train.series is not None:
        return {}
    constant = replace(result, outcomes=[Outcome(guess, 0, None, {}) for guess in result.guesses])
    figures = words.key_figures(result, constant)
    if result.backtest and result.measure.name != "r2":
        # Among series of different sizes, any model explains nearly all the variation.
        figures.pop("r2", None)
    return figures


def _charts(result: Evaluation) -> list[Chart]:
    data = result.plan.train
    drawn = forecasts.charts(result.backtest) if result.backtest else []
    if drawn and data.series is not None:
        return drawn
    if data.schema.time:
        drawn.append(over_time(result))
    if data.target.classify:
        drawn += [charts.confusion(result), *curves(result)]
    else:
        drawn += charts.residuals(result)
    if len(result.folds) > 1 and not np.isnan(result.score.folds).all():
        drawn.append(charts.folds(result))
    return drawn


def _notes(console: Console) -> list[str]:
    notes = [
        (subject and f"{words.model_title(subject)}: ") + words.without_advice(message)
        for subject, message in console.told
    ]
    return list(dict.fromkeys(notes))


def _columns(result: Evaluation) -> list[str]:
    schema = result.plan.train.schema
    if schema.form != "features" or result.plan.train.series is not None:
        return []
    heading = page.tag("h2", "Which columns matter")
    if result.importance is None:
        reason = "the tests are too small"
        if len(schema.names) > MOST_COLUMNS_SHUFFLED:
            reason = f"there are over {MOST_COLUMNS_SHUFFLED} columns"
        return [heading, page.tag("p", f"This was not measured, as {reason}.")]
    text = (
        "Each column was shuffled in turn among the test rows, to see how much worse the model "
        "gets. This shows what the model relies on, not what causes the outcome; and two columns "
        "that say the same can both look unimportant."
    )
    return [heading, page.tag("p", text), page.charts([charts.columns(result), *what_ifs(result)])]


def _ranking(comparison: Comparison) -> Section:
    leader = comparison.machines[comparison.leader]
    plan, scoring = leader.plan, leader.measure.name
    header = ["model", words.plain_name(scoring), "against the leading kernel model"]
    more = {}
    if plan.rare is not None and plan.sought is not None:
        more["roc_auc"] = "macro_auc" if plan.event is None else "auc"
        more["average_precision"] = "average_precision"
        more.pop(scoring, None)
        header += [
            *map(words.plain_name, more),
            f"{words.named(plan.test.labels[plan.sought])} caught",
        ]
    rows = []
    for name, result in comparison.ranking.items():
        standing = "-" if result is leader else words.standing(comparison, name)
        row = [words.model_title(name), headline(result), standing]
        if plan.rare is not None:
            row += [*(shown(result.figures[key], ".3f") for key in more.values()), caught(result)]
        rows.append(row)
    spread = "its standard error" if plan.has_test_file else "how much it varies from test to test"
    remark = (
        f"After each score comes {spread}. A difference is clear where chance would give it "
        "less than one time in twenty. The baselines are common models of other kinds."
    )
    return Section("How the models compare", rows, header, [remark])
