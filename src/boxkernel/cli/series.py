"""From the options to a table of series, and the recipe of its forecaster."""

from argparse import Namespace

from boxkernel.auto.forecaster import AutoKernelForecaster
from boxkernel.cli.files import layout_of
from boxkernel.cli.knowledge import bounds_of
from boxkernel.cli.options import LIMITS, PARAMETERS, flag
from boxkernel.readers.reading import read_table
from boxkernel.readers.table import Table
from boxkernel.workflow.dataset import Dataset, make_dataset
from boxkernel.workflow.training import Recipe, make_recipe

_FOR_OTHER_MACHINES = (
    *("group", "weight", "scale", "tune", "scoring", "threshold", "event", "n_jobs", "repeats"),
    *("increasing", "decreasing", "exposure"),
    *(name for name in PARAMETERS if name not in LIMITS),
)


def wants_forecaster(args: Namespace) -> bool:
    return bool(args.series) or args.horizon is not None


def check_forecaster_options(args: Namespace) -> None:
    """Refuse the options of `fit` and `evaluate` that the forecaster cannot honour."""
    options = vars(args) | {"tune": args.tune or None}
    given = [flag(name) for name in _FOR_OTHER_MACHINES if options.get(name) is not None]
    if args.model not in (None, "auto"):
        given.append(f"--model {args.model}")
    if args.task == "classify":
        given.append("--task classify")
    if given:
        raise ValueError(
            f"--series and --horizon choose the forecaster, which takes no {' or '.join(given)}."
        )


def read_series(args: Namespace) -> tuple[Table, Dataset]:
    if args.time is None:
        raise ValueError("A forecast needs --time, which names the column of dates or times.")
    table = read_table(args.data, layout_of(args))
    columns = {name: getattr(args, name) for name in ("drop", "keep", "categorical", "text")}
    return table, make_dataset(
        table, target=args.target, task="regress", time=args.time, series=args.series, **columns
    )


def forecaster_recipe(args: Namespace, data: Dataset) -> Recipe:
    machine = AutoKernelForecaster(
        time=data.schema.time,
        series=data.series or (),
        horizon=args.horizon,
        bounds=bounds_of(args, data),
        random_state=args.random_state,
        **{name: getattr(args, name) for name in LIMITS},
    )
    return make_recipe(machine, data, seed=args.random_state)
