import gzip
import io
import os
import re
import sys
from datetime import datetime

import numpy as np
import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl.utils import get_column_letter
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from boxkernel.readers import source
from boxkernel.readers.layout import Layout
from boxkernel.readers.numbers import numbers_in
from boxkernel.readers.reading import read_batches, read_table
from boxkernel.workflow.dataset import make_dataset
from tests.forms import FORMS, as_bytes, plants, saved, workbook
from tests.oracles import peak_of

PLANTS = plants()


def assert_is_plants(data):
    X = data.X.matrix.toarray() if sparse.issparse(data.X.matrix) else data.X.matrix
    columns = dict(zip(data.schema.names, X.T, strict=True))
    assert sorted(columns) == ["height", "seeds", "soil"]
    assert columns["height"].tolist() == PLANTS.height.tolist()
    assert columns["seeds"].tolist() == PLANTS.seeds.tolist()
    assert [data.schema.categories["soil"][int(k)] for k in columns["soil"]] == list(PLANTS.soil)
    assert [data.labels[k] for k in data.y] == list(PLANTS.kind)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.slow
def test_every_saved_form_gives_the_same_data(table, dataset, form):
    assert_is_plants(dataset(saved(PLANTS, form), "kind"))
    assert_is_plants(make_dataset(table(saved(PLANTS, form)), target="kind"))  # with no hint


@pytest.mark.parametrize("form", ["csv", "gzip", "xlsx", "parquet", "sparse arff"])
def test_standard_input(monkeypatch, form):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved(PLANTS, form))))
    assert_is_plants(make_dataset(read_table("-", Layout()), target="kind"))


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2,a\n3,4,b\n5,6,a\n", ["1", "2", "3"], 3),
        ("1,5;2,5;a\n3,5;4,5;b\n", ["1", "2", "3"], 2),
        ("1,5 2,5 a\n3,5 4,5 b\n", ["1", "2", "3"], 2),
        ("x;y;1,5\nz;y;2,5\n", ["1", "2", "3"], 2),
        ("Title\n1,2,3\n4,5,6\n7,8,9\n", ["1", "2", "3"], 3),
        (",,3,a\n1,2,3,b\n4,5,6,a\n7,8,9,b\n", ["1", "2", "3", "4"], 4),
        ("a,x\nb,y\na,y\nb,x\na,x\nb,x\n", ["1", "2"], 6),
        ("f,g\na,x\nb,y\na,y\nb,x\na,x\n", ["f", "g"], 5),
        ("0,1,2,3,end\n5,5,6,1,0\n7,2,2,1,1\n", ["0", "1", "2", "3", "end"], 2),
        (",f,g\n0,a,x\n1,b,y\n2,a,y\n", ["Unnamed: 0", "f", "g"], 3),
        ("a,a,\n1,2,3\n", ["a", "a.1", "Unnamed: 2"], 1),
        ("n,tags\n1,a|b;c\n2,d|e;f\n", ["n", "tags"], 2),
        ('n,note\n1,"two\nlines"\n2,5" nail\n', ["n", "note"], 2),
        ("day time\n1 10:30\n2 11:45\n", ["day", "time"], 2),
        ("# made today\n# a b\n1 2\n# a pause\n3 4\n", ["a", "b"], 2),
    ],
)
def test_the_layout_is_worked_out(table, text, names, rows):
    read = table(text)
    assert (list(read.columns), len(read)) == (names, rows)


@pytest.mark.parametrize("row", ["low,?,", "low,high,clay", "NA,NA,", "-,2,"])
def test_a_first_row_of_data_is_not_taken_for_units(table, row):
    assert len(table(f"a,b,c\n{row}\n" + "1,2,clay\n" * 5)) == 6


def test_a_last_row_with_only_a_name_is_not_taken_for_a_footnote(table):
    assert len(table("name,a,b\nold oak,1,2\nyoung ash,,\n")) == 2


def test_an_expected_name_shows_the_header(table):
    assert "1990" in table("1990,2000,y\n1,2,3\n4,5,6\n", expected=("y",)).columns
    assert numbers_in(table("x\n1,5\n2,5\n", expected=("x",))["x"]).tolist() == [1.5, 2.5]


def test_options_override_the_guesses(table):
    assert list(table("9,8\n1,2\n", header=True).columns) == ["9", "8"]
    assert len(table("a,b\n1,2\n", header=False)) == 2
    assert table("p,q\na,b\n1,2\n", skip=1).lines.tolist() == [3]
    assert list(table("a:b\nc:d\n", separator=":", header=True).columns) == ["a", "b"]
    assert table("a,b\nя,2\n".encode("cp1251"), encoding="cp1251")["a"].texts() == ["я"]


@pytest.mark.parametrize("text", ['x,y\n"1,234",a\n"5,678",b\n', "x;y\n1.234;a\n5.678;b\n"])
def test_an_unclear_decimal_mark_is_asked_for(table, text):
    with pytest.raises(ValueError, match=r"line 2, column 'x'.*may be.*decimal="):
        numbers_in(table(text)["x"])
    firsts = {numbers_in(table(text, decimal=mark)["x"])[0] for mark in ".,"}
    assert firsts == {1.234, 1234}


def test_a_stored_number_in_a_workbook_is_never_unclear(table):
    frame = PLANTS.assign(height=1.234, seeds="1,5", soil="2,5")
    assert set(numbers_in(table(workbook(frame))["height"])) == {1.234}


@pytest.mark.slow
def test_a_workbook_is_turned_into_text_a_batch_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr("boxkernel.readers.batches.BATCH_CELLS", 1)

    def peak(n_rows):
        book = openpyxl.Workbook()
        for row in range(1, n_rows + 1):
            book.active.append([0.5, row])
            book.active.row_dimensions[row].height = 20
        book.save(tmp_path / "long.xlsx")

        def read():
            assert sum(map(len, read_batches(str(tmp_path / "long.xlsx"), Layout()))) == n_rows

        return peak_of(read)

    peak(10)  # which imports the reader
    assert peak(6000) < 1.3 * peak(1000)


def test_a_late_remark_beside_a_sheet_is_refused_in_a_sheets_terms(table):
    rows = [["a", "b"], *[[1, 2]] * 250]
    with pytest.raises(ValueError, match=r"row 252: 3 cells.*Clear the cells to the right"):
        table(workbook(PLANTS[["height", "seeds", "soil"]], above=rows))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("stray", ['"', '"big'])
def test_stray_quotes_never_swallow_rows_silently(table, separator, stray):
    text = f"a,b,c\n1,x,2\n3,{stray},4\n5,x,6\n7,{stray},8\n" + "9,x,0\n" * 5
    with pytest.raises(ValueError, match=r"line 3: a stray quote .* to line 5"):
        table(text.replace(",", separator))


@pytest.mark.parametrize("cell", ["x,\ny", "Hello, you\nthere", "Main St,\nOld Town, Kent\nUK"])
def test_a_cell_of_several_lines_is_one_cell(table, cell):
    assert table(f'a,b,c\n1,"{cell}",2\n3,z,4\n')["b"].texts() == [cell, "z"]
    assert table(f'b,c\n"{cell}",2\nz,4\n')["b"].texts() == [cell, "z"]


def test_a_date_in_a_workbook_has_no_time_of_day(table):
    days = [datetime(2024, 1, 31), datetime(2024, 2, 1, 9, 30)]
    read = table(workbook(PLANTS[:2].assign(day=days)))
    assert read["day"].texts() == ["2024-01-31", "2024-02-01 09:30:00"]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("rows", [3, source.HEAD_BYTES // 7])
def test_utf8_with_stray_bytes_of_windows_1252_is_not_misread(table, mark, rows):
    with pytest.raises(ValueError, match=r"mixes UTF-8|cannot be read as utf-8"):
        table(f"{mark}x,y\n".encode() + "1,café\n".encode() * rows + b"2,caf\xe9\n")


def test_a_late_accent_in_windows_1252(table):
    text = "x,y\n" + "1,plain\n" * (source.HEAD_BYTES // 7) + "2,café\n"
    assert table(text.encode("cp1252"))["y"].texts()[-1] == "café"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-32"]
)
@pytest.mark.parametrize("word", ["É", "€3", "°C", "½", "ñ±ñ", "€½±", "Größe"])
@pytest.mark.parametrize("rows", [3, 40])
def test_text_that_is_no_prose_keeps_its_letters(table, encoding, word, rows):
    text = "x,y\n" + f"0.25,{word}\n" * rows
    assert table(text.encode(encoding))["y"].texts() == [word] * rows


LABELS = [
    ("cp1250", "Łódź,Gdańsk,mężczyzna,średni"),
    ("cp1250", "Plzeň,žena,muž,střední"),
    ("cp1251", "Москва,да,нет"),
    ("cp932", "東京,はい,いいえ,男性"),
    ("cp949", "서울,부산,남성,여성"),
    ("gbk", "北京,上海,是,否"),
    ("cp1253", "Αθήνα,Θεσσαλονίκη,ναι,όχι"),  # noqa: RUF001
    ("cp1254", "İstanbul,Şanlıurfa,evet,hayır"),  # noqa: RUF001
    ("cp1255", "ירושלים,כן,לא"),
    ("cp1256", "القاهرة,نعم,لا"),
    ("big5", "台北,高雄,是,否"),
    ("utf-16-le", "Αθήνα,Θεσσαλονίκη,ναι,όχι"),  # noqa: RUF001
    ("utf-16-be", "東京の天気は晴れです,大阪の天気は雨です"),
    ("cp1252", "España"),
    ("cp1252", "España,sí,mañana,Cádiz"),
    ("cp1252", "Tromsø,Århus,Næstved"),
    ("cp1252", "città,però,caffè"),
    ("cp1252", "à voir,vu"),
]


@pytest.mark.parametrize(("encoding", "labels"), LABELS)
@pytest.mark.parametrize("repeats", [1, 200])
def test_the_encodings_that_excel_saves(table, encoding, labels, repeats):
    labels = labels.split(",") * repeats
    text = "x,y\r\n" + "".join(f"{k / 7:.3f},{label}\r\n" for k, label in enumerate(labels))
    assert table(text.encode(encoding))["y"].texts() == labels


@pytest.mark.parametrize(("encoding", "labels"), LABELS[:6])
def test_standard_input_whose_letters_come_late(monkeypatch, encoding, labels):
    monkeypatch.setattr(source, "HEAD_BYTES", 64)
    labels = ["plain"] * 31 + labels.split(",")
    text = "x,y\n" + "".join(f"1,{label}\n" for label in labels)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode(encoding))))
    assert read_table("-", Layout())["y"].texts() == labels


def test_detecting_an_encoding_takes_bounded_memory(tmp_path):
    def peak(n_rows):
        path = tmp_path / "long.csv"
        plain, russian = ("1" * 999 + f",{word}\n" for word in ("plain", "Москва"))
        path.write_text(plain * n_rows + russian * n_rows, "cp1251")

        def read():
            with source.open_source(str(path)) as opened:
                assert sum(line == russian for line in opened.lines(None)) == n_rows

        return peak_of(read)

    peak(10)  # which loads chardet
    assert peak(8000) < 1.3 * peak(1000)


def test_a_workbook_through_a_pipe_that_claims_to_be_seekable(monkeypatch):
    class WindowsPipe(io.BufferedReader):
        def seekable(self):
            return True

        def seek(self, *position):
            return 0

    reading, writing = os.pipe()
    os.close(writing)
    monkeypatch.setattr(WindowsPipe, "fileno", lambda self: reading)
    with open(reading, "rb"):
        pipe = WindowsPipe(io.BytesIO(saved(PLANTS, "xlsx")))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
        assert_is_plants(make_dataset(read_table("-", Layout()), target="kind"))


@pytest.mark.parametrize("shift", range(4))
def test_a_letter_may_straddle_two_blocks(table, monkeypatch, shift):
    monkeypatch.setattr(source, "HEAD_BYTES", 64)
    text = "x,y\n" + "1,a\n" * 14 + "2," + "b" * shift + "日本\n" + "3,é\n" * 30
    assert table(text)["y"].texts()[14:16] == ["b" * shift + "日本", "é"]


@pytest.mark.parametrize("first", ["PK", "PAR1", "BZh", "ID"])
def test_a_header_may_begin_as_a_binary_format_does(table, first):
    read = table(f"{first},a_column_of_just_that_width,in.csv\n1,2,3\n")
    assert read.names == [first, "a_column_of_just_that_width", "in.csv"]


def test_a_carriage_return_in_a_workbooks_header(table):
    content = workbook(PLANTS.rename(columns={"height": "full_x000D_\nheight"}))
    assert table(content).names[0] == "full\nheight"
    assert table(content).find("full_x000D_\nheight") == table(content).find("full height")


def test_a_failed_formula_in_a_workbook_is_missing_with_a_warning(table):
    with pytest.warns(UserWarning, match="error '#DIV/0!' in its cell A3.*read as missing"):
        read = table(workbook(PLANTS[:3].assign(height=["#N/A", "#DIV/0!", 2.5])))
    np.testing.assert_array_equal(numbers_in(read["height"]), [np.nan, np.nan, 2.5])


@pytest.mark.parametrize("column", [3, 26, 27, 52, 703])
def test_only_the_first_failed_formula_is_named_and_by_its_cell(table, column):
    book = openpyxl.Workbook()
    for line, row in enumerate([("x", "y"), (1, 2), (3, "#REF!"), (5, "#NUM!"), (7, 8)], 2):
        for j, value in enumerate(row, column - 1):
            book.active.cell(line, j, value)
    with pytest.warns(
        UserWarning, match=f"'#REF!' in its cell {get_column_letter(column)}4"
    ) as seen:
        read = table(as_bytes(book.save), expected=("y",))
    assert len(seen) == 1
    np.testing.assert_array_equal(numbers_in(read["y"]), [2, np.nan, np.nan, 8])


def test_a_sheet_keeps_the_places_of_its_cells(table):
    book = openpyxl.Workbook()
    for place, value in {"C3": "x", "D3": "y", "C4": 1, "D4": True, "C6": 2.5}.items():
        book.active[place] = value
    read = table(as_bytes(book.save))
    assert (read.lines.tolist(), read.names[2:]) == ([4, 6], ["x", "y"])
    assert (read["x"].texts(), read["y"].texts()) == (["1", "2.5"], ["True", ""])
    book.active["XFD1048576"] = "stray"
    with pytest.raises(ValueError, match="its cells span too much"):
        table(as_bytes(book.save))


def test_long_files_come_in_batches_that_keep_their_lines(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("x;y\n\n" + "0,5;a\n" * 20_000 + "1.234;b\n")
    first, last = read_batches(str(path), Layout())
    assert (len(first), last.lines.tolist(), numbers_in(last["x"]).tolist()) == (
        20_000,
        [20_003],
        [1234],
    )


def test_libsvm_text_stays_sparse(dataset):
    X = sparse.random(30, 8, density=0.5, random_state=0, format="csr")
    buffer = io.BytesIO()
    dump_svmlight_file(X, np.arange(30) % 2, buffer, zero_based=False, comment="ours")
    data = dataset(buffer.getvalue() + b"+1 2000000000:1 # far\n0\n", "label")
    assert data.schema.names == [*"12345678", "2000000000"]
    assert np.allclose(data.X.matrix[:30, :8].toarray(), X.toarray(), rtol=1e-14)
    assert (data.X.matrix.nnz, data.labels) == (X.nnz + 1, ["0", "1"])


ARFF = "@relation r\n@attribute x numeric\n@attribute y {a,b}\n@data\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        ("a,b\n", "no rows of data"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3: 2 cells, where the table has 3"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", "line 3: 3 cells"),
        ("a,b,c\n1,2,3\nsee below\n6,7,8\n", "line 3: 1 cell"),
        ("a,b,c\n1,2,3\n6,7,8\n9.", "line 4: 1 cell"),
        ('a,b\n1,2\n3,"x\n4,5\n', "line 3: a quote"),
        ("1 1:2 3:1\n0 2:1 1:x\n", "line 2: expected a label and then index:value"),
        ("1 1:2 3:1\n0 2:inf\n", "line 2: .*finite"),
        (ARFF + "1,a\n2\n", "line 6: 1 value for 2"),
        (ARFF + "{0 1, 5 a}\n", "line 5: .*below 2"),
        (ARFF + "{0 one}\n", "line 5: 'one' is not"),
        (ARFF + "1,a,{-3}\n", "line 5: a row's weight"),
        (ARFF + "1,a\n2,c\n", "line 6: 'c' is not among the declared values of 'y', 'a', 'b'"),
        (ARFF + "{0 1, 1 c}\n", "line 5: 'c' is not among"),
        ("1,2 1:2\n3 2:1\n", "line 1: '1,2' .*multi-label"),
        ("3 2:1\n-1,+2,7 1:2\n", "line 2: .*multi-label"),
        ("x,y\n1,5,a\n1,7,b\n2,5,a\n", "line 2: 3 cells, where the table has 2"),
        ("x,z\n1.5,5,a\n2.5,7,b\n3.5,5,a\n", "line 2: 3 cells, where the table has 2"),
        (ARFF[:-6], "no @data"),
        (gzip.compress(b"a,b\n1,2\n" * 99)[:-12], "cut short"),
        (saved(PLANTS, "parquet")[:-20], "damaged or unsupported Parquet"),
        (saved(PLANTS, "xlsx")[:-20], "not an xlsx workbook, or is damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old or encrypted Excel"),
        (bytes(range(256)), "is not text"),
        ('[{"a": 1}]', "is JSON"),
        ("1," * 100_000 + "1\n", "100,001 columns; the limit is 100,000"),
    ],
    ids=lambda value: re.sub(r"\W", "", value[:20]) if isinstance(value, str) else "bytes",
)
def test_a_refusal_names_the_cause(table, content, message):
    with pytest.raises(ValueError, match=message):
        table(content)


def test_an_endless_line_is_refused(table, monkeypatch):
    monkeypatch.setattr(source, "MAX_LINE_CHARACTERS", 1000)
    with pytest.raises(ValueError, match="line of over 1,000"):
        table(gzip.compress(b"1" * 10**6))


def test_an_unknown_sheet_is_named(table):
    content = saved(PLANTS, "xlsx with titles")
    assert len(table(content, sheet="plants")) == 40
    with pytest.raises(ValueError, match="no sheet 'x', only 'Sheet', 'Plants'"):
        table(content, sheet="x")


SEEDS = [saved(PLANTS[:6], form) for form in FORMS] + [b"+1 1:2 4:1\n-1 2:.5 # c\n+1 3:1\n"]
PIECES = [*",;\t |\"'\n\r{}:#%?-.01ax\0é", "1e999", "NA", "1,234", "kind", "@data", "sep=;"]
seeded = settings(
    max_examples=400,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def assert_result_or_refusal(table, content):
    try:
        read = table(content)
        data = make_dataset(read, target=[*read.columns, "1"][max(len(read.columns) - 1, 0)])
    except ValueError as error:
        # Ours, and not a library's: it names the file, or the column at fault.
        assert type(error) is ValueError
        assert re.search(r"[/\\]data|The (target|column) ", str(error))
    else:
        assert data.X.matrix.shape == (len(data.y), len(data.schema.names))


@seeded
@given(st.sampled_from(SEEDS), st.floats(0, 1), st.integers(0, 30), st.sampled_from(PIECES))
@pytest.mark.slow
def test_a_damaged_file_is_read_or_refused(table, content, where, length, piece):
    at = int(where * len(content))
    assert_result_or_refusal(table, content[:at] + piece.encode() + content[at + length :])


@seeded
@given(st.lists(st.sampled_from([*PIECES, *"\n\n,,12"]), max_size=40).map("".join) | st.binary())
@pytest.mark.slow
def test_any_text_is_read_or_refused(table, content):
    assert_result_or_refusal(table, content)
