"""`boxkernel fit`: train a model on every labelled row and save it."""

import time
from argparse import Namespace

import numpy as np

from boxkernel.cli.console import Console
from boxkernel.cli.files import check_output, read_training
from boxkernel.cli.summary import model_figures, model_section, relevance_section
from boxkernel.cli.training import chosen_recipe
from boxkernel.persistence.model_file import save


def run(args: Namespace, console: Console) -> None:
    check_output(args.output, "a model", args.data)
    data = read_training(args, [args.model] if args.model else [])
    recipe = chosen_recipe(args, data)
    start = time.perf_counter()
    model = recipe.fit(data, np.arange(len(data.y)), verbose=console.shows_progress)
    seconds = time.perf_counter() - start
    save(model, args.output)
    title = f"Saved {args.output}, fitted in {seconds:.2f} s"
    console.answer(
        {"output": args.output, "seconds": seconds, **model_figures(model)},
        [model_section(model, title), *relevance_section(model)],
        as_json=args.json,
    )
