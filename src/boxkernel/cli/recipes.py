"""From the options to a machine and its recipe."""

from argparse import Namespace
from typing import Any

import boxkernel
from boxkernel.cli.files import layout_of
from boxkernel.cli.knowledge import given_knowledge, knowledge
from boxkernel.cli.options import AUTOMATIC_MACHINE, MACHINES, PARAMETERS, PLAIN_MACHINE, flag
from boxkernel.cli.series import (
    check_forecaster_options,
    forecaster_recipe,
    read_series,
    wants_forecaster,
)
from boxkernel.cli.summary import settings_text
from boxkernel.kernels.strings import STRING_METRICS, StringMetric
from boxkernel.readers.reading import read_table
from boxkernel.readers.table import Table
from boxkernel.runtime.wording import quoted
from boxkernel.workflow.dataset import Dataset, make_dataset
from boxkernel.workflow.training import Recipe, make_recipe, prepares_itself, scale_for


def task_of(data: Dataset) -> str:
    return "classify" if data.target.classify else "regress"


def given_parameters(args: Namespace) -> dict[str, Any]:
    return {name: value for name in PARAMETERS if (value := getattr(args, name)) is not None}


def given_settings(args: Namespace) -> dict[str, Any]:
    """The options that shaped a score, so that an answer can stand alone."""
    chosen = given_parameters(args)
    chosen |= {
        name: getattr(args, name) for name in ("scale", "scoring", "threshold", "event", "weight")
    }
    chosen |= {
        name: ",".join(getattr(args, name)) for name in ("drop", "keep", "categorical", "text")
    }
    chosen |= {name: ",".join(getattr(args, name) or ()) for name in ("increasing", "decreasing")}
    spans = (f"{name} {low} to {high}".strip() for name, (low, high) in args.bounds or ())
    chosen |= {"exposure": args.exposure, "bounds": ", ".join(spans)}
    return {name: value for name, value in chosen.items() if value not in (None, "")}


def options_text(args: Namespace) -> str:
    return settings_text(given_settings(args))


def new_machine(name: str, data: Dataset) -> Any:
    task = task_of(data)
    if task not in MACHINES[name]:
        able = ", ".join(other for other, tasks in MACHINES.items() if task in tasks)
        raise ValueError(
            f"{name} does not {task}, which the target {quoted(data.target.name)} calls for. "
            f"Choose from {able}, or change --task."
        )
    return getattr(boxkernel, MACHINES[name][task])()


def takes(machine: Any, parameter: str) -> bool:
    """Whether a machine takes the option. One that always has probabilities takes that one too."""
    always = parameter == "probability" and hasattr(machine, "predict_proba")
    return always or parameter in machine.get_params()


def chosen_data(args: Namespace) -> tuple[Table, Dataset]:
    """The data of `fit` and `evaluate`."""
    if wants_forecaster(args):
        check_forecaster_options(args)
        return read_series(args)
    return read_training(args, [args.model] if args.model else [])


def chosen_recipe(
    args: Namespace, data: Dataset, *, probability: bool = False
) -> tuple[str, Recipe]:
    """The name and the recipe of the one machine, which must take every option that is given."""
    if data.series is not None:
        return "forecaster", forecaster_recipe(args, data)
    name = args.model or _default_machine(args, data)
    machine = new_machine(name, data)
    if len(data.schema.targets) > 1 and name != "auto":
        raise ValueError(f"--model {name} predicts one target. For several, use --model auto.")
    if lacking := _lacking(machine, args):
        options = ", ".join(flag(p) for p in PARAMETERS if p in machine.get_params())
        raise ValueError(
            f"--model {name} has no {' or '.join(lacking)}. Its options are {options}."
        )
    return name, recipe_for(name, args, data, probability=probability)


def _default_machine(args: Namespace, data: Dataset) -> str:
    if given_knowledge(args) or len(data.schema.targets) > 1:
        return "auto"
    automatic = AUTOMATIC_MACHINE[task_of(data)]
    is_table = data.schema.form == "features" and not data.schema.sparse
    if is_table and not _lacking(new_machine(automatic, data), args):
        return automatic
    return PLAIN_MACHINE[task_of(data)]


def _lacking(machine: Any, args: Namespace) -> list[str]:
    """The options that were given, and that the machine does not take."""
    lacking = [flag(p) for p in given_parameters(args) if not takes(machine, p)]
    for option in given_knowledge(args):
        if not takes(machine, "monotonic_cst" if option.endswith("creasing") else option):
            lacking.append(flag(option))
    if prepares_itself(machine):
        lacking += [flag(p) for p in ("tune", "scale") if getattr(args, p)]
    return lacking


def recipe_for(name: str, args: Namespace, data: Dataset, *, probability: bool = False) -> Recipe:
    """A machine with those of the options that it takes, and with probabilities if wanted."""
    if not args.tune and args.n_jobs is not None:
        raise ValueError("--n-jobs applies only with --tune.")
    machine, form, given = new_machine(name, data), data.schema.form, given_parameters(args)
    settings = {"random_state": args.random_state, "probability": probability, **given}
    settings |= knowledge(args, data)
    if not data.target.classify:
        # A file's target is seldom centred or scaled.
        settings = {"fit_intercept": True, **_in_targets_unit(machine, data), **settings}
    if form == "text":
        settings["metric"] = boxkernel.BatchMetric(StringMetric(args.metric))
    if form != "features" and "kernel" not in machine.get_params():
        raise ValueError(f"{name} needs columns of features.")
    machine.set_params(**{p: value for p, value in settings.items() if p in machine.get_params()})
    return make_recipe(
        machine,
        data,
        scale=args.scale or ("standard" if prepares_itself(machine) else scale_for(data)),
        tune=args.tune,
        held=given,
        scoring=args.scoring,
        n_jobs=args.n_jobs,
        threshold=args.threshold,
        event=args.event,
        seed=args.random_state,
    )


def _in_targets_unit(machine: Any, data: Dataset) -> dict[str, float]:
    """An SVM's defaults, scaled to the target.

    As they are, they suit a target that varies by about 1. On prices they would fit a constant.
    """
    defaults, unit = machine.get_params(), float(f"{data.y.std():.2g}") or 1.0
    return {
        name: defaults[name] * unit for name in ("C", "epsilon", "tol") if "epsilon" in defaults
    }


def read_training(args: Namespace, machines: list[str]) -> tuple[Table, Dataset]:
    """Read the training file.

    `machines` are those that the user named. If they can only classify or only regress, that
    settles the task.
    """
    tasks = {task for name in machines or MACHINES for task in MACHINES[name]}
    for_classes = args.probability or any(
        option is not None for option in (args.class_weight, args.threshold, args.event)
    )
    for_numbers = args.exposure is not None or args.bounds is not None
    form = "text" if args.metric in STRING_METRICS else "features"
    if "precomputed" in (args.kernel, args.metric):
        form = "pairs"
    if form != "features" and (args.scale not in (None, "none") or args.categorical or args.text):
        raise ValueError(
            "--scale, --categorical and --text do not apply to a precomputed matrix or strings."
        )
    table = read_table(args.data, layout_of(args))
    return table, make_dataset(
        table,
        target=args.target,
        task=args.task or (None if "classify" in tasks and not for_numbers else "regress"),
        can_regress="regress" in tasks and not for_classes,
        form=form,
        drop=args.drop,
        keep=args.keep,
        categorical=args.categorical,
        text=args.text,
        group=args.group,
        time=args.time,
        weight=args.weight,
        monotone=[*(args.increasing or ()), *(args.decreasing or ())],
        exposure=args.exposure,
    )
