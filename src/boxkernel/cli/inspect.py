"""`boxkernel inspect`: what a model file holds and expects."""

from argparse import Namespace

from boxkernel.cli.console import Console
from boxkernel.cli.summary import column_section, model_figures, model_section, relevance_section
from boxkernel.fitting.wrappers import model_of
from boxkernel.persistence.archive import blaming
from boxkernel.persistence.model_file import examine


def run(args: Namespace, console: Console) -> None:
    estimator, facts = examine(args.model_file)
    for role, name in facts["callables"].items():
        console.note(f"The model needs its {role}, {name}: use boxkernel.load(path, {role}=...).")
    title = f"{args.model_file}: file format {facts['format']}, from boxkernel {facts['boxkernel']}"
    with blaming(args.model_file, ValueError):
        model = model_of(estimator, "inspected", transformers=True)
        figures = facts | model_figures(model)
        sections = [model_section(model, title), *column_section(model), *relevance_section(model)]
    console.answer(figures, sections, as_json=args.json)
