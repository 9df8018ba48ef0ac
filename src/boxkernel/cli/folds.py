"""From the options to the rows that train and test, and a model's run over them."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

from boxkernel.cli.console import Console
from boxkernel.cli.files import is_same_file, layout_of
from boxkernel.readers.reading import read_table
from boxkernel.runtime.wording import counted, quoted
from boxkernel.table.table import Table
from boxkernel.workflow.dataset import Dataset
from boxkernel.workflow.figures import Evaluation
from boxkernel.workflow.measures import Scoring
from boxkernel.workflow.outcomes import run_fold
from boxkernel.workflow.plan import DEFAULT_FOLDS, ValidationPlan, cross_validation, on_test_table
from boxkernel.workflow.scorers import named_event
from boxkernel.workflow.training import Recipe


def make_plan(args: Namespace, table: Table, data: Dataset, console: Console) -> ValidationPlan:
    if args.event is not None:
        named_event(args.event, data.target)
    return replace(_folds(args, table, data, console), event_label=args.event)


def _folds(args: Namespace, table: Table, data: Dataset, console: Console) -> ValidationPlan:
    if args.test is None:
        return cross_validation(
            data, args.cv or DEFAULT_FOLDS, args.repeats or 1, args.random_state
        )
    if args.cv is not None or args.repeats is not None:
        raise ValueError("--cv and --repeats do not apply with --test.")
    if args.test == args.data == "-":
        raise ValueError("Standard input cannot be both DATA and --test.")
    if args.test == args.data or is_same_file(args.test, args.data):
        console.note("--test is the training data again, so the scores flatter.", urgent=True)
    test = read_table(args.test, layout_of(args, data.schema))
    plan = on_test_table(data, test)
    if (name := data.roles.get("group")) and (in_test := test.find(name)):
        shared = set(table.levels(name)[0]) & set(test.levels(in_test)[0])
        if shared:
            console.note(
                f"The test file shares {counted(len(shared), 'group')} of {quoted(name)} with the "
                "training file, so the scores flatter.",
                urgent=True,
            )
    return plan


def evaluate(
    recipe: Recipe,
    plan: ValidationPlan,
    measure: Scoring,
    bar: Any,
    *,
    verbose: bool = False,
    shuffle: bool = False,
) -> Evaluation:
    """Fit and score each fold. With `shuffle`, the first round also measures importance."""
    outcomes = []
    for k, fold in enumerate(plan.folds):
        shuffled = shuffle and k < plan.n_folds
        outcomes.append(run_fold(recipe, plan, fold, verbose=verbose, shuffle=shuffled))
        bar.update()
    return Evaluation(plan, outcomes, measure, recipe.threshold)
