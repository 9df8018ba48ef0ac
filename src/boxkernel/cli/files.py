"""The files that a command names: reading them as its options say, and guarding its output."""

import os
import sys
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace

from boxkernel.cli.options import MACHINES
from boxkernel.fitting.fitted import Model, model_of
from boxkernel.kernels.strings import STRING_METRICS
from boxkernel.model.coding import Classes
from boxkernel.persistence.archive import blaming
from boxkernel.persistence.model_file import load
from boxkernel.readers.layout import Layout
from boxkernel.readers.reading import read_table
from boxkernel.readers.table import Table
from boxkernel.runtime.wording import quoted
from boxkernel.table.columns.category import Category
from boxkernel.table.columns.text import Text
from boxkernel.table.schema import Schema
from boxkernel.workflow.dataset import Dataset, make_dataset
from boxkernel.workflow.scorers import named_event
from boxkernel.workflow.target import Target

_PICTURES = (".png", ".svg", ".pdf")
# What a file's name promises. Writing another kind under it would mislead, or destroy data.
_KINDS = {
    ".csv": "CSV",
    ".html": "HTML",
    ".htm": "HTML",
    ".model": "a model",
    ".onnx": "ONNX",
    **dict.fromkeys(_PICTURES, "a picture"),
    **dict.fromkeys((".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".arff", ".gz", ".docx"), ""),
}


def layout_of(args: Namespace, schema: Schema | None = None) -> Layout:
    """How to read a file. With a `schema`, it is a later file that should have those columns."""
    if schema is not None:
        expected: tuple[str, ...] = (schema.target, *schema.targets[1:], *schema.names)
    else:
        expected = ("label", "target", "class") if args.target is None else (args.target,)
        expected += tuple(args.target.split(",")) if "," in (args.target or "") else ()
    return Layout(
        encoding=args.encoding,
        separator=args.separator,
        decimal=args.decimal,
        header=args.header,
        skip=args.skip,
        sheet=args.sheet,
        missing=tuple(word.strip() for word in args.missing),
        usually_header=schema is None or schema.has_header,
        expected=expected,
        worded=() if schema is None else _worded(schema),
    )


def _worded(schema: Schema) -> tuple[str, ...]:
    kinds = ((name, schema.column(name)) for name in schema.names)
    return tuple(
        n for n, kind in kinds if schema.form == "text" or isinstance(kind, Category | Text)
    )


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


def load_model(path: str, purpose: str) -> Model:
    """The Model in a file, made to take tables."""
    estimator = load(path)
    with blaming(path, ValueError, MemoryError):
        model = model_of(estimator, purpose)
        return replace(model, encoder=model.encoder.of_tables())


def with_event(model: Model, label: str | None) -> Model:
    """The model, with the class that the user names as its event."""
    if label is None:
        return model
    event = named_event(label, Target(model.training.get("target", ""), model.labels))
    coding = model.coding
    assert isinstance(coding, Classes)
    if coding.threshold is not None and event != coding.event:
        raise ValueError(
            f"The model's threshold is on {quoted(model.labels[coding.event])}, so --event "
            f"{quoted(label)} needs a --threshold of its own, in predict or in a new fit."
        )
    return replace(model, coding=replace(coding, named_event=event))


def check_output(path: str | None, kind: str, *inputs: str | None) -> None:
    """Refuse, before the work is done, a path that cannot be written or that is an input."""
    if path is None:
        return
    if path in ("", "-") or os.path.isdir(path) or path.endswith(os.sep):
        raise ValueError(f"Cannot write to {path!r}: give the name of a file.")
    if any(is_same_file(path, source) for source in inputs if source is not None):
        raise ValueError(f"{path} is an input of this command, and would be overwritten.")
    if _KINDS.get(os.path.splitext(path)[1].lower(), kind) != kind:
        ending = next(ending for ending, own in _KINDS.items() if own == kind)
        raise ValueError(f"{path} would hold {kind}. Give a name that ends in {ending}.")
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.exists(path) and not os.path.isdir(folder):
        raise ValueError(f"Cannot write {path}: there is no folder {folder}.")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise ValueError(f"Cannot write {path}: permission denied.")


def check_picture(path: str | None, *inputs: str) -> None:
    """As `check_output`. The name of a picture must also say its format."""
    if path is not None and os.path.splitext(path)[1].lower() not in _PICTURES:
        raise ValueError(f"Cannot draw {path!r}: give a name that ends in .png, .svg or .pdf.")
    check_output(path, "a picture", *inputs)


def check_standard_output(*inputs: str) -> None:
    """`>> DATA` would feed a command its own output without end."""
    with suppress(OSError):
        if any(is_same_file(sys.stdout.fileno(), source) for source in inputs):
            raise ValueError("Standard output goes to an input of this command.")


def is_same_file(output: str | int, source: str) -> bool:
    with suppress(OSError):
        theirs = os.fstat(sys.stdin.fileno()) if source == "-" else os.stat(source)
        return os.path.isfile(output) and os.path.samestat(os.stat(output), theirs)
    return False
