from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rapidfuzz.distance import Levenshtein
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import dump_svmlight_file, load_iris, load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import boxkernel
from boxkernel.cli.options import MACHINES, PARAMETERS
from boxkernel.cli.parser import parse
from tests.data import data_path
from tests.forms import plants

KINDS = [(name, task) for name, tasks in MACHINES.items() for task in tasks]
PUBLIC_FILES = {
    "formats/heart_scale": None,
    "formats/svmlight_comments.txt": None,
    "formats/ionosphere.arff": None,
    "formats/vote.arff": None,
    "formats/australian_sparse.arff": None,
    "formats/penguins.csv": "species",
    "formats/titanic.csv": "survived",
    "formats/winequality-red.csv": "quality",
    "uci/pima-indians-diabetes.data": "9",
    "uci/bupa.data": "7",
    "uci/wdbc.data": "2",
    "uci/wpbc.data": "2",
    "uci/iris.data": "5",
    "uci/ecoli.data": "9",
}


def prepared(train, new):
    """By hand: standardised numbers, and then a column for each soil."""
    scaler = StandardScaler().fit(train[["height", "seeds"]])
    return [
        np.c_[scaler.transform(frame[["height", "seeds"]]), pd.get_dummies(frame.soil)]
        for frame in (train, new)
    ]


def test_the_model_is_the_estimator_on_prepared_rows(run):
    figures = run("fit train.csv --target kind --margin 0.2 -o m --json").json
    train, new = plants(80), plants(30, seed=1)
    X, X_new = prepared(train, new)
    expected = boxkernel.BoxKernelClassifier(margin=0.2, tol=1e-10).fit(X, train.kind)
    model = boxkernel.load("m")
    assert np.allclose(model.decision_function(new), expected.decision_function(X_new), atol=1e-3)
    assert run("predict m new.csv").columns == {"prediction": list(expected.predict(X_new))}
    assert figures["gap"] == model.machine.gap_.max() <= 1e-6
    assert figures["support_vectors"] == len(model.machine.support_)


@pytest.mark.parametrize(("name", "task"), KINDS)
@pytest.mark.slow
def test_every_machine_fits_predicts_and_is_inspected(run, name, task):
    train, new = (f.assign(weight=f.height / 1000 + 50) for f in (plants(80), plants(30, seed=1)))
    train.to_csv("train.csv", index=False)
    target, other = ("kind", "weight") if task == "classify" else ("weight", "kind")
    run(f"fit train.csv --target {target} --drop {other} --model {name} -o m")
    predicted = run("predict m new.csv").columns["prediction"]
    if task == "classify":
        assert np.mean(predicted == new.kind) >= 0.8
    else:
        assert np.std(np.array(predicted, float) - new.weight) < 0.5 * new.weight.std()
    figures = run("inspect m --json").json
    assert (figures["model"], figures["task"], figures["target"]) == (name, task, target)
    assert "one of 'clay', 'löss', 'wet sand'" in run("inspect m").out


def test_the_relevance_of_inputs_goes_by_the_files_columns(run):
    frame = plants(80).iloc[:, [2, 1, 0, 3]]
    y = (frame.soil == "clay") * 8 + frame.height / 1500
    frame.assign(y=y).to_csv("train.csv", index=False)
    line = "fit train.csv --drop kind --model adaptive-ridge -o m"
    shares = run(line, "--json").json["relevance"]
    assert list(shares) == ["soil", "height", "seeds"]
    assert shares["height"] == pytest.approx(1 / 9, abs=0.02)
    assert "Relevance" in run("inspect m").out


def test_every_parameter_is_an_option():
    estimators = [getattr(boxkernel, MACHINES[name][task])() for name, task in KINDS]
    parameters = {parameter for estimator in estimators for parameter in estimator.get_params()}
    # These have options of their own, and a new process has no earlier fit to start from.
    apart = {"verbose", "random_state", "categorical", "drop", "keep", "text", "time", "warm_start"}
    apart |= {"monotonic_cst", "exposure", "bounds"}
    assert parameters - apart == set(PARAMETERS)


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("banana", None),
        ("phoneme", None),
        ("spambase", None),
        ("satimage", None),
        ("magic", 10_000),
    ],
)
@pytest.mark.slow
def test_the_untuned_box_fit_is_certified_on_real_sets(run, name, rows):
    path = data_path(f"large/{name}.csv.gz")
    if rows is not None:
        pd.read_csv(path).sample(rows, random_state=0).to_csv(path := "rows.csv", index=False)
    outcome = run("fit --model box --quiet --json -o m", path)
    assert outcome.json["gap"] <= 1e-6
    assert outcome.err == ""


def test_options_reach_the_machine(run):
    line = "--model svm -C inf --sigma 0.5 --memory_limit 1GB --class-weight tall=3 --max-iter 9999"
    parameters = run(f"fit train.csv --target kind {line} -o m --json").json["parameters"]
    expected = {"C": "inf", "sigma": 0.5, "memory_limit": "1GB", "class_weight": {"tall": 3}}
    assert parameters.items() >= expected.items()


def test_a_low_rank_model_keeps_its_landmarks(run):
    assert run("fit train.csv --target kind --rank 12 -o m --json").json["support_vectors"] == 12


@pytest.mark.slow
def test_tuning_holds_what_is_given(run):
    assert set(run("fit sample:iris --tune -o m --json").json["tuned"]) == {"sigma", "margin"}
    figures = run("fit sample:iris --tune --sigma 1.25 --scoring f1_macro -o m --json").json
    assert (set(figures["tuned"]), figures["sigma"]) == ({"margin"}, 1.25)


def test_the_words_for_a_gap_claim_what_the_figure_shows(run):
    line = "fit sample:wdbc --model svm -o m"
    assert "within this share of its optimum" in run(line).out
    assert "only if the kernel matrix is definite" in run(line, "--metric", "chebyshev").out
    assert "too wide to show that the fit is optimal" in run(line, "--max-iter", 2).out


def test_an_svm_regresses_in_any_unit_and_as_svr_does(run):
    frame, scores = plants(80).drop(columns="kind"), []
    for unit in (1e-9, 1e3):
        frame.assign(y=frame.height * unit).to_csv("t.csv", index=False)
        scores.append(run("evaluate t.csv --task regress --model svm --json").json["r2"])
    assert scores[0] == pytest.approx(scores[1], abs=1e-3) and scores[0] > 0.8
    frame.assign(y=frame.height / 1000).to_csv("t.csv", index=False)
    run("fit t.csv --model svm --sigma 1 -C 2 --epsilon 0.2 --tol 1e-6 -o m")
    X, _ = prepared(frame, frame)
    expected = SVR(gamma=0.5, C=2, epsilon=0.2, tol=1e-6).fit(X, frame.height / 1000).predict(X)
    assert boxkernel.load("m").predict(frame) == pytest.approx(expected, abs=1e-4)


def test_a_fit_that_stops_short_says_so_even_when_quiet(run):
    err = run("fit sample:wdbc --model svm --max-iter 2 --quiet -o m").err
    assert err.startswith("note: ") and "gap" in err and err.count("\n") == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--target size", "no column 'size' (--target). Its columns are 'height'"),
        ("", "Name the column to predict with --target"),
        ("--target kind -C 2", "--model box has no --C"),
        ("--target kind --model nu-svm --class-weight balanced", "has no --class-weight"),
        ("--target kind --model auto --tune", "--model auto has no --tune"),
        ("--target kind --margin -1", "margin"),
        ("--target kind --margin 0,5", "expected a number"),
        ("--target kind --kernel round", "kernel"),
        ("--target kind --class-weight short=2", "the classes are 'naïve', 'tall'"),
        ("--target kind --memory-limit 1kB", "Raise --memory-limit"),
        ("--target kind --task regress", "the target 'kind' holds text, such as 'naïve'"),
        ("--target height --model nu-svm", "nu-svm does not regress"),
        ("--target kind --scoring f1", "only with --tune"),
        ("--target kind --tune --scoring best", "Choose from accuracy"),
        ("--target height --tune --scoring best", "Choose from r2"),
        ("--target kind --tune --scoring neg_log_loss", "needs --probability"),
        ("--target kind --drop height,seeds,soil", "no column left"),
        ("--target kind --kernel precomputed", "80 rows and 3 such columns"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(refused, options, cause):
    Path("m").write_text("old")
    assert cause in refused(f"fit train.csv {options} -o m")
    assert Path("m").read_text() == "old"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit absent.csv -o m", "absent.csv: No such file"),
        ("fit sample:roses -o m", "sample:iris"),
        ("fit train.csv --target kind -o absent/m", "there is no folder"),
        ("fit train.csv --target kind -o ./train.csv", "would be overwritten"),
        ("evaluate train.csv --target kind --test new.csv --report new.csv", "overwritten"),
        ("compare train.csv --target kind --report train.csv", "overwritten"),
        ("predict new.csv train.csv -o new.csv", "overwritten"),
        ("fit train.csv --target kind -o new.csv", "would hold a model"),
        ("predict m new.csv -o out.xlsx", "would hold CSV. Give a name that ends in .csv"),
        ("evaluate train.csv --target kind --report scores.pdf", "would hold HTML"),
        ("inspect train.csv", "not a boxkernel model file"),
        ("train", "invalid choice"),
    ],
)
def test_files_are_checked_first(refused, line, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in refused(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("option", ["--metric", "--kernel"])
@pytest.mark.slow
def test_a_precomputed_matrix_gives_the_built_in_model(run, option):
    X, y = load_iris(return_X_y=True)
    for name, rows in (("train", slice(0, None, 2)), ("new", slice(1, None, 2))):
        values = cdist(X[rows], X[::2], "cityblock")
        values = values if option == "--metric" else 1 / (1 + (values / 2) ** 2)
        pd.DataFrame(values).assign(y=y[rows]).to_csv(f"{name}-pairs.csv")
        pd.DataFrame(X[rows]).assign(y=y[rows]).to_csv(f"{name}.csv")
    routes = {
        "": "--metric cityblock --sigma 2 --scale none",
        "-pairs": f"{option} precomputed" + " --sigma 2" * (option == "--metric"),
    }
    answers = []
    for form, options in routes.items():
        run(f"fit train{form}.csv {options} -o m")
        scores = run(f"evaluate train{form}.csv {options} --json").json["fold_scores"]
        answers.append((run(f"predict m new{form}.csv").out, scores))
    assert answers[0] == answers[1]


def test_a_column_of_text_under_an_edit_distance(run):
    words = [stem + end for stem in ("walk", "jump", "sing", "paint") for end in ("ing", "ed")]
    y = [word.endswith("ing") for word in words]
    pd.DataFrame({"word": words, "y": y}).to_csv("words.csv", index=False)
    assert "metric=levenshtein" in run("fit words.csv --metric levenshtein -o m").out
    expected = boxkernel.BoxKernelClassifier(metric=Levenshtein.distance).fit(words, y)
    new = pd.DataFrame({"word": ["talking", "talked"]})
    scores = boxkernel.load("m").decision_function(new)
    assert np.allclose(scores, expected.decision_function(list(new.word)), atol=1e-4)


def test_sparse_data_stays_sparse(run):
    Path("s").write_text("".join(f"{i % 2:+} {1 + i % 2}:{i + 1} {100 + i}:1\n" for i in range(30)))
    run("fit s -o m")
    model = boxkernel.load("m")
    assert sparse.issparse(model.machine.support_vectors_)
    assert model.machine.support_vectors_.getnnz(axis=1).max() == 2
    assert run("predict m s").columns["prediction"] == ["+0", "+1"] * 15
    assert model.score(*load_svmlight_file("s")) == 1


@pytest.mark.slow
def test_rare_words_are_not_stretched_by_the_default_scale(run):
    rng, y = np.random.default_rng(0), np.arange(240) % 3
    topics = rng.lognormal(0, 0.6, (3, 1000)) / np.arange(1, 1001)
    counts = [rng.multinomial(40, topics[k] / topics[k].sum()) for k in y]
    words = TfidfTransformer().fit_transform(counts)
    dump_svmlight_file(words, y, "words")
    dump_svmlight_file(sparse.hstack([words, rng.normal(5e4, 1e4, (240, 1))]).tocsr(), y, "priced")

    def accuracy(options):
        return run(f"evaluate {options} --model svm --cv 3 --json").json["accuracy"]

    standard = accuracy("words --scale standard")
    assert accuracy("words") == accuracy("words --scale none") > standard + 0.05
    assert accuracy("priced") > standard > accuracy("priced --scale none")
    assert "left unscaled (--scale)" in run("fit words -o m").err
    dump_svmlight_file(rng.normal(size=(240, 60)) * np.logspace(0, 4, 60), y, "dense")
    assert run("fit dense --model svm -o m --json").json["scale"] == "standard"


@pytest.mark.parametrize(("name", "target"), PUBLIC_FILES.items())
@pytest.mark.slow
def test_public_files_need_no_more_than_the_target(run, name, target):
    path, option = data_path(name), ["--target", target] if target else []
    fitted = run("fit -o m --json", path, *option).json
    predicted = run("predict m", path).columns["prediction"]
    assert len(predicted) == fitted["n_rows"]
    assert set(predicted) <= set(fitted["classes"])
    figures = run("evaluate --model box --json --cv 3", path, *option).json
    if fitted["n_rows"] >= 10:
        # A constant answer gets the majority rate, and recalls just one of the classes.
        assert figures["accuracy"] > figures["majority_rate"] + 0.02
        assert figures["balanced_accuracy"] > 1 / len(fitted["classes"]) + 0.1


def test_the_options_of_the_classical_machines_come_last_in_the_help(capsys):
    with pytest.raises(SystemExit):
        parse(["fit", "--help"])
    common, classical = capsys.readouterr().out.split("\nclassical machines")
    for option in ("--kernel NAME", "--margin X", "--scale {", "--rank N"):
        assert option in classical and option not in common
    assert all(option in common for option in ("--model NAME", "--max-time", "--class-weight"))
