"""The report: one page that an analyst can hand to a manager, with the verdict at the top."""

from argparse import Namespace
from dataclasses import replace

import numpy as np

from boxkernel.cli.console import Console, Section
from boxkernel.cli.options import TITLES
from boxkernel.cli.recipes import given_settings
from boxkernel.cli.report import charts, page, words
from boxkernel.cli.report.curves import curves
from boxkernel.cli.scores import caught, figure, headline, shown
from boxkernel.cli.tables import by_class, thresholds
from boxkernel.workflow.comparison import Comparison
from boxkernel.workflow.figures import Evaluation
from boxkernel.workflow.outcomes import MOST_COLUMNS_SHUFFLED, Outcome


def report_evaluation(name: str, own: Evaluation, args: Namespace, console: Console) -> None:
    _write(name, own, words.evaluation_verdict(name, own), [], args, console)


def report_comparison(
    comparison: Comparison, leader: Evaluation, args: Namespace, console: Console
) -> None:
    """`leader` is the leading machine's run with probabilities and shuffled columns."""
    ranking = [page.table(_ranking(comparison)), page.charts([charts.models(comparison)])]
    _write(comparison.leader, leader, words.comparison_verdict(comparison), ranking, args, console)


def _write(
    name: str,
    own: Evaluation,
    verdict: list[str],
    ranking: list[str],
    args: Namespace,
    console: Console,
) -> None:
    plan, classify = own.plan, own.plan.train.target.classify
    constant = replace(own, outcomes=[Outcome(guess, 0, None, {}) for guess in own.guesses])
    figures = words.key_figures(own, constant)
    cards = [
        (figure(score, value), words.plain_name(score), f"constant guess: {figure(score, guess)}")
        for score, (value, guess) in figures.items()
    ]
    drawn = [charts.confusion(own), *curves(own)] if classify else charts.residuals(own)
    if len(own.folds) > 1 and not np.isnan(own.score.folds).all():
        drawn.append(charts.folds(own))
    parts = [page.verdict(verdict + words.reliance(own), doubtful=not own.beats_constant)]
    parts += [page.cards(cards), *ranking]
    parts += [page.tag("h2", f"How well the {TITLES[name]} predicts"), page.charts(drawn)]
    parts += _columns(own)
    if classify:
        parts += [page.table(thresholds(own))] if own.figures["thresholds"] else []
        parts.append(page.table(by_class(own.figures)))
    method = words.method(plan, tuned=args.tune) + words.settings(given_settings(args))
    parts += [page.tag("h2", "How this was tested"), page.bullets(method)]
    if notes := _notes(console):
        parts += [page.tag("h2", "Notes on the data and the fits"), page.bullets(notes)]
    parts += [page.tag("h2", "Terms"), page.glossary(words.terms(list(figures), classify=classify))]
    page.write_page(args.report, f"Predicting {words.named(plan.train.target.name)}", parts)


def _notes(console: Console) -> list[str]:
    notes = [
        (subject and f"{words.model_title(subject)}: ") + words.without_advice(message)
        for subject, message in console.told
    ]
    return list(dict.fromkeys(notes))


def _columns(own: Evaluation) -> list[str]:
    schema = own.plan.train.schema
    if schema.form != "features":
        return []
    heading = page.tag("h2", "Which columns matter")
    if own.importance is None:
        is_wide = len(schema.names) > MOST_COLUMNS_SHUFFLED
        reason = (
            f"there are over {MOST_COLUMNS_SHUFFLED} columns"
            if is_wide
            else "the tests are too small"
        )
        return [heading, page.tag("p", f"This was not measured, as {reason}.")]
    text = (
        "Each column was shuffled in turn among the test rows, to see how much worse the model "
        "gets. This shows what the model relies on, not what causes the outcome; and two columns "
        "that say the same can both look unimportant."
    )
    return [heading, page.tag("p", text), page.charts([charts.columns(own)])]


def _ranking(comparison: Comparison) -> Section:
    leader = comparison.machines[comparison.leader]
    plan, scoring, rows = leader.plan, leader.measure.name, []
    for_rare = {
        "roc_auc": "macro_auc" if plan.event is None else "auc",
        "average_precision": "average_precision",
    }
    more = (
        {}
        if plan.rare is None
        else {name: key for name, key in for_rare.items() if name != scoring}
    )
    for name, result in comparison.results.items():
        own = comparison.ranking[name]
        rows.append(
            [
                words.model_title(name),
                headline(own),
                "-" if own is leader else words.standing(comparison, name),
                *(shown(result[key], ".3f") for key in more.values()),
                *([] if plan.rare is None else [caught(own)]),
            ]
        )
    header = ["model", words.plain_name(scoring), "against the leading kernel model"]
    header += map(words.plain_name, more)
    if plan.rare is not None:
        header.append(f"{words.named(plan.test.labels[plan.rare])} caught")
    spread = "its standard error" if plan.has_test_file else "how much it varies from test to test"
    remark = (
        f"After each score comes {spread}. A difference is clear where chance would give it "
        "less than one time in twenty. The baselines are common models of other kinds."
    )
    return Section("How the models compare", rows, header, [remark])
