"""Weka's ARFF, dense and sparse.

Written here because SciPy's reader takes neither sparse rows nor strings, and liac-arff has had
no release since 2020 and has no wheel.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from boxkernel.runtime.limits import MAX_COLUMNS, check_limit
from boxkernel.runtime.wording import counted, quoted
from boxkernel.tabular.table import Table, batches, distinct_names, text_cells

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_TOKEN = re.compile(rf"{_QUOTED}|%.*|,|[^\s,%]+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str  # "numeric", "nominal" or "text"
    default: str  # what a sparse row means by leaving it out


def is_arff(head: list[str]) -> bool:
    first = next(_rows(head), (0, ""))[1]
    return re.match(r"@(relation|attribute)\s", first, re.IGNORECASE) is not None


def read_arff(lines: Iterator[str], source: str) -> Iterator[Table]:
    rows = _rows(lines)
    attributes = _read_header(rows, source)
    names = distinct_names([attribute.name for attribute in attributes], source)
    nominal = frozenset(n for n, a in zip(names, attributes, strict=True) if a.kind == "nominal")
    is_sparse = None
    for batch in batches(rows, min(len(names), 200)):
        if is_sparse is None:
            is_sparse = batch[0][1].startswith("{")
        packed = [j for j, a in enumerate(attributes) if is_sparse and a.kind == "numeric"]
        cells = [_cells(text, len(names), f"{source}, line {line}") for line, text in batch]
        numbers = np.array([line for line, _ in batch])
        yield Table(
            source,
            {
                names[j]: text_cells([row.get(j, attribute.default) for row in cells])
                for j, attribute in enumerate(attributes)
                if not is_sparse or attribute.kind != "numeric"
            },
            numbers,
            nominal=nominal,
            matrix=_matrix(cells, packed, numbers, source) if is_sparse else None,
            matrix_names=[names[j] for j in packed] if is_sparse else None,
            order=names,
        )


def _rows(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    for line, text in enumerate(lines, 1):
        if (text := text.strip()) and not text.startswith(("%", "```")):
            yield line, text


def _read_header(rows: Iterator[tuple[int, str]], source: str) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for line, text in rows:
        if text.lower().startswith("@data") and attributes:
            return attributes
        if text.lower().startswith(("@relation", "@input", "@output")):  # the last two are KEEL's
            continue
        if not (match := _ATTRIBUTE.fullmatch(text)):
            raise ValueError(f"{source}, line {line}: expected @attribute, not {quoted(text)}.")
        name, kind = _unquoted(match[1]), match[2].lower()
        if kind.startswith("{"):
            attributes.append(_Attribute(name, "nominal", _values(_inside(match[2]))[0]))
        elif kind.startswith(("numeric", "real", "integer")):
            attributes.append(_Attribute(name, "numeric", "0"))
        elif kind.startswith(("string", "date")):
            attributes.append(_Attribute(name, "text", ""))
        else:
            raise ValueError(f"{source}, line {line}: the type {quoted(kind)} is not supported.")
        check_limit(len(attributes), MAX_COLUMNS, owner=source, unit="columns or more")
    raise ValueError(f"{source} has no @data line.")


def _inside(braced: str) -> str:
    return braced[1:].rpartition("}")[0]


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _fields(text: str) -> list[list[str]]:
    """The words between commas, without quotes or a closing comment."""
    fields: list[list[str]] = [[]]
    for token in _TOKEN.findall(text):
        if token == ",":
            fields.append([])
        elif not token.startswith("%"):
            fields[-1].append(_unquoted(token))
    return fields


def _values(text: str) -> list[str]:
    return [" ".join(words) for words in _fields(text)]


def _cells(text: str, width: int, where: str) -> dict[int, str]:
    if re.search(r"(,|\})\s*\{[\d.\s]+\}$", text):
        raise ValueError(f"{where}: weights on rows are not supported.")
    if text.startswith("{"):
        pairs = [words for words in _fields(_inside(text)) if words]
        valid = all(len(p) > 1 and p[0].isdecimal() and int(p[0][:12]) < width for p in pairs)
        if not valid or "}" not in text:
            raise ValueError(f"{where}: expected {{index value, ...}} with indices below {width}.")
        return {int(index): " ".join(words) for index, *words in pairs}
    values = _values(text)
    if len(values) == 1:
        values = _fields(text)[0]  # Weka also takes tabs and spaces between values
    if len(values) < width or any(values[width:]):
        raise ValueError(f"{where}: {counted(len(values), 'value')} for {width} attributes.")
    return dict(enumerate(values))


def _matrix(
    rows: list[dict[int, str]], packed: list[int], lines: np.ndarray, source: str
) -> sparse.csr_matrix:
    position = {j: k for k, j in enumerate(packed)}
    entries = [
        (_number(text, f"{source}, line {lines[i]}"), i, position[j])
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
