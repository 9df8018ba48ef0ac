"""`boxkernel fit`: train a model on every labelled row and save it."""

import time
from argparse import Namespace

from boxkernel.cli.console import Console
from boxkernel.cli.files import check_output
from boxkernel.cli.recipes import chosen_data, chosen_recipe
from boxkernel.cli.summary import model_figures, model_section, relevance_section
from boxkernel.fitting.wrappers import model_of
from boxkernel.persistence.model_file import save


def run(args: Namespace, console: Console) -> None:
    check_output(args.output, "a model", args.data)
    if args.scoring is not None and not args.tune:
        raise ValueError("In fit, --scoring applies only with --tune.")
    table, data = chosen_data(args)
    _, recipe = chosen_recipe(args, data)
    start = time.perf_counter()
    model = recipe.fit_final(data, verbose=console.shows_progress)
    seconds = time.perf_counter() - start
    model.lines = table.lines[data.rows]
    save(model, args.output)
    fitted = model_of(model)
    title = f"Saved {args.output}, fitted in {seconds:.2f} s"
    console.answer(
        {"output": args.output, "seconds": seconds, **model_figures(fitted)},
        [model_section(fitted, title), *relevance_section(fitted)],
        as_json=args.json,
    )
