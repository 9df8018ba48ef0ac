"""LIBSVM and svmlight text: a label and then index:value pairs, kept sparse."""

import io
import re
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

from boxkernel.readers.arrays import to_arrow
from boxkernel.readers.batches import batches
from boxkernel.readers.table import Table
from boxkernel.runtime.wording import quoted

LABEL = "label"
_WIDTH = 2**31 - 1  # of every batch, so that they stack; a CSR matrix pays nothing for width
_ROW = re.compile(r"([^\s:,;]+(,[-+]?\d+)*\s+)?(qid:\d+\s+)?[1-9]?\d{0,9}\d:[^\s:]+(\s|$)")
_ANY_NUMBER = re.compile(r"^\s*0:\?(?!\S)")  # of a row to predict, in the precomputed form
_TIME = re.compile(r"\d\d?:[0-5]\d")


def is_libsvm(head: list[str]) -> bool:
    """Whether most lines hold pairs and nothing else after their label."""
    rows = [text.split() for _, text in _rows(head) if _ROW.match(text)]
    pairs = [row[1:] or row for row in rows if all(":" in cell for cell in row[1:])]
    if all(len(row) == 1 and _TIME.fullmatch(row[0]) for row in pairs):
        return False  # a column of clock times, or no pairs at all
    return len(pairs) >= sum(len(text.split()) > 1 for _, text in _rows(head)) / 2


def read_libsvm(lines: Iterator[str], source: str) -> Iterator[Table]:
    for batch in batches(_rows(lines), width=100):
        labels, rows = zip(*(_parted(text) for _, text in batch), strict=True)
        numbers = np.array([line for line, _ in batch])
        for line, label in zip(numbers, labels, strict=True):
            if "," in label:
                raise ValueError(
                    f"{source}, line {line}: {quoted(label)} is a list of labels, and multi-label "
                    "data is not supported. Write a file for each label, with 1 or 0 in each row."
                )
        try:
            matrix = _parse(rows)
        except (ValueError, OverflowError):
            raise _first_fault(rows, numbers, source) from None
        columns = {LABEL: to_arrow(list(labels))}
        yield Table(source=source, lines=numbers, line_word="line", columns=columns, matrix=matrix)


def _rows(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    for line, text in enumerate(lines, 1):
        if (text := text.partition("#")[0].strip()) and not text.startswith("```"):
            yield line, text


def _parted(text: str) -> tuple[str, str]:
    """The label as typed, which a file to predict may lack, and the pairs."""
    label = text.split(maxsplit=1)[0]
    return ("", text) if ":" in label else (label, text[len(label) :])


def _parse(rows: Iterable[str]) -> sparse.csr_matrix:
    from sklearn.datasets import load_svmlight_file  # which is slow to load

    pairs = (" ".join(_ANY_NUMBER.sub("0:nan", row).split()) for row in rows)
    text = "".join(f"0 {row}\n" for row in pairs)
    matrix = load_svmlight_file(io.BytesIO(text.encode()), n_features=_WIDTH, zero_based=True)[0]
    if np.isinf(matrix.data).any():
        raise ValueError("a value is infinite")
    return sparse.csr_matrix(matrix)


def _first_fault(rows: Iterable[str], lines: np.ndarray, source: str) -> ValueError:
    for line, row in zip(lines, rows, strict=True):
        try:
            _parse([row])
        except (ValueError, OverflowError) as error:
            return ValueError(
                f"{source}, line {line}: expected a label and then index:value pairs, with finite "
                f"values and rising indices below {_WIDTH:,} ({str(error)[:100]})."
            )
    return ValueError(f"{source} is not valid LIBSVM text.")
