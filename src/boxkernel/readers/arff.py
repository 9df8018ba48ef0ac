"""Weka's ARFF, dense and sparse, and KEEL's dialect of it.

Written here because SciPy's reader takes neither sparse rows nor strings, and liac-arff has had
no release since 2020 and has no wheel.
"""

import math
import re
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
from scipy import sparse

from boxkernel.readers.arff_header import (
    Attribute,
    Header,
    content_lines,
    fields,
    tokens,
    values_in,
)
from boxkernel.readers.arrays import TEXT
from boxkernel.readers.batches import batches
from boxkernel.readers.cells import MISSING, DecimalMark
from boxkernel.readers.spelling import Vocabulary
from boxkernel.readers.table import Table
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted, listed, quoted

_KEEL_MISSING = "<null>"


def is_arff(head: list[str]) -> bool:
    first = next(content_lines(head), (0, ""))[1]
    return re.match(r"@(relation|attribute)\s", first, re.IGNORECASE) is not None


def read_arff(lines: Iterator[str], source: str, missing: Collection[str]) -> Iterator[Table]:
    rows = content_lines(lines)
    header = Header.read(rows, source)
    names, declarations = list(header.attributes), header.declarations()
    packed = None  # the places of the columns that stay sparse
    for batch in batches(rows, min(len(names), 200)):
        if packed is None:
            is_sparse = batch[0][1].startswith("{")
            numeric = {name for name, a in header.attributes.items() if a.kind == "numeric"}
            plain = numeric - declarations.flaws.keys() if is_sparse else ()
            packed = {j: name for j, name in enumerate(names) if name in plain}
        places = [f"{source}, line {line}" for line, _ in batch]
        parsed = [_row(text, len(names), at) for (_, text), at in zip(batch, places, strict=True)]
        cells, weights = [row for row, _ in parsed], np.array([weight for _, weight in parsed])
        columns = {
            name: _column([row.get(j, spec.default) for row in cells], spec, places, missing)
            for j, (name, spec) in enumerate(header.attributes.items())
            if j not in packed
        }
        yield Table(
            source=source,
            lines=np.array([line for line, _ in batch]),
            line_word="line",
            columns=columns,
            matrix=_matrix(cells, list(packed), places) if is_sparse else None,
            matrix_names=list(packed.values()) if is_sparse else None,
            decimal=DecimalMark(math.inf),  # the format has a decimal point
            weights=weights if np.any(weights != 1) else None,
            declared=declarations,
        )


def _row(text: str, width: int, where: str) -> tuple[dict[int, str], float]:
    """The cells by their places, and the weight that may follow them in braces."""
    words, weight = tokens(text), 1.0
    if len(words) > 3 and words[-3] == "{" and words[-1] == "}":
        weight, words = _number(words[-2], where), words[:-3]
        if not weight >= 0:
            raise ValueError(f"{where}: a row's weight must be a number from 0 up.")
        words = words[:-1] if words[-1] == "," else words
    if words[:1] == ["{"]:
        pairs = [pair for pair in fields(words[1:-1]) if pair]
        valid = all(len(p) > 1 and p[0].isdecimal() and int(p[0][:12]) < width for p in pairs)
        if not valid or words[-1] != "}":
            raise ValueError(f"{where}: expected {{index value, ...}} with indices below {width}.")
        return {int(index): " ".join(value) for index, *value in pairs}, weight
    values = values_in(words)
    if len(values) < width or any(values[width:]):
        raise ValueError(f"{where}: {counted(len(values), 'value')} for {width} attributes.")
    return dict(enumerate(values)), weight


def _column(
    texts: list[str], attribute: Attribute, places: list[str], missing: Collection[str]
) -> pa.Array:
    """A nominal attribute's cells are spelt as it declares them, and may be nothing else."""
    if attribute.kind != "nominal":
        return pa.array([None if text == _KEEL_MISSING else text for text in texts], TEXT)
    vocabulary, markers = Vocabulary(attribute.values), ("", *MISSING, *missing, _KEEL_MISSING)
    spelling: dict[str, str | None] = {}
    for text in dict.fromkeys(texts):
        if text in markers and text not in attribute.values:
            spelling[text] = None
        elif (place := vocabulary.find(text)) is not None:
            spelling[text] = attribute.values[place]
        else:
            problem = (
                f"{places[texts.index(text)]}: {quoted(text)} is not among the declared values of "
                f"{quoted(attribute.name)}, {listed(attribute.values)}. Correct it, or name it "
            )
            raise ValueError(Message(problem, "with ", Setting("missing"), "."))
    return pa.array([spelling[text] for text in texts], TEXT).dictionary_encode()


def _matrix(rows: list[dict[int, str]], packed: list[int], places: list[str]) -> sparse.csr_matrix:
    position = {j: k for k, j in enumerate(packed)}
    entries = [
        (_number(text, places[i]), i, position[j])
        for i, row in enumerate(rows)
        for j, text in row.items()
        if j in position
    ]
    values, i, k = np.array(entries).reshape(-1, 3).T
    return sparse.csr_matrix((values, (i.astype(int), k.astype(int))), (len(rows), len(packed)))


def _number(text: str, where: str) -> float:
    try:
        value = math.nan if text == "?" else float(text)
    except ValueError:
        value = math.inf
    if math.isinf(value):
        raise ValueError(f"{where}: {quoted(text)} is not a finite number.")
    return value
