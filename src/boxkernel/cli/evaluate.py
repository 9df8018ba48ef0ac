"""`boxkernel evaluate`: how well one machine predicts rows that it was not trained on."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

from boxkernel.cli.backtest import scores_section, worst_section
from boxkernel.cli.console import Answer, Console, Section, of_all_targets
from boxkernel.cli.files import check_output
from boxkernel.cli.folds import evaluate, evaluate_on_new, make_plans
from boxkernel.cli.recipes import chosen_data, chosen_recipe, options_text
from boxkernel.cli.scores import (
    amount,
    caught,
    count,
    falls_short,
    figure,
    guess_of,
    headline,
    short_name,
    shown,
    unseen_figures,
    unseen_remarks,
    with_spread,
)
from boxkernel.cli.summary import settings_text
from boxkernel.cli.tables import by_class, thresholds
from boxkernel.readers.table import Table
from boxkernel.runtime.wording import quoted
from boxkernel.workflow.dataset import Dataset
from boxkernel.workflow.figures import Evaluation
from boxkernel.workflow.measures import RMSE, named_measure, usual_measure

MOST_CLASSES_SHOWN = 30
MOST_HEADER_LETTERS = 45  # beyond which the confusion matrix numbers its columns


def run(args: Namespace, console: Console) -> None:
    check_output(args.report, "HTML", args.data, args.test)
    table, data = chosen_data(args)
    pages: dict[str, list[str]] = {}
    answers = {
        own.target.name: _evaluated(args, table, own, console, pages) for own in data.by_target()
    }
    if pages:
        from boxkernel.cli.report import write_report

        write_report(args.report, pages)
    console.answer(*of_all_targets(answers), as_json=args.json)


def _evaluated(
    args: Namespace, table: Table, data: Dataset, console: Console, pages: dict[str, list[str]]
) -> Answer:
    """The scores of one target. Its part of any report is added to the `pages`."""
    for_report = args.report is not None
    name, recipe = chosen_recipe(args, data, probability=for_report)
    plan, by_individual = make_plans(args, table, data, console)
    measure = named_measure(args.scoring, plan, args.threshold)
    one_fit = plan.has_test_file
    with console.progress("Folds", "folds", len(plan.folds), show=not one_fit) as bar:
        verbose = console.shows_progress and one_fit
        # Shuffling would give a forecaster rows from the past of their series.
        shuffle = for_report and data.series is None
        result = evaluate(
            recipe, plan, measure, bar, verbose=verbose, shuffle=shuffle, intervals=True
        )
    unseen = evaluate_on_new(recipe, by_individual, measure, console)
    figures = result.figures
    title = f"{name}{', tuned,' if args.tune else ''} on {plan}"
    sections = _scores(title, result, unseen, options_text(args))
    if plan.periods:
        spans = [first if first == last else f"{first} to {last}" for first, last in plan.periods]
        rows = [[str(k), span] for k, span in enumerate(spans, 1)]
        sections.append(Section("Each fold learnt from earlier rows, and was tested on", rows))
    if figures.get("thresholds"):
        sections.append(thresholds(result))
    if data.target.classify:
        sections += _by_class(figures)
    if figures["tuned"]:
        rows = [[str(k), settings_text(tuned)] for k, tuned in enumerate(figures["tuned"], 1)]
        sections.append(Section("Chosen within each fold's training rows", rows))
    if for_report:
        from boxkernel.cli.report import report_evaluation  # Matplotlib is slow to load

        pages[data.target.name] = report_evaluation(name, result, unseen, args, console)
    answer = {"model": name, **plan.figures, **figures, "unseen": unseen_figures(unseen)}
    answer["forecast"] = None if result.backtest is None else result.backtest.figures
    return answer, sections


def _scores(
    title: str, result: Evaluation, unseen: Evaluation | None, options: str
) -> list[Section]:
    """Series are judged by the simple rule first, since beating their mean proves little."""
    remarks = unseen_remarks(result, unseen, "the model") + _cautions(result)
    overview = Section(title, _overview(result, unseen, options), remarks=remarks)
    if (backtest := result.backtest) is None:
        return [overview]
    if result.plan.train.series is not None:
        return [scores_section(backtest, title, "forecaster"), *worst_section(backtest)]
    unscaled = replace(overview, title="In the target's own unit")
    return [scores_section(backtest, title, "model"), *worst_section(backtest), unscaled]


def _overview(result: Evaluation, unseen: Evaluation | None, options: str) -> list[list[str]]:
    figures = result.figures
    scoring = result.measure.name
    rows = []
    spread = "standard error" if result.plan.has_test_file else "standard deviation over folds"
    usual = usual_measure(result.plan).name
    if scoring != usual:
        constant = figure(scoring, result.constant.value)
        rows.append([short_name(scoring), f"{headline(result)} (a constant guess: {constant})"])
    if result.plan.train.target.classify:
        accuracy = with_spread(usual, figures["accuracy"], figures["accuracy_std"])
        precision = shown(figures["average_precision"], ".3f")
        if precision != "-":
            event = figures["event"]
            precision += " (mean over classes)" if event is None else f" (of {quoted(event)})"
        rows += [
            ["accuracy", f"{accuracy} ({spread})"],
            ["majority rate", f"{figures['majority_rate']:.1%} (always the commonest class)"],
            ["balanced accuracy", f"{figures['balanced_accuracy']:.1%}"],
            ["AUC", shown(figures["macro_auc"] or figures["auc"], ".3f")],
            ["average precision", precision],
            ["log loss", shown(figures["log_loss"], ".3f")],
        ]
    else:
        guess = f"(always {guess_of(result)})"
        if "poisson_deviance" in figures:
            rows += [
                ["Poisson deviance", amount(figures["poisson_deviance"])],
                ["baseline deviance", f"{amount(figures['baseline_poisson_deviance'])} {guess}"],
            ]
        rows += [
            ["RMSE", f"{with_spread(RMSE.name, -figures['rmse'], figures['rmse_std'])} ({spread})"],
            ["baseline RMSE", f"{amount(figures['baseline_rmse'])} {guess}"],
            ["mean absolute error", amount(figures["mae"])],
            # Among series of different sizes, any model explains nearly all the variation.
            ["R²", shown(None if result.backtest else figures["r2"], ".3f")],
            *_intervals(figures["intervals"]),
        ]
    if unseen is not None:
        rows.insert(1, [f"  for a new {quoted(unseen.plan.unseen)}", headline(unseen)])
    rows.append(["support vectors", shown(figures["support_vectors"], ",.0f")])
    rows.append(["seconds a fit", f"{figures['seconds']:.3f}"])
    rows.append(["options", options or "-"])
    repeated = [row for row in rows[1:] if row[0] == rows[0][0]]
    return [row for row in rows if row[1] != "-" and row not in repeated]


def _intervals(found: dict[str, float] | None) -> list[list[str]]:
    if found is None:
        return []
    misses = f"{found['below']:.1%} lie below, {found['above']:.1%} above"
    return [
        [
            f"{found['level']:.0%} intervals hold",
            f"{found['coverage']:.1%} of true values ({misses})",
        ],
        ["their median width", amount(found["width"])],
    ]


def _cautions(result: Evaluation) -> list[str]:
    """Remarks on scores that may look better than they are."""
    plan = result.plan
    lines = []
    if not result.beats_constant:
        by = short_name(result.measure.name)
        lines.append(
            f"By {by}, this is not clearly better than always answering {guess_of(result)}."
        )
    found = result.figures.get("intervals")
    if found and falls_short(found["level"], found["coverage"], plan.n_tested):
        lines.append(
            "The intervals held fewer true values than they should, so they are too narrow."
        )
    if plan.test.weights is not None and plan.test.target.classify:
        lines.append("In what is caught, missed or confused, each row counts as its weight.")
    if plan.sought is not None and (plan.rare is not None or result.threshold is not None):
        kind = "rare" if plan.sought == plan.rare else "the event"
        label = quoted(plan.test.labels[plan.sought])
        lines.append(f"{label} is {kind}, and {caught(result)} are caught.")
        if plan.event is not None and not result.figures["thresholds"]:
            lines[-1] += " --probability shows what each --threshold would catch."
    return lines


def _by_class(figures: dict[str, Any]) -> list[Section]:
    labels = columns = figures["classes"]
    if len(labels) > MOST_CLASSES_SHOWN:
        return [by_class(figures, remarks=["--json gives the confusion matrix."])]
    if sum(map(len, labels)) > MOST_HEADER_LETTERS:
        columns = [f"#{k}" for k in range(1, len(labels) + 1)]
        labels = [f"{number} {label}" for number, label in zip(columns, labels, strict=True)]
    counts = zip(labels, figures["confusion_matrix"], strict=True)
    confusion = [[label, *map(count, row)] for label, row in counts]
    return [
        by_class(figures),
        Section("Confusion matrix", confusion, ["true \\ predicted", *columns]),
    ]
