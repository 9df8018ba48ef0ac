import json
import sys
from itertools import product

import numpy as np
import onnx
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import boxkernel as bk
from boxkernel import to_onnx
from boxkernel.cli import main
from tests.data import ROOT, data_path
from tests.export.runtime import answers, assert_same, session_of
from tests.tables import orders

pytestmark = pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")


def loans(rows, seed=0, towns=5):
    """With gaps in both kinds of column, a skewed amount, codes, and a column of no use."""
    random = np.random.default_rng(seed)
    town, grade = random.integers(towns, size=rows), random.choice([10, 20, 35], rows)
    table = pd.DataFrame(
        {
            "ref": [f"L{seed}-{k}" for k in range(rows)],
            "income (€)": random.lognormal(10, 1, rows),
            "town": [f"Town {k}" for k in town],
            "age": random.uniform(18, 80, rows),
            "grade": grade,
            "owner": random.random(rows) < 0.4,
            "region": random.choice(["NA", "EU", "Ásia"], rows),
        }
    )
    risk = np.sin(town) + grade / 20 - np.log(table["income (€)"]) + 9 + random.normal(size=rows)
    for name in ("town", "age"):
        table[name] = table[name].mask(random.random(rows) < 0.1)
    return table, risk.to_numpy()


def later_loans(rows=200, towns=5):
    """Also unseen categories, other spellings, and gaps where training had none."""
    table, _ = loans(rows, seed=1, towns=towns + 2)
    table.loc[:9, "income (€)"], table.loc[10:19, "region"] = np.nan, None
    table.loc[20:29, "town"], table.loc[30:39, "town"] = "town 1", "N/A"
    table.loc[70:79, "town"], table.loc[80:84, "region"] = "  Town 2   ", "  "
    table.loc[40:49, "grade"], table.loc[50:59, "age"] = 15, 1e12
    return table.assign(grade=table["grade"].where(table.index % 17 > 0))


def test_an_encoder_takes_each_column_that_it_uses_by_name():
    X, y = loans(200)
    encoder = bk.TableEncoder(categorical=["grade"])
    model = make_pipeline(encoder, bk.BoxKernelClassifier(probability=True)).fit(X, y > 0)
    assert [
        (port.name, port.type, port.shape) for port in session_of(to_onnx(model)).get_inputs()
    ] == [
        (name, "tensor(double)" if name in ("income (€)", "age") else "tensor(string)", ["rows"])
        for name in X.columns[1:]
    ]
    assert_same(model, later_loans())
    assert_same(model, later_loans()[80:83])  # with one column all blank
    assert answers(to_onnx(model), later_loans()[:0])["probabilities"].shape == (0, 2)
    found = answers(to_onnx(encoder), later_loans())["transformed"]
    assert_allclose(found, encoder.transform(later_loans()))


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(bk.TableEncoder(categorical=[2], drop=[0]), bk.KernelRidgeRegressor()),
        bk.AutoKernelRegressor(categorical=[2], random_state=0),
    ],
    ids=["encoder", "automatic"],
)
def test_a_model_of_an_array_takes_one_matrix_even_with_categories_and_gaps(model):
    (X, y), names = loans(150), ["income (€)", "age", "grade", "owner"]
    assert_same(model.fit(X[names].to_numpy(float), y), later_loans()[names].to_numpy(float))


@pytest.mark.parametrize(
    ("kind", "classes"),
    [(None, 0), *product([bk.AutoKernelClassifier, bk.AutoBoxClassifier], [2, 4])],
)
@pytest.mark.slow
def test_the_automatic_models_give_the_same_answers(kind, classes):
    X, y = loans(240)
    if classes:
        model = kind(class_weight="balanced", random_state=0)
        y = np.array(["a", "b", "c", "d"])[np.digitize(y, [0.5, 1.5, 2.0][: classes - 1])]
        model.fit(X, y, sample_weight=y != "c")
    else:
        model = bk.AutoKernelRegressor(random_state=0).fit(X, 1e4 * np.exp(y / 2))
    assert_same(model, pd.concat([X, later_loans()], ignore_index=True))


@pytest.mark.slow
def test_an_automatic_model_of_many_rows_and_levels_gives_the_same_answers():
    X, y = loans(2500, towns=150)
    model = bk.AutoKernelClassifier(memory_limit="28MB", random_state=0).fit(X, y > 1)
    assert model.effects_.levels
    assert all(len(fit.offsets) > 2 for _, fit in model.blend_.kernels)
    assert_same(model, pd.concat([X[:200], later_loans(towns=150)], ignore_index=True))


def test_the_padded_categories_of_a_public_table():
    table = pd.read_csv(data_path("suite/ames.csv.gz"), nrows=600)
    model = make_pipeline(bk.TableEncoder(), bk.KernelRidgeRegressor(fit_intercept=True))
    assert_same(model.fit(table.iloc[:200, :-1], table["target"][:200]), table)


@pytest.mark.parametrize("name", ["credit", "insurance"])
@pytest.mark.slow
def test_the_automatic_models_of_public_tables(name):
    table = pd.read_csv(data_path(f"suite/{name}.csv.gz"), nrows=900)
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    kind = bk.AutoKernelRegressor if y.name == "target" else bk.AutoKernelClassifier
    assert_same(kind(random_state=0).fit(X[:300], y[:300]), X)


def test_a_column_may_have_the_name_of_an_output_or_of_a_node():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)))
    X.columns = ["scores", "constant_0", "X"]
    model = make_pipeline(bk.TableEncoder(), bk.KernelRidgeClassifier()).fit(X, X["X"] > 0)
    with pytest.warns(UserWarning, match="the output of that name is 'scores_'"):
        assert_allclose(answers(to_onnx(model), X)["scores_"], model.decision_function(X))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = loans(160)
    X.loc[::9, "age"] = -999
    X.assign(label=np.where(y > 1, "bad", "good")).to_csv("loans.csv", index=False)
    return tmp_path


@pytest.mark.parametrize(
    "options",
    [
        "--model svm",
        "--threshold 0.8",
        "--threshold 0.8 --event bad",
        "--model auto --threshold 0.8",
    ],
)
@pytest.mark.slow
def test_a_command_line_model_is_exported_with_its_threshold(options, folder, capsys):
    assert (
        main(f"fit loans.csv -o m.model --missing=-999 --categorical grade {options}".split()) == 0
    )
    capsys.readouterr()
    assert main(["export", "m.model", "-o", "m.onnx", "--json"]) == 0
    assert {"name": "town", "type": "string", "shape": ["rows"]} in json.loads(
        capsys.readouterr().out
    )["inputs"]
    model, X = bk.load("m.model"), later_loans()
    X.loc[60:69, "age"] = -999
    assert_same(model, X, onnx.load("m.onnx"))
    if model.threshold:
        chances = model.predict_proba(X)[:, model.event]
        assert np.any((chances > 0.5) & (chances < 0.8))


@pytest.mark.parametrize(
    ("model", "output", "reason"),
    [
        ("table-text", "m.onnx", "cannot be exported: it compares strings"),
        ("precomputed", "m.onnx", "cannot be exported: it takes a precomputed matrix"),
        ("table", "m.csv", "Give a name that ends in .onnx"),
    ],
)
def test_a_refusal_leaves_the_old_file(model, output, reason, folder, capsys):
    (folder / output).write_text("old")
    assert (
        main(["export", str(ROOT / f"tests/persistence/stored/0.1.0/{model}.model"), "-o", output])
        == 2
    )
    assert reason in capsys.readouterr().err
    assert (folder / output).read_text() == "old"


def test_without_onnx_the_extra_is_named(folder, capsys, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("boxkernel.export")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert (
        main(["export", str(ROOT / "tests/persistence/stored/0.1.0/table.model"), "-o", "m.onnx"])
        == 2
    )
    assert 'pip install "boxkernel[onnx]"' in capsys.readouterr().err
    from_star = {}
    exec("from boxkernel import *", from_star)
    assert "to_onnx" in from_star


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize("zone", [None, "America/Lima"])
@pytest.mark.parametrize("automatic", [True, False])
def test_dates_and_codes_are_exported(automatic, zone):
    (X, y), (new, _) = orders(900, shops=150), orders(100, seed=1, shops=170)
    new.loc[:4, "when"], new.loc[5:9, "when"] = pd.NaT, new.when[5:10] - pd.Timedelta(days=25_000)
    X, new = (frame.assign(when=frame.when.dt.tz_localize(zone)) for frame in (X, new))
    model = bk.AutoKernelRegressor()
    if not automatic:
        model = make_pipeline(bk.TableEncoder(), bk.KernelRidgeRegressor())
    assert_same(model.fit(X, y), new)
    assert not automatic or model.effects_.levels


@pytest.mark.usefixtures("few_steps")
def test_the_effect_of_many_rare_columns_is_exported():
    random = np.random.default_rng(0)
    X = (random.random((900, 250)) < 0.02) * random.uniform(1, 2, (900, 250))
    model = bk.AutoKernelRegressor().fit(X[:800], X[:800] @ random.normal(size=250))
    assert model.effects_.rare
    assert_same(model, 2 * X[800:])


def test_every_spelling_that_training_saw_is_matched():
    ways = ["iDEAL", "iDEAL", "iDeal", "card", "card", "card\xa0", "pay  pal", "Pay pal", " cAsh\t"]
    X = pd.DataFrame({"way": ways * 8, "size": np.linspace(0, 1, 72)})
    encoder = bk.TableEncoder().fit(X)
    assert len(encoder.categories_["way"]) == 6  # two of them in two spellings
    assert_allclose(answers(to_onnx(encoder), X)["transformed"], encoder.transform(X))


@pytest.mark.parametrize(("labels", "blank"), [(["a", "b", "c"], ""), ([0, 1, 2], -(2**63))])
@pytest.mark.parametrize("cell", [np.nan, np.inf])
def test_a_row_that_python_refuses_gets_no_label(labels, blank, cell):
    X = np.random.default_rng(0).normal(size=(30, 2))
    model = bk.SupportVectorClassifier(probability=True).fit(X, labels * 10)
    found = answers(to_onnx(model), np.array([[cell, 0.0], X[0]]))
    assert found["prediction"].tolist() == [blank, model.predict(X)[0]]
    assert np.isnan(found["probabilities"]).tolist() == [[True] * 3, [False] * 3]


def test_a_table_model_refuses_an_infinity_and_not_a_missing_cell():
    X, y = loans(60)
    model = make_pipeline(bk.TableEncoder(), bk.KernelRidgeRegressor()).fit(X, y)
    found = answers(to_onnx(model), X[:2].assign(age=[np.inf, np.nan]))["prediction"]
    assert np.isnan(found).tolist() == [True, False]


def test_truth_values_have_no_blank_so_the_batch_is_refused():
    X = np.random.default_rng(0).normal(size=(30, 2))
    exported = to_onnx(bk.KernelRidgeClassifier().fit(X, X[:, 0] > 0))
    with pytest.raises(Exception, match="out of data bounds"):
        answers(exported, np.array([[np.nan, 0.0]]))


def test_the_strings_of_categories_count_towards_the_size_of_a_file(monkeypatch):
    encoder = bk.TableEncoder().fit({"x": [letter * 20_000 for letter in "abab"]})
    monkeypatch.setattr("boxkernel.export.graph._MOST_BYTES", 100_000)
    with pytest.raises(ValueError, match="an ONNX file holds 2 GB"):
        to_onnx(encoder)
