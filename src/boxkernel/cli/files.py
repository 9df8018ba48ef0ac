"""The files that a command names: reading them as its options say, and guarding its output."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from boxkernel.fitting.fitted import Model
from boxkernel.model.coding import Classes
from boxkernel.persistence.archive import blaming
from boxkernel.persistence.model_file import load
from boxkernel.readers.layout import Layout
from boxkernel.runtime.wording import quoted
from boxkernel.serving.automatic import Served
from boxkernel.table.columns.category import Category
from boxkernel.table.columns.text import Text
from boxkernel.table.schema import Schema
from boxkernel.workflow.table_fit import ServedTable
from boxkernel.workflow.target import Target, named_event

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


def load_model(path: str, purpose: str, load: Callable[[str], Any] = load) -> Model:
    """The Model in a file, made to take tables."""
    estimator = load(path)
    with blaming(path, ValueError, MemoryError):
        if isinstance(estimator, Served | ServedTable):
            model = estimator.__model__()
        else:
            from boxkernel.fitting.wrappers import model_of  # which loads scikit-learn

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
