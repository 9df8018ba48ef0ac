"""`boxkernel explain`: which columns matter, what each does, and the reasons for chosen rows."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from boxkernel.cli.console import Answer, Console, Section, of_all_targets
from boxkernel.cli.files import layout_of, load_model, with_event
from boxkernel.cli.scores import amount, difference, is_error, short_name
from boxkernel.cli.what_if import curve_figures, curve_section
from boxkernel.explanation.explanation import Explanation, Reasons, leading_curves, sample_size
from boxkernel.explanation.precedents import FACTS
from boxkernel.explanation.subject import Subject
from boxkernel.fitting.fitted import Model
from boxkernel.model.coding import Classes
from boxkernel.persistence.archive import blaming
from boxkernel.readers.reading import read_table
from boxkernel.readers.table import Table
from boxkernel.runtime.wording import counted, listed, quoted
from boxkernel.table.doubts import Doubts
from boxkernel.workflow.roles import Roles
from boxkernel.workflow.target import Target, labelled_rows

_TABLES = "columns", "words", "training_rows", "precedents"
_CURVES = 3
_PRECEDENTS, _CELLS = 5, 4  # the rows and columns that fit a terminal
_FEW = 3  # rows: too few to rank columns on, and few enough to give the reasons for each


def run(args: Namespace, console: Console) -> None:
    model = with_event(load_model(args.model_file, "explained"), args.event)
    table = _read(args.data, model, args)
    models = {str(name): own for name, own in model.targets.items()} or {"": model}
    if model.targets and args.target is not None:
        if args.target not in models:
            raise ValueError(
                f"--target must be one of the model's targets, {listed(list(models))}."
            )
        models = {args.target: models[args.target]}
    answers = {name: _explained(own, table, args, console) for name, own in models.items()}
    console.answer(*of_all_targets(answers), as_json=args.json)


def _explained(model: Model, table: Table, args: Namespace, console: Console) -> Answer:
    if beyond := [row for row in args.rows if row > len(table)]:
        raise ValueError(
            f"--rows names {beyond[0]}, but {table.source} has {counted(len(table), 'row')}."
        )
    subject = _subject(model, table, args)
    figures: dict[str, Any] = {"scoring": None, "importance": [], "curves": [], "rows": []}
    sections, chosen = [], args.rows or list(range(1, len(table) + 1)) * (len(table) <= _FEW)
    if not subject.names and not chosen:
        raise ValueError(
            "This model compares whole rows, so it has no columns to rank. Give --rows."
        )
    if subject.names and len(table) > _FEW:
        ranking, about = _ranking(subject, table, args)
        console.note(f"Shuffling each of {counted(len(subject.names), 'column')} in turn.")
        with blaming(args.model_file, ValueError, MemoryError):
            figures |= {"scoring": ranking.scoring, "importance": _records(ranking.importance)}
            losses, most = ranking.importance["loss"], min(_CURVES, args.top)
            curves = leading_curves(subject, losses, most, seed=args.random_state)
        figures["curves"] = list(map(curve_figures, curves))
        remarks = [about, *["For the reasons of single rows, give --rows."] * (not chosen)]
        sections.append(_importance(ranking, args.top, remarks))
        sections += [curve_section(curve) for curve in curves]
    explanation = Explanation(subject, None, None, None, args.random_state)
    for row in chosen:
        with blaming(args.model_file, ValueError, MemoryError):
            reasons = _as_typed(explanation.row(row - 1), model)
        place = f"Row {row} ({table.line_word} {table.lines[row - 1]})"
        sections += _reasons(reasons, place, args.top)
        tables = {name: _records(getattr(reasons, name)) for name in _TABLES}
        figures["rows"].append({"row": row, "line": table.lines[row - 1]} | vars(reasons) | tables)
    return figures, sections


def _read(path: str, model: Model, args: Namespace) -> Table:
    return model.schema.align(read_table(path, layout_of(args, model.schema)))


def _subject(model: Model, table: Table, args: Namespace) -> Subject:
    others = [] if args.background is None else [_read(args.background, model, args)]
    parsed = []
    for each in (table, *others):
        parsed.append(model.schema.parse(each, doubts := Doubts()))
        doubts.note(each.source)
    return Subject.of(model, *parsed)


def _ranking(subject: Subject, table: Table, args: Namespace) -> tuple[Explanation, str]:
    """The Explanation that ranks the columns, and a sentence that says how it does.

    It uses the labelled rows, if the table has the target.
    """
    model, y, weights = subject.model, None, None
    name = (
        table.find(model.training.get("target", model.schema.target))
        if args.target is None
        else table.require(args.target, "--target")
    )
    if name in model.schema.names:
        raise ValueError(f"--target names {quoted(name)}, which the model predicts from.")
    if name and (args.target or (table[name].levels()[1] >= 0).any()):
        rows = labelled_rows(table, name)
        table, subject = table.take(rows), replace(subject, matrix=subject.matrix[rows])
        y, labels = Target(name, model.labels).read(table)
        if isinstance(model.coding, Classes):
            y = np.array([*model.coding.labels, *labels[len(model.labels) :]], dtype=object)[y]
        weights = Roles.of_test_table(table, model.schema.left_out).read(table).get("weights")
    count = counted(sample_size(subject), "row")
    about = f"Each column was shuffled five times over {count}, and the answers scored against "
    about += "the model's own, as there is no target." if y is None else f"{quoted(str(name))}."
    about += " On training rows, a column that the model has memorised looks too important."
    return Explanation(subject, y, weights, args.scoring, args.random_state), about


def _importance(ranking: Explanation, top: int, remarks: list[str]) -> Section:
    scoring, table = ranking.scoring, ranking.importance
    rows = [
        [name, difference(scoring, loss), "± " + difference(scoring, spread, 2)]
        for name, loss, spread in table[:top].itertuples()
    ]
    change = f"{'rise' if is_error(scoring) else 'fall'} in {short_name(scoring)}"
    more = [f"These are the first {top} of {len(table):,} (--top)."] * (len(table) > top)
    return Section("Which columns matter", rows, ["column", change, ""], [*more, *remarks])


def _as_typed(reasons: Reasons, model: Model) -> Reasons:
    """The same reasons, with each label spelt as in the training file."""
    if not isinstance(model.coding, Classes):
        return reasons
    labels = dict(zip(model.coding.labels, model.labels, strict=True))
    prediction, rival, event = map(labels.get, (reasons.prediction, reasons.rival, reasons.event))
    precedents = reasons.precedents
    if "label" in precedents:
        precedents = precedents.assign(label=precedents["label"].map(labels))
    return replace(reasons, prediction=prediction, rival=rival, event=event, precedents=precedents)


def _reasons(reasons: Reasons, place: str, top: int) -> list[Section]:
    if reasons.rival is None:
        title = f"{place} is predicted at {amount(reasons.score)}"
    elif reasons.event is not None:
        score = f"with a score of {_signed(reasons.score)} for {quoted(str(reasons.event))}"
        title = f"{place} is predicted as {quoted(str(reasons.prediction))}, {score}"
    else:
        lead = f"whose score leads that of {quoted(str(reasons.rival))} by {amount(reasons.score)}"
        title = f"{place} is predicted as {quoted(str(reasons.prediction))}, {lead}"
    sections, carried = [], reasons.training_rows
    if len(reasons.columns):
        rows = [[name, _cell(v), _signed(e)] for name, v, e in reasons.columns[:top].itertuples()]
        rows += _rest(reasons.columns["effect"][top:], "other column")
        start = (
            f"The effects start from {amount(reasons.baseline)}. That is the mean score of "
            f"{reasons.background}."
        )
        sections.append(Section(title, rows, ["column", "value", "effect"], [start]))
        if len(reasons.words):
            rows = [
                [_cell(word), name, _signed(e)]
                for word, name, e in reasons.words[:top].itertuples()
            ]
            title = f"{place}: the words that moved that score"
            sections.append(Section(title, rows, ["word", "column", "effect"]))
        title = f"{place}: the training rows that carry that score"
    if len(reasons.precedents):
        sections += _precedents(reasons, place, top)
    elif len(carried):
        rows = [[str(k), amount(s, 3), _signed(c)] for k, s, c in carried[:top].itertuples()]
        rows += _rest(carried["contribution"][top:], "other row")
        rows.append(["intercept and linear part", "", _signed(reasons.remainder)])
        sections.append(Section(title, rows, [_where(carried), "similarity", "contribution"]))
    return sections or [Section(title, [])]


def _precedents(reasons: Reasons, place: str, top: int) -> list[Section]:
    """Each table shows the cells of the columns that mattered most to this row."""
    found, top = reasons.precedents, min(top, _PRECEDENTS)
    names = [name for name in reasons.columns.index if name in found and name not in FACTS]
    forms: dict[str, Any] = {
        "label": _cell,
        "similarity": partial(amount, digits=3),
        "contribution": _signed,
    }
    forms = {name: form for name, form in forms.items() if name in found}
    forms |= dict.fromkeys(names[:_CELLS], _cell)
    parts = {"the most similar training rows": found}
    if "contribution" in found:
        is_for = found["label"] == reasons.prediction
        parts = {
            f"the training rows that speak most for {quoted(str(reasons.prediction))}": found[
                is_for
            ],
            f"the training rows that speak most for {quoted(str(reasons.rival))}": found[~is_for],
        }

    def shown(part: pd.DataFrame) -> list[list[str]]:
        return [[str(k), *(form(part.at[k, n]) for n, form in forms.items())] for k in part.index]

    header = [_where(found), *forms]
    return [Section(f"{place}: {t}", shown(p[:top]), header) for t, p in parts.items() if len(p)]


def _where(rows: pd.DataFrame) -> str:
    return "training line" if rows.index.name == "line" else "training row, from 0"


def _rest(values: pd.Series, noun: str) -> list[list[str]]:
    return [[counted(len(values), noun), "", _signed(values.sum())]] if len(values) else []


def _signed(value: float) -> str:
    return "+" * bool(value > 0) + amount(value)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value if len(value) <= 40 else value[:37] + "..."
    return "(unseen)" if value is None else "(missing)" if np.isnan(value) else f"{value:,.10g}"


def _records(frame: pd.DataFrame) -> list[Any]:
    return frame.reset_index().to_dict("records")
