import numpy as np
import pandas as pd
import pytest

from boxkernel.diagnosis import choice

N = 40
RNG = np.random.default_rng(0)


def csv(**columns):
    base = {"x": RNG.normal(size=N).round(2), "y": ["a", "b"] * (N // 2)}
    return pd.DataFrame(base | columns).to_csv(index=False)


def replaced(values, row, value):
    return [value if i == row else old for i, old in enumerate(values)]


@pytest.mark.parametrize("word", ["abc", "#DIV/0!", "inf", "1.2.3", "3,5"])
@pytest.mark.parametrize("values", [np.arange(N) / 7, [0, 1] * (N // 2)], ids=["many", "two"])
def test_a_stray_word_is_reported_with_its_line(dataset, word, values):
    if word == "3,5" and values[1] == 1:
        values = replaced(values, 0, 0.5)
        values = replaced(values, 1, 1.5)
    with pytest.raises(ValueError, match=f"line 9, column 'z': '{word}'.*categorical"):
        dataset(csv(z=replaced(values, 7, word)))


def test_the_options_that_settle_a_stray_word(dataset):
    text = csv(z=replaced([1, 2, 3, -999] * 10, 4, "lost"))
    assert dataset(text, drop=["z"]).schema.names == ["x"]
    assert dataset(text, categorical=["z"]).schema.categories["z"] == [
        "-999",
        "1",
        "2",
        "3",
        "lost",
    ]
    gaps = np.isnan(dataset(text, layout={"missing": ("lost", "-999")}).X.matrix[:, 1])
    assert np.flatnonzero(gaps).tolist() == sorted([4, *range(3, N, 4)])


def test_a_frequent_word_among_many_numbers_is_still_a_stray(dataset):
    with pytest.raises(ValueError, match="'unknown' is not a finite number"):
        dataset(csv(z=[*np.arange(15) / 7, *["unknown"] * 25]))


def test_levels_with_a_word_among_them_are_categories_with_a_note(dataset, caplog):
    assert dataset(csv(z=["2", "3", "4", "5more"] * 10)).schema.categories["z"][-1] == "5more"
    assert "line 5, column 'z': '5more'" in caplog.text


@pytest.mark.parametrize("gap", ["", "?", "null", " n/a "])
def test_missing_cells(dataset, caplog, gap):
    data = dataset(csv(z=replaced(np.arange(N) / 7, 3, gap), c=replaced("uv" * 20, 5, gap)))
    assert np.argwhere(np.isnan(data.X.matrix)).tolist() == [[3, 1], [5, 2]]
    assert "2 missing cells: 1 in 'z', 1 in 'c'" in caplog.text


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("CustomerID", RNG.permutation(N) * 7, "an identifier"),
        ("n", range(1, N + 1), "a row number"),
        ("remark", [f"says {i}" for i in range(N)], "an identifier"),
        ("token", [f"{i * 7919:x}-k" for i in range(N)], "an identifier"),
        ("site", ["here"] * N, "constant"),
        ("dose", [1.5] * N, "constant"),
        ("day", ["2024-01-31"] * N, "constant"),
    ],
)
def test_useless_columns_are_left_out_unless_kept(dataset, caplog, name, values, reason):
    text = csv(**{name: values})
    assert dataset(text).schema.left_out == {name: reason}
    assert f"Left out as {reason}: '{name}'" in caplog.text
    assert dataset(text, keep=[name]).schema.names == ["x", name]


@pytest.mark.parametrize("name", ["income", "humid", "valid", "update", "steps_a_day"])
def test_distinct_whole_numbers_are_not_an_identifier(dataset, name):
    assert dataset(csv(**{name: RNG.permutation(N) * 1013 + 20_000})).schema.left_out == {}


def test_columns_are_named_by_list_position_or_loosely(dataset):
    text = csv(**{"a,b": np.arange(N) / 3, "c": np.arange(N) / 7, "D d": np.arange(N) / 9})
    assert dataset(text, drop=["a,b", "4, d  D"]).schema.names == ["x"]
    with pytest.raises(ValueError, match=r"no column 'e' \(drop\)"):
        dataset(text, drop=["e"])
    with pytest.raises(ValueError, match="Did you mean 'D d'"):
        dataset(text, drop=["D dd"])
    with pytest.raises(ValueError, match="drop leaves out 'y'"):
        dataset(text, drop=["y"])


def test_rows_with_no_label_are_counted(dataset, caplog):
    assert len(dataset(csv(y=["a", "b", "?", ""] * 10)).y) == 20
    assert "Skipped 20 rows" in caplog.text
    assert "'?' is read as missing" in caplog.text


def test_labels_keep_their_spelling_and_sort_by_value(dataset):
    target = dataset(csv(y=["+1", "-1", "10", "2", "+1", "1.0", "2", "2"] * 5)).target
    assert (target.labels, target.classes.tolist()) == (["-1", "+1", "2", "10"], [-1, 1, 2, 10])


def test_short_codes_keep_their_case(dataset):
    assert dataset(csv(z=["AA", "Aa", "aa", "AA"] * 10)).schema.categories["z"] == [
        "AA",
        "Aa",
        "aa",
    ]


def test_the_task_follows_the_target(dataset):
    assert not dataset(csv(y=np.arange(N) / 7)).target.classify
    assert dataset(csv(y=[0.5, 1.5] * 20), task="classify").labels == ["0.5", "1.5"]
    assert dataset(csv(y=range(N)), task="regress").y.tolist() == list(range(N))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (replaced(np.arange(N) / 7, 2, "high"), "line 4, column 'y': 'high'"),
        (["a"] * N, "one class only"),
        ([""] * N, "empty in every row"),
    ],
)
def test_a_doubtful_target_is_refused(dataset, y, message):
    with pytest.raises(ValueError, match=message):
        dataset(csv(y=y))


@pytest.mark.parametrize(
    "y",
    [
        RNG.integers(90, 960, 1000) * 500,
        range(1001),
        RNG.integers(18, 81, 1000),
        np.arange(20) * 7 + 100,
        [f"${price:,}" for price in range(1000, 41_000, 1000)],
    ],
    ids=["prices", "all different", "ages", "few rows", "money"],
)
def test_many_whole_numbers_are_amounts(dataset, caplog, y):
    data = dataset(pd.DataFrame({"x": np.sin(range(len(y))), "y": y}).to_csv(index=False))
    assert data.y.tolist() == [float(str(value).strip("$").replace(",", "")) for value in y]
    assert "different whole numbers, so this is regression" in caplog.text


def test_many_whole_numbers_are_classes_if_numbered_so_or_if_need_be(dataset):
    numbered = "x,y\n" + "".join(f"{i / 7},{i % 50 + 1}\n" for i in range(200))
    with pytest.warns(UserWarning, match='50 different whole numbers.*task="regress"'):
        assert len(dataset(numbered).labels) == 50
    with pytest.warns(UserWarning, match='40 different whole numbers.*task="regress"'):
        assert len(dataset(csv(y=range(N)), can_regress=False).labels) == N
    with pytest.raises(ValueError, match=r'limit on classes is 1,000.*task="regress"'):
        dataset("x,y\n" + "".join(f"{i / 7},{i}\n" for i in range(1001)), can_regress=False)


def test_a_copy_of_the_target_gets_a_warning(dataset):
    with pytest.warns(UserWarning, match="straight off 'z'\\. "):
        dataset(csv(z=["yes", "no"] * 20, nearly=replaced([0, 1] * 20, 9, 0)))
    amounts = [i % 7 + i / 8 for i in range(N)]
    with pytest.warns(UserWarning, match="straight off 'z'\\. "):
        dataset(csv(y=amounts, z=amounts, nearly=replaced(amounts, 9, 0)))


def test_limits_on_classes_and_categories(dataset, monkeypatch):
    text = "x,z,y\n" + "".join(f"{i / 7},w{i},{i % 2}\n" for i in range(10_001))
    assert len(dataset(text, keep=["z"]).schema.categories["z"]) == 10_001
    monkeypatch.setattr(choice, "MAX_CATEGORIES", 10_000)
    with pytest.raises(ValueError, match="10,001 categories; the limit is 10,000"):
        dataset(text, keep=["z"])
    with pytest.raises(ValueError, match="10,001 classes; the limit is 1,000"):
        dataset(text, "z")


def test_a_matrix_is_ordered_by_its_names_and_loses_unlabelled_rows(dataset):
    text = "name,r,p,q,y\np,13,11,12,a\nq,23,21,22,\nr,33,31,32,b\n"
    assert dataset(text, form="pairs").X.matrix.tolist() == [[11, 13], [31, 33]]
    with pytest.raises(ValueError, match="3 rows and 2 such columns"):
        dataset(text, form="pairs", drop=["name", "p"])


def test_a_matrix_in_libsvm_form(dataset):
    data = dataset("1 0:1 1:4 2:6\n2 0:2 1:6 2:9\n", "label", form="pairs")
    assert data.X.matrix.tolist() == [[4, 6], [6, 9]]


def precomputed(serials, first=1):
    """Rows of a matrix of five, whose entry for the rows i and j is 10 i + j."""
    pairs = lambda i: " ".join(f"{j - 1 + first}:{10 * i + j}" for j in range(1, 6))  # noqa: E731
    return "".join(f"{i % 2} {f'0:{i} ' * first}{pairs(i)}\n" for i in serials)


@pytest.mark.parametrize("serials", [[3, 1, 5, 2, 4], [4, 1], [2, 3, 5]])
def test_libsvm_rows_find_their_columns_by_their_numbers(dataset, table, serials):
    data = dataset(precomputed(serials), "label", form="pairs")
    assert data.X.matrix.tolist() == [[10 * i + j for j in serials] for i in serials]
    new = table(precomputed([1, 2]).replace("0:1 ", "0:? "))
    assert data.held_out(new).X.matrix.tolist() == [[10 * i + j for j in serials] for i in (1, 2)]


def test_a_libsvm_matrix_may_count_from_0_in_place_of_numbering_its_rows(dataset):
    data = dataset(precomputed(range(1, 6), first=0), "label", form="pairs")
    assert data.X.matrix[:, 0].tolist() == [11, 21, 31, 41, 51]


@pytest.mark.parametrize(
    ("serials", "message"), [([1, 2, 9], "line 3.*from 1 to 5"), ([1, 2, 1], "line 3.*earlier row")]
)
def test_a_wrong_row_number_in_a_libsvm_matrix(dataset, serials, message):
    with pytest.raises(ValueError, match=message):
        dataset(precomputed(serials), "label", form="pairs")


@pytest.mark.parametrize("margin", ["", ","])
@pytest.mark.parametrize(
    "ending", [["Total,32,4"], ["Total,32,4", "Average,4,0.5"], ["Sum,32,4", "checked,,"]]
)
def test_closing_rows_of_totals_are_not_learnt_from(dataset, margin, ending):
    lines = ["name,x,y", *(f"n{k},{k}.5,{k % 2}" for k in range(8)), *ending]
    data = dataset("".join(f"{margin}{line}\n" for line in lines))
    assert (len(data.y), data.labels) == (8, ["0", "1"])


def test_subtotals_go_with_a_grand_total(dataset):
    groups = "".join(f"{g},1.5,0\n{g},2.5,1\n{g} Total,4,1\n" for g in ("North", "South"))
    assert len(dataset(f"region,x,y\n{groups}Grand Total,8,2\n").y) == 4
    assert len(dataset(f"region,x,y\n{groups}").y) == 6


@pytest.mark.parametrize("task", ["classify", "regress"])
@pytest.mark.parametrize("mark", ".,")
def test_a_number_for_a_missing_cell_is_known_in_any_spelling(dataset, task, mark):
    text = "x;y\n" + "1.0;1.0\n2.0;2.0\n-999.0;1.0\n1.0;-999.0\n".replace(".", mark)
    data = dataset(text, layout={"missing": ("-999",)}, task=task, categorical=["x"])
    assert (len(data.y), len(data.schema.categories["x"])) == (3, 2)


def test_numbers_that_are_merged_or_read_as_text_get_a_note(dataset, caplog):
    dataset("pay,y\n" + "1x,1\n2y,1\n3z,1.0\n900,2\n" * 5, task="classify")
    assert "read '1.0' as '1'" in caplog.text
    assert "'1x' is one of many cells that are not numbers" in caplog.text


def test_a_forgotten_percent_sign_is_refused(dataset):
    with pytest.raises(ValueError, match="line 4, column 'x': '12' has no % sign"):
        dataset("x,y\n10%,a\n15%,b\n12,a\n0,b\n")
    with pytest.raises(ValueError, match="line 4, column 'y': '12' has no % sign"):
        dataset("x,y\n1,10%\n2,15%\n4,12\n")


@pytest.mark.parametrize("word", ["Итого", "Yhteensä", "合計", ""])
@pytest.mark.parametrize("rows", [8, 2500])
def test_a_total_is_known_by_its_sums(dataset, caplog, word, rows):
    random = np.random.default_rng(0)
    body = pd.DataFrame({"x": random.normal(size=rows), "y": random.random(rows) * 50})
    frame = pd.concat([body, body.sum().to_frame().T, body.mean().to_frame().T]).round(2)
    frame.insert(0, "shop", [*random.choice(["a", "b"], rows), word, "Ø"])
    assert dataset(frame[:-1].to_csv(index=False)).rows.tolist() == list(range(rows))
    assert "1 row of totals in" in caplog.text
    if rows < 100:
        assert len(dataset(frame.to_csv(index=False)).y) == rows


def test_subtotals_are_known_by_their_sums(dataset):
    text = "shop,x,y\na,1,2.5\nb,4,1\nc,2,7\nNord,7,10.5\na,3,2\nb,9,4\nSud,12,6\nTotale,19,16.5\n"
    assert dataset(text).rows.tolist() == [0, 1, 2, 4, 5]


@pytest.mark.parametrize("values", [2.0 ** np.arange(15), [1, 2, 3, 6], [0, 1, 0, 1, 1, 0, 3]])
def test_a_chance_sum_is_no_total(dataset, values):
    frame = pd.DataFrame({"x": values, "y": np.arange(len(values)) + 0.25})
    assert len(dataset(frame.to_csv(index=False)).y) == len(values)


def test_a_target_with_a_code_for_missing_gets_a_note(dataset, caplog):
    dataset("x,y\n1,0.5\n4,-9999\n2,1.5\n7,-9999\n3,2.5\n")
    assert "The target 'y' is -9999 in 2 rows" in caplog.text


def test_na_is_a_class_among_other_pairs_of_capitals(dataset):
    assert dataset("x,y\n1,EU\n4,NA\n2,AS\n").labels == ["AS", "EU", "NA"]
    assert dataset("x,y\n1,yes\n4,NA\n2,no\n").labels == ["no", "yes"]
