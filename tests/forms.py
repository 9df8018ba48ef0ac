"""One small table of our own, and the ways in which people save it."""

import bz2
import gzip
import io
import lzma
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd


def plants(rows=40, seed=0):
    rng = np.random.default_rng(seed)
    height = (rng.normal(size=rows) * 1500 + 500).round(2)
    soil = rng.choice(["clay", "löss", "wet sand"], rows)
    return pd.DataFrame(
        {
            "height": height,
            "seeds": rng.integers(100, 90_000, rows),
            "soil": soil,
            "kind": np.where(height + 900 * (soil == "clay") > 800, "tall", "naïve"),
        }
    )


def _csv(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def _grouped(frame, thousands, decimal):
    marks = str.maketrans(",.", thousands + decimal)
    return frame.assign(
        **{n: [f"{x:,}".translate(marks) for x in frame[n]] for n in ("height", "seeds")}
    )


def as_bytes(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def workbook(frame, above=(), notes_first=False):
    book = openpyxl.Workbook()
    sheet = book.active
    if notes_first:
        sheet.append(["Read me first"])
        sheet = book.create_sheet("Plants")
    for row in [*above, list(frame.columns), *frame.to_numpy().tolist()]:
        sheet.append(row)
    return as_bytes(book.save)


def _zipped(members):
    def write(stream):
        with zipfile.ZipFile(stream, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return as_bytes(write)


def _strict(frame):
    """Strict Open XML has the same parts under other namespaces."""
    archive = zipfile.ZipFile(io.BytesIO(workbook(frame)))
    usual = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006"
    strict = rb"purl.oclc.org/ooxml/\1"
    return _zipped({name: re.sub(usual, strict, archive.read(name)) for name in archive.namelist()})


def _ods(frame):
    def cell(value):
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        text = f"<text:p>{value}</text:p>"
        return f"<table:table-cell office:value-type={kind}>{text}</table:table-cell>"

    rows = [list(frame.columns), *frame.to_numpy().tolist()]
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    content = (
        f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="Plants">{body}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return _zipped(
        {"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content}
    )


def arff(frame, sparse=False):
    head = (
        "% plants\n@RELATION plants\n@attribute height real\n@attribute 'seeds' INTEGER\n"
        "@attribute soil {clay, löss, 'wet sand'}\n@attribute kind {tall,naïve}\n\n@data\n"
    )
    rows = []
    for height, seeds, soil, kind in frame.to_numpy():
        if sparse:  # a row leaves out the first value of a nominal attribute
            rest = f", 2 '{soil}'" * (soil != "clay") + f", 3 {kind}" * (kind != "tall")
            rows.append(f"{{0 {height}, 1 {seeds}{rest}}}")
        else:
            rows.append(f"{height}, {seeds},'{soil}',{kind} % a remark")
    return head + "\n".join(rows)


_FORMS = {
    "csv": _csv,
    "tabs": lambda f: _csv(f, sep="\t"),
    "semicolons": lambda f: _csv(f, sep=";"),
    "bars": lambda f: _csv(f, sep="|"),
    "spaces": lambda f: _csv(f, sep=" ").replace("\n", "  \n   "),
    "row names from R": lambda f: f.to_csv(sep=" ", index_label=False),
    "row names from R, with commas": lambda f: f.to_csv(index_label=False),
    "row names from R, in words": lambda f: f.rename("plant {}".format).to_csv(
        sep=";", decimal=",", index_label=False
    ),
    "header from NumPy": lambda f: "# " + _csv(f),
    "index from pandas": lambda f: f.to_csv(),
    "decimal commas": lambda f: _csv(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: _csv(f, decimal=","),
    "thousands commas": lambda f: _csv(_grouped(f, ",", ".")),
    "thousands points": lambda f: _csv(_grouped(f, ".", ","), sep=";"),
    "thousands spaces": lambda f: _csv(_grouped(f, "\xa0", ","), sep=";"),
    "thousands apostrophes": lambda f: _csv(_grouped(f, "'", "."), sep=";"),
    "money": lambda f: _csv(f.assign(height=[f"${x}" if x > 0 else f"({-x})" for x in f.height])),
    "units": lambda f: _csv(f.assign(height=[f"{x} mm" for x in f.height])),
    "typographic minus": lambda f: _csv(f).replace("-", "−"),
    "utf-8 with BOM": lambda f: _csv(f).encode("utf-8-sig"),
    "utf-16": lambda f: _csv(f, sep="\t").encode("utf-16"),
    "utf-16 without BOM": lambda f: _csv(f).encode("utf-16-be"),
    "windows-1252": lambda f: _csv(f).encode("cp1252"),
    "crlf": lambda f: _csv(f).replace("\n", "\r\n"),
    "cr": lambda f: _csv(f).replace("\n", "\r"),
    "titles": lambda f: "Plants of the valley, 2024\nExported,today\n\n" + _csv(f),
    "padded titles": lambda f: "Plants,,,\nRows:,40,,\n,,,\n" + _csv(f),
    "sep line": lambda f: "sep=;\n" + _csv(f, sep=";"),
    "empty rows": lambda f: "\n" + _csv(f).replace("\n", "\n  \n,,,\n"),
    "stray spaces": lambda f: _csv(f).replace(",", " , ").replace("\n", " \n"),
    "all quoted": lambda f: _csv(f, quoting=1),
    "trailing separator": lambda f: _csv(f).replace("\n", ",\n"),
    "totals": lambda f: _csv(f) + f"Total,{f.seeds.sum()},,{len(f)}\n",
    "footnotes": lambda f: _csv(f) + "(40 rows)\n\nSource: our survey,,,\n",
    "row of units": lambda f: _csv(f).replace("\n", "\nmm,count,,(name)\n", 1),
    "joined files": lambda f: _csv(f[:3]) + "\ufeff" + _csv(f[3:]),
    "numbers as formulas": lambda f: _csv(f.assign(seeds=[f'="{x}"' for x in f.seeds])),
    "stray capitals": lambda f: _csv(f).replace("clay", "Clay.", 1).replace("tall", "TALL", 1),
    "gzip": lambda f: gzip.compress(_csv(f).encode()),
    "bzip2": lambda f: bz2.compress(_csv(f).encode()),
    "xz": lambda f: lzma.compress(_csv(f).encode()),
    "xlsx": workbook,
    "strict xlsx": _strict,
    "ods": _ods,
    "xlsx with titles": lambda f: workbook(f, [["Plants"], []], notes_first=True),
    "xlsx of text": lambda f: workbook(_grouped(f, ".", ",")),
    "parquet": lambda f: as_bytes(f.astype({"soil": "category"}).to_parquet),
    "gzipped parquet": lambda f: gzip.compress(as_bytes(f.to_parquet)),
    "arff": arff,
    "sparse arff": lambda f: arff(f, sparse=True),
}
FORMS = list(_FORMS)


def saved(frame, form):
    content = _FORMS[form](frame)
    return content.encode() if isinstance(content, str) else content
