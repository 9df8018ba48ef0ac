"""`boxkernel compare`: every machine on the same folds, and whether they really differ."""

import sys
from argparse import Namespace
from typing import Any

import numpy as np

from boxkernel.cli.console import Console, Section
from boxkernel.cli.files import check_output, read_training
from boxkernel.cli.options import MACHINES, flag
from boxkernel.cli.scores import amount, headline, score, shown
from boxkernel.cli.training import given_parameters, make_recipe, new_machine, options_text, task_of
from boxkernel.cli.trials import Plan, Trial, make_plan, run_trial
from boxkernel.selection.intervals import paired_interval
from boxkernel.tabular.dataset import Dataset


def run(args: Namespace, console: Console) -> None:
    check_output(args.report, "HTML", args.data, args.test)
    data = read_training(args, args.models or [])
    names = args.models or [name for name, tasks in MACHINES.items() if task_of(data) in tasks]
    _check_options(names, args, data, console)
    plan = make_plan(args, data, console)
    trials, refused = _run_all(names, args, plan, console)
    results = _ranking(trials, plan)
    level = [r for r in results if not r["exceeds_noise"] and r["support_vectors"] is not None]
    smallest = min(level, key=lambda result: result["support_vectors"]) if level else None
    remarks = _verdict(results, smallest)
    remarks += [f"{name} was left out: {reason}" for name, reason in refused.items()]
    if options := options_text(args):
        remarks.append(f"Options: {options}.")
    remarks.append(f"To train and save one, give fit --model NAME{' --tune' * args.tune}.")
    title = f"{'Tuned' if args.tune else 'Untuned'} machines on {plan}"
    sections = [_table(title, results, remarks)]
    if args.report is not None:
        from boxkernel.cli.charts import comparison_charts  # Matplotlib is slow to load
        from boxkernel.cli.report import write_report

        charts = comparison_charts(results)
        write_report(args.report, f"Predicting {data.target.name}", sections, charts, console.notes)
    figures = {
        **plan.figures,
        "best": results[0]["model"],
        "smallest": smallest and smallest["model"],
        "machines": results,
        "refused": refused,
    }
    console.answer(figures, sections, as_json=args.json)


def _check_options(names: list[str], args: Namespace, data: Dataset, console: Console) -> None:
    """An option goes to the machines that have it, of which there must be one."""
    parameters = {name: new_machine(name, data).get_params() for name in names}
    for parameter in given_parameters(args):
        lacking = [name for name in names if parameter not in parameters[name]]
        if lacking == names:
            raise ValueError(f"None of {', '.join(names)} has {flag(parameter)}.")
        if lacking:
            console.note(f"{flag(parameter)} does not apply to {', '.join(lacking)}.")


def _run_all(
    names: list[str], args: Namespace, plan: Plan, console: Console
) -> tuple[dict[str, list[Trial]], dict[str, str]]:
    """Each machine's trials, or else its reason for refusing the data."""
    trials: dict[str, list[Trial]] = {}
    refused: dict[str, str] = {}
    with console.progress("", "folds", len(names) * len(plan.folds)) as bar:
        for name in names:
            bar.set_description(name)
            console.subject = f"{name}: "
            done: list[Trial] = []
            try:
                recipe = make_recipe(name, args, plan.train)
                for fold in plan.folds:
                    done.append(run_trial(recipe, plan, fold))
                    bar.update()
                trials[name] = done
                if console.shows_progress:  # a long run may be cut off before its table
                    bar.write(f"{name}: {headline(score(done, plan.test.labels))}", sys.stderr)
            except (ValueError, MemoryError) as error:
                refused[name] = " ".join(str(error).splitlines()) or "Out of memory."
                bar.update(len(plan.folds) - len(done))
    console.subject = ""
    if not trials:
        reasons = {reason: name for name, reason in reversed(refused.items())}
        raise ValueError(" ".join(f"{name}: {why}" for why, name in reversed(reasons.items())))
    return trials, refused


def _ranking(trials: dict[str, list[Trial]], plan: Plan) -> list[dict[str, Any]]:
    """The machines' figures, best first, each with how far it lies behind the best."""
    results = [{"model": name, **score(own, plan.test.labels)} for name, own in trials.items()]
    results.sort(key=lambda result: result["rmse"] if "rmse" in result else -result["accuracy"])
    best = results[0]
    for result in results:
        if plan.has_test_file:
            losses = _row_differences(trials[result["model"]][0], trials[best["model"]][0], plan)
            behind, low, high = paired_interval(losses, 0.0)
        else:
            losses = np.subtract(result["fold_scores"], best["fold_scores"])
            share = np.mean([len(test) / len(train) for train, test in plan.folds])
            behind, low, high = paired_interval(losses if "rmse" in best else -losses, float(share))
        result |= {"behind": behind + 0.0, "interval": [low, high], "exceeds_noise": low > 0}
    return results


def _row_differences(own: Trial, best: Trial, plan: Plan) -> np.ndarray:
    """A figure for each test row, whose mean is the difference of the two scores."""
    if plan.train.target.classify:
        return (best.predicted == best.truth).astype(float) - (own.predicted == own.truth)
    ours, theirs = ((trial.predicted - trial.truth) ** 2 for trial in (own, best))
    return (ours - theirs) / (np.sqrt(ours.mean()) + np.sqrt(theirs.mean()) or 1)


def _verdict(results: list[dict[str, Any]], smallest: dict[str, Any] | None) -> list[str]:
    best, others = results[0], results[1:]
    if "accuracy" in best:
        lines = [f"Always the commonest class would score {best['majority_rate']:.1%}."]
    else:
        lines = [f"Always the mean would have an RMSE of {amount(best['baseline_rmse'])}."]
    lines.append(f"{best['model']} scores best.")
    for exceeds, words in ((False, "Within the noise of it"), (True, "Worse beyond the noise")):
        if names := [other["model"] for other in others if other["exceeds_noise"] == exceeds]:
            lines[-1] += f" {words}: {', '.join(names)}."
    if smallest is not None and others:
        lines.append(
            f"The smallest model within the noise of the best is {smallest['model']}, with "
            f"{smallest['support_vectors']:,.0f} support vectors."
        )
    return lines


def _table(title: str, results: list[dict[str, Any]], remarks: list[str]) -> Section:
    classify = "accuracy" in results[0]

    def difference(value: float) -> str:
        return f"{value:z.1%}" if classify else amount(float(f"{value:.3g}"))

    rows = [
        [
            result["model"],
            headline(result),
            shown(result["balanced_accuracy"], ".1%") if classify else shown(result["r2"], ".3f"),
            difference(result["behind"]) if k else "-",
            " to ".join(map(difference, result["interval"])) if k else "-",
            f"{result['seconds']:.3f}",
            shown(result["support_vectors"], ",.0f"),
        ]
        for k, result in enumerate(results)
    ]
    scores = ["accuracy", "balanced"] if classify else ["RMSE", "R²"]
    header = ["machine", *scores, "behind", "95% interval", "seconds", "vectors"]
    return Section(title, rows, header, remarks)
