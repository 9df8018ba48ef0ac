"""`boxkernel compare`: every machine on the same folds, and whether they really differ."""

import sys
from argparse import Namespace
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from boxkernel.cli.console import Console, Section
from boxkernel.cli.files import check_output
from boxkernel.cli.folds import evaluate, evaluate_on_new, make_plans
from boxkernel.cli.options import MACHINES, flag, in_option_words
from boxkernel.cli.recipes import (
    given_parameters,
    new_machine,
    options_text,
    read_training,
    recipe_for,
    takes,
    task_of,
)
from boxkernel.cli.scores import (
    amount,
    caught,
    difference,
    figure,
    guess_of,
    headline,
    short_name,
    shown,
    unseen_figures,
    unseen_remarks,
)
from boxkernel.runtime.messages import text_of
from boxkernel.runtime.wording import quoted
from boxkernel.workflow.comparison import Comparison, baselines
from boxkernel.workflow.dataset import Dataset
from boxkernel.workflow.figures import Evaluation
from boxkernel.workflow.measures import ACCURACY, RMSE, Scoring, named_measure
from boxkernel.workflow.plan import ValidationPlan
from boxkernel.workflow.scorers import needs_probabilities
from boxkernel.workflow.target import check_threshold
from boxkernel.workflow.training import Recipe, scale_for

_BASELINES = "* Baselines from scikit-learn, untuned: its linear model and its histogram boosting."


def run(args: Namespace, console: Console) -> None:
    check_output(args.report, "HTML", args.data, args.test)
    table, data = read_training(args, args.models or [])
    if data.y.ndim > 1:
        raise ValueError("compare takes one --target at a time. fit and evaluate take several.")
    names = args.models or [name for name, tasks in MACHINES.items() if task_of(data) in tasks]
    _check_options(names, args, data, console)
    plan, by_individual = make_plans(args, table, data, console)
    comparison, refused = _compare(names, args, plan, console)
    remarks = [_BASELINES] if comparison.baselines else []
    remarks += _verdict(comparison)
    leader = comparison.machines[comparison.leader]
    recipe = recipe_for(
        comparison.leader, args, data, probability=needs_probabilities(args.scoring)
    )
    unseen = evaluate_on_new(recipe, by_individual, leader.measure, console)
    remarks += unseen_remarks(leader, unseen, comparison.leader)
    remarks += [f"{name} was left out: {reason}" for name, reason in refused.items()]
    if options := options_text(args):
        remarks.append(f"Options: {options}.")
    remarks.append(f"To train and save one, give fit --model NAME{' --tune' if args.tune else ''}.")
    title = f"{'Tuned' if args.tune else 'Untuned'} machines on {plan}"
    sections = [_table(title, comparison, remarks), *_rare_class(comparison, plan)]
    if args.report is not None:
        from boxkernel.cli.report import report_comparison  # Matplotlib is slow to load

        report_comparison(comparison, _in_detail(comparison, args, console), unseen, args, console)
    figures = {
        **plan.figures,
        **comparison.figures,
        "refused": refused,
        "unseen": unseen_figures(unseen),
    }
    console.answer(figures, sections, as_json=args.json)


def _check_options(names: list[str], args: Namespace, data: Dataset, console: Console) -> None:
    """Refuse an option that no machine has, and note one that only some have."""
    check_threshold(args.threshold, data.target)
    machines = {name: new_machine(name, data) for name in names}
    for parameter in given_parameters(args):
        lacking = [name for name in names if not takes(machines[name], parameter)]
        if lacking == names:
            raise ValueError(f"None of {', '.join(names)} has {flag(parameter)}.")
        if lacking:
            console.note(f"{flag(parameter)} does not apply to {', '.join(lacking)}.")


def _compare(
    names: list[str], args: Namespace, plan: ValidationPlan, console: Console
) -> tuple[Comparison, dict[str, str]]:
    """The comparison, and the reason of each model that refused the data."""
    data = plan.train
    measure = named_measure(args.scoring, plan, args.threshold)
    calibrated = needs_probabilities(args.scoring)
    recipes = {
        name: partial(recipe_for, name, args, data, probability=calibrated) for name in names
    }
    machines, refused = _run_all(recipes, plan, measure, console)
    if not machines:
        reasons = {reason: name for name, reason in reversed(refused.items())}
        raise ValueError(" ".join(f"{name}: {why}" for why, name in reversed(reasons.items())))
    rivals = baselines(
        data,
        scale=args.scale or scale_for(data),
        class_weight=args.class_weight,
        threshold=args.threshold,
        event=args.event,
        seed=args.random_state,
    )
    # On few rows the trees gain nothing from threads, and on a busy machine they lose tenfold.
    with threadpool_limits(1 if len(data.y) < 20_000 else None, "openmp"):
        recipes = {name: partial(rivals.__getitem__, name) for name in rivals}
        others, failed = _run_all(recipes, plan, measure, console)
    return Comparison(machines, others), refused | failed


def _run_all(
    recipes: Mapping[str, Callable[[], Recipe]],
    plan: ValidationPlan,
    measure: Scoring,
    console: Console,
) -> tuple[dict[str, Evaluation], dict[str, str]]:
    done: dict[str, Evaluation] = {}
    refused: dict[str, str] = {}
    for k, (name, recipe) in enumerate(recipes.items(), 1):
        console.subject = name
        with console.progress(f"{name} ({k} of {len(recipes)})", "folds", len(plan.folds)) as bar:
            try:
                done[name] = evaluate(recipe(), plan, measure, bar)
            except (ValueError, MemoryError) as error:
                reason = in_option_words(text_of(error))
                refused[name] = " ".join(reason.splitlines()) or "Out of memory."
        if name in done and console.shows_progress:  # a long run may be cut off before its table
            print(f"{name}: {headline(done[name])}", file=sys.stderr)
    console.subject = ""
    return done, refused


def _in_detail(comparison: Comparison, args: Namespace, console: Console) -> Evaluation:
    """The leader once more, with the probabilities and the shuffled columns that a report shows."""
    name = console.subject = comparison.leader
    leader = comparison.machines[name]
    recipe = recipe_for(name, args, leader.plan.train, probability=True)
    with console.progress("Report", "folds", len(leader.plan.folds)) as bar:
        return evaluate(recipe, leader.plan, leader.measure, bar, shuffle=True, intervals=True)


def _verdict(comparison: Comparison) -> list[str]:
    verdict = comparison.verdict
    leader = comparison.machines[comparison.leader]
    constant = figure(leader.measure.name, leader.constant.value)
    by = ""
    if leader.measure is ACCURACY:
        lines = [f"Always the commonest class would score {constant}."]
    elif leader.measure is RMSE:
        lines = [f"Always the mean would have an RMSE of {constant}."]
    else:
        by = f" by {short_name(leader.measure.name)}"
        lines = [f"A constant guess would score {constant}{by}."]
    guess = f"always answering {guess_of(leader)}"
    if verdict.best is None:
        lines.append(f"No machine does clearly better{by} than {guess}.")
        if leader.plan.rare is not None and leader.measure is ACCURACY:
            advice = "balanced_accuracy" if leader.plan.event is None else "average_precision"
            lines[-1] += f" Accuracy says little of a rare class: try --scoring {advice}."
        return lines
    lines.append(f"{verdict.best} scores best{by}.")
    if verdict.tied:
        lines[-1] += f" Within the noise of it: {', '.join(verdict.tied)}."
    if verdict.worse:
        lines[-1] += f" Worse beyond the noise: {', '.join(verdict.worse)}."
    if not verdict.is_clear:
        lines.append(f"It is not clearly better than {guess}.")
    for name in comparison.baselines:
        if margin := {"better": "beyond", "ahead": "within"}.get(verdict.standings[name]):
            lines.append(f"The baseline {name} scores better still, {margin} the noise.")
    if verdict.smallest is not None and len(comparison.machines) > 1:
        lines.append(
            f"The smallest model within the noise of the best is {verdict.smallest}, with "
            f"{comparison.results[verdict.smallest]['support_vectors']:,.0f} support vectors."
        )
    return lines


def _marked(result: dict[str, Any]) -> str:
    return f"{result['model']}*" if result["baseline"] else result["model"]


def _table(title: str, comparison: Comparison, remarks: list[str]) -> Section:
    measure = comparison.machines[comparison.leader].measure
    if "accuracy" in comparison.results[comparison.leader]:
        second = ("balanced", "balanced_accuracy") if measure is ACCURACY else ("accuracy",) * 2
    else:
        second = ("R²", "r2") if measure.name != "r2" else ("RMSE", "rmse")
    apart = partial(difference, measure.name)
    rows = []
    for name, result in comparison.results.items():
        is_leader = name == comparison.leader
        beside = result[second[1]]
        rows.append(
            [
                _marked(result),
                headline(comparison.ranking[name]),
                amount(beside) if second[1] == "rmse" else difference(second[1], beside),
                "-" if is_leader else apart(result["behind"]),
                "-" if is_leader else " to ".join(map(apart, result["interval"])),
                f"{result['seconds']:.3f}",
                shown(result["support_vectors"], ",.0f"),
            ]
        )
    header = ["machine", short_name(measure.name), second[0], "behind", "95% interval"]
    return Section(title, rows, [*header, "seconds", "vectors"], remarks)


def _rare_class(comparison: Comparison, plan: ValidationPlan) -> list[Section]:
    if plan.rare is None and plan.event_label is None:
        return []
    rows = [
        [
            _marked(result),
            shown(result["macro_auc"] or result["auc"], ".3f"),
            shown(result["average_precision"], ".3f"),
            caught(comparison.ranking[name]),
        ]
        for name, result in comparison.results.items()
    ]
    remark = "AUC and average precision are means over the classes."
    if plan.event is not None:
        remark = (
            "To catch more, set a --threshold; evaluate --probability shows what each would do."
        )
    assert plan.sought is not None
    kind = "rare class" if plan.sought == plan.rare else "event"
    title = f"The {kind} {quoted(plan.test.labels[plan.sought])}"
    return [Section(title, rows, ["machine", "AUC", "average precision", "caught"], [remark])]
