"""Reading a table from any supported file. The format is told by content, not by name."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from boxkernel.readers.arff import is_arff, read_arff
from boxkernel.readers.batches import concatenate
from boxkernel.readers.delimited import read_delimited
from boxkernel.readers.header import count_wanted, wanted_names
from boxkernel.readers.layout import Layout
from boxkernel.readers.libsvm import is_libsvm, read_libsvm
from boxkernel.readers.samples import read_sample
from boxkernel.readers.source import Source, open_source
from boxkernel.readers.table import Table

# Files that get passed by mistake, by how they begin.
_NOT_TABLES = {
    rb"PK\x03\x04.{26}boxkernel\.json": "a model file. Check the order of the arguments",
    rb"PK\x03\x04.{26}[^\0]{1,200}?\.(csv|tsv|txt|arff|data)": "a ZIP archive. Unpack it first",
    rb"%PDF-": "a PDF document. Export the table as CSV",
    rb"(?i)\s*<(!doctype|html|\?xml)": "a web page or XML. Export the table as CSV",
    rb'\s*(\[\s*\{|\{\s*"[^"]*"\s*:)': "JSON. Export the table as CSV or Parquet",
}


def read_table(path: str, layout: Layout) -> Table:
    """A whole file, standard input ("-") or a sample ("sample:iris")."""
    return concatenate(list(read_batches(path, layout)))


def read_batches(path: str, layout: Layout) -> Iterator[Table]:
    """The same in parts of bounded size, of which there is at least one."""
    if path.startswith("sample:"):
        yield read_sample(path.removeprefix("sample:"))
        return
    with open_source(path) as source:
        table = None
        for table in _read(source, layout):
            yield replace(table, missing=layout.missing)
        if table is None:
            raise ValueError(f"{source.name} has no rows of data.")


def _read(source: Source, layout: Layout) -> Iterator[Table]:
    for mark, kind in _NOT_TABLES.items():
        if re.match(mark, source.head, re.DOTALL):
            raise ValueError(f"{source.name} is {kind}.")
    # The two binary formats load their libraries only when they are met.
    if source.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from boxkernel.readers.workbook import read_workbook

        with source.seekable() as stream:
            yield from read_workbook(stream, source.name, layout)
    elif source.head.startswith(b"PAR1\x15"):
        from boxkernel.readers.parquet import read_parquet

        with source.seekable() as stream:
            yield from read_parquet(stream, source.name)
    else:
        yield from _read_text(source.lines(layout.encoding), source.name, layout)


def _read_text(lines: Iterator[str], source: str, layout: Layout) -> Iterator[Table]:
    head: list[str] = []
    content = 0
    for line in islice(lines, 100_000):  # ARFF and LIBSVM files may open with long comments
        head.append(line)
        content += line.strip()[:1] not in "%#"
        if content == 20:
            break
    start = "".join(head)[:100_000]
    # Below a header with a wanted name, the cells may hold anything.
    is_named = count_wanted(re.split(r'[\t;,|"\n]', start.partition("\n")[0]), wanted_names(layout))
    if not is_named and len(re.findall(r"[\x01-\x08\x0e-\x19]", start)) > len(start) / 50:
        raise ValueError(f"{source} is not text, a workbook or a Parquet file. Save it as CSV.")
    lines = chain(head, lines)
    if is_arff(head):
        return read_arff(lines, source, layout.missing)
    if layout.separator is None and not is_named and is_libsvm(head):
        return read_libsvm(lines, source)
    return read_delimited(lines, source, layout)
