"""From the options to the rows that train and test, and a model's run over them."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

from boxkernel.cli.console import Console, printable
from boxkernel.cli.files import is_same_file, layout_of
from boxkernel.readers.reading import read_table
from boxkernel.readers.table import Table
from boxkernel.runtime.messages import Message, text_of
from boxkernel.runtime.wording import counted, quoted
from boxkernel.workflow.dataset import Dataset
from boxkernel.workflow.figures import Evaluation
from boxkernel.workflow.individuals import for_new_individuals
from boxkernel.workflow.measures import Scoring
from boxkernel.workflow.origins import rolling_origins
from boxkernel.workflow.outcomes import run_fold
from boxkernel.workflow.plan import DEFAULT_FOLDS, ValidationPlan, cross_validation, on_test_table
from boxkernel.workflow.roles import shared_values
from boxkernel.workflow.target import named_event
from boxkernel.workflow.training import Recipe


def make_plans(
    args: Namespace, table: Table, data: Dataset, console: Console
) -> tuple[ValidationPlan, ValidationPlan | None]:
    """The plan that the options ask for, and one for new individuals if an identifier repeats."""
    if args.event is not None:
        named_event(args.event, data.target)
    seed, test = args.random_state, _test_table(args, table, data, console)
    if data.series is not None and test is None:
        return rolling_origins(data, args.horizon, args.cv), None
    if data.series is not None and test is not None:
        return on_test_table(data, test), None
    if args.cv == 1:
        raise ValueError("Cross-validation needs --cv to be a whole number from 2.")
    if test is None:
        plan = cross_validation(data, args.cv or DEFAULT_FOLDS, args.repeats or 1, seed)
    else:
        plan = on_test_table(data, test)
    plan = replace(plan, event_label=args.event)
    return plan, for_new_individuals(plan, table, test, seed)


def _test_table(args: Namespace, table: Table, data: Dataset, console: Console) -> Table | None:
    if args.test is None:
        return None
    if args.cv is not None or args.repeats is not None:
        raise ValueError("--cv and --repeats do not apply with --test.")
    if args.test == args.data == "-":
        raise ValueError("Standard input cannot be both DATA and --test.")
    if args.test == args.data or is_same_file(args.test, args.data):
        console.note("--test is the training data again, so the scores flatter.", urgent=True)
    test = read_table(args.test, layout_of(args, data.schema))
    if (name := data.roles.get("group")) and (shared := shared_values(table, test, name)):
        console.note(
            f"The test file shares {counted(len(shared), 'group')} of {quoted(name)} with the "
            "training file, so the scores flatter.",
            urgent=True,
        )
    return test


def evaluate(
    recipe: Recipe,
    plan: ValidationPlan,
    measure: Scoring,
    bar: Any,
    *,
    verbose: bool = False,
    shuffle: bool = False,
    intervals: bool = False,
) -> Evaluation:
    """Fit and score each fold. With `shuffle`, the first round also measures importance."""
    outcomes = []
    for k, fold in enumerate(plan.folds):
        shuffled = shuffle and k < plan.n_folds
        outcomes.append(
            run_fold(recipe, plan, fold, verbose=verbose, shuffle=shuffled, intervals=intervals)
        )
        bar.update()
    return Evaluation(plan, outcomes, measure, recipe.threshold)


def evaluate_on_new(
    recipe: Recipe, plan: ValidationPlan | None, measure: Scoring, console: Console
) -> Evaluation | None:
    """Run the plan for new individuals, if there is one."""
    if plan is None:
        return None
    with console.progress(f"New {printable(plan.unseen)}", "folds", len(plan.folds)) as bar:
        try:
            return evaluate(recipe, plan, measure, bar)
        except ValueError as error:
            problem = f"There is no score for a new {quoted(plan.unseen)}. "
            console.note(Message(problem, text_of(error)), urgent=True)
            return None
