"""Each way of calling the automatic classifiers, beside the same work done with CatBoost.

The tables are generated, and no method was chosen on them. The category is a column of numbers
for CatBoost's ONNX, which takes no other.
"""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.inspection import permutation_importance

import boxkernel
from benchmarks.automatic_dask import noisy
from benchmarks.harness import Row, timed, two_workers
from benchmarks.suite import catboost, warm_up
from boxkernel.explanation.effects import forget

SIZES = {"small": 2_000, "large": 100_000}
KINDS = {"box": boxkernel.AutoBoxClassifier, "blend": boxkernel.AutoKernelClassifier}
NAMES = {"box": "auto-box", "blend": "auto"}
PEER, BATCH, EXPLAINED = "CatBoost", 100_000, 2_000
PREAMBLE = """
import sys, pandas as pd
from catboost import CatBoostClassifier, Pool
rows = pd.read_csv(sys.argv[1])
settings = dict(one_hot_max_size=16, verbose=0, allow_writing_files=False)
"""
LOAD = "model = CatBoostClassifier().load_model('CatBoost')\n"
SCRIPTS = {
    "fit": "model = CatBoostClassifier(cat_features=['region'], **settings)\n"
    "model.fit(rows.drop(columns='y'), rows['y']).save_model('CatBoost')",
    "predict": LOAD + "pd.Series(model.predict(rows)).to_csv(sys.stdout, index=False)",
    "reasons": LOAD + "pool = Pool(rows, cat_features=['region'])\n"
    "values = model.get_feature_importance(pool, type='ShapValues')[:, :-1]\n"
    "leading = (-abs(values)).argsort(axis=1)[:, :3]\n"
    "pd.DataFrame(rows.columns.to_numpy()[leading]).to_csv(sys.stdout)",
    "evaluate": "from sklearn.model_selection import KFold\n"
    "X, y = rows.drop(columns='y'), rows['y']\n"
    "for a, b in KFold().split(X):\n"
    "    model = CatBoostClassifier(cat_features=['region'], **settings).fit(X.loc[a], y[a])\n"
    "    print(model.score(X.loc[b], 1 * y[b]))",
    "forecast": "from statsforecast import StatsForecast, models\n"
    "rows = pd.read_csv(sys.argv[1], parse_dates=['ds'])\n"
    "fit = StatsForecast([models.AutoETS(season_length=12)], 'MS', n_jobs=2)\n"
    "fit.forecast(df=rows, h=12, level=[80]).to_csv(sys.stdout)",
    "fit SVC": "import joblib, sklearn.svm\n"
    "joblib.dump(sklearn.svm.SVC().fit(rows.iloc[:, :8], rows['y']), 'SVC')",
    "predict SVC": "import joblib\n"
    "found = joblib.load('SVC').predict(pd.read_csv(sys.argv[1]).iloc[:, :8])\n"
    "pd.Series(found).to_csv(sys.stdout)",
}
Works = dict[str, Callable[[], Any]]


def line(interface: str, work: str, size: str, calls: Works, repeats: int = 3) -> Row:
    seconds = {name: timed(call, repeats)[0] for name, call in calls.items()}
    ratios = {name: seconds[name] / seconds[PEER] for name in KINDS}
    names = {"table": "interfaces", "interface": interface, "work": work, "trained on": SIZES[size]}
    return names | {f"{PEER}, ms": 1e3 * seconds[PEER]} | ratios


def shap_values(model: Any, rows: pd.DataFrame) -> np.ndarray:
    from catboost import Pool

    pool = Pool(rows, cat_features=list(rows.select_dtypes("category")))
    return model.get_feature_importance(pool, type="ShapValues")


def effects(model: Any, rows: pd.DataFrame, *, anew: bool) -> pd.DataFrame:
    if anew:
        forget()
    return boxkernel.explain(model, rows).effects


def in_python(models: dict[str, Any], size: str, new: pd.DataFrame, y: pd.Series) -> list[Row]:
    def each(ours: Callable[[Any], Any], peers: Callable[[Any], Any] | None = None) -> Works:
        return {n: partial(peers if peers and n == PEER else ours, m) for n, m in models.items()}

    one, some, truth = new[:1], new[:EXPLAINED], y[:EXPLAINED]
    works = {
        f"predict {BATCH:,} rows": each(lambda model: model.predict_proba(new)),
        "predict one row": each(lambda model: model.predict_proba(one)),
        f"reasons for {EXPLAINED:,} rows": each(
            partial(effects, rows=some, anew=True), partial(shap_values, rows=some)
        ),
        "reasons for one more row": each(
            partial(effects, rows=one, anew=False), partial(shap_values, rows=one)
        ),
        "importance": each(
            lambda model: boxkernel.explain(model, some, truth).importance,
            lambda model: permutation_importance(model, some, truth, scoring="roc_auc"),
        ),
    }
    return [line("Python", work, size, calls, 20) for work, calls in works.items()]


def saved(models: dict[str, Any], size: str, one: pd.DataFrame) -> list[Row]:
    peer = models[PEER]
    saves: Works = {name: partial(boxkernel.save, models[name], name) for name in KINDS}
    loads: Works = {n: lambda n=n: boxkernel.load(n).predict_proba(one) for n in KINDS}
    saves[PEER] = partial(peer.save_model, PEER)
    loads[PEER] = lambda: type(peer)().load_model(PEER).predict_proba(one)
    works = {"save": saves, "load, and predict one row": loads}
    return [line("model file", work, size, calls, 10) for work, calls in works.items()]


def in_onnx(models: dict[str, Any], size: str, train: pd.DataFrame, new: pd.DataFrame) -> list[Row]:
    from onnxruntime import InferenceSession, SessionOptions

    def coded(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(region=rows["region"].cat.codes)[list(new)]

    quiet, numbers = SessionOptions(), coded(train)
    quiet.log_severity_level = 3
    catboost(numbers, True).fit(numbers, 1 * train["y"]).save_model("peer.onnx", format="onnx")
    files = {name: boxkernel.to_onnx(models[name]).SerializeToString() for name in KINDS}
    sessions = {n: InferenceSession(f, quiet) for n, f in (files | {PEER: "peer.onnx"}).items()}

    def calls(rows: pd.DataFrame) -> Works:
        cells = {name: column.to_numpy() for name, column in rows.items()}
        inputs = dict.fromkeys(KINDS, cells) | {PEER: {"features": coded(rows).to_numpy("f4")}}
        return {n: partial(sessions[n].run, ["probabilities"], inputs[n]) for n in sessions}

    works = {"predict 10,000 rows": calls(new[:10_000]), "predict one row": calls(new[:1])}
    return [line("ONNX", work, size, own, 20) for work, own in works.items()]


def on_dask(models: dict[str, Any], size: str, new: pd.DataFrame) -> Row:
    import dask
    import dask.dataframe as dd

    with two_workers():
        rows = dd.concat([dd.from_pandas(new, npartitions=1)] * 10).persist()
        calls: Works = {n: lambda n=n: models[n].predict_proba(rows).compute() for n in KINDS}
        peer = dask.delayed(models[PEER])

        def peers() -> np.ndarray:
            parts = [peer.predict_proba(part, thread_count=1) for part in rows.to_delayed()]
            return np.vstack(dask.compute(*parts))

        calls[PEER] = peers
        for call in calls.values():  # so that the workers load their libraries
            call()
        return line("Dask", f"predict {10 * BATCH:,} rows", size, calls)


def process(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def commands(size: str, train: pd.DataFrame, new: pd.DataFrame) -> list[Row]:
    for name, rows in {"train": train, "all": new, "some": new[:EXPLAINED], "one": new[:1]}.items():
        rows.round(4).to_csv(name, index=False)

    def calls(script: str, data: str, ours: str) -> Works:
        words = {n: ours.format(n, data, NAMES[n]).split() for n in KINDS}
        found = {name: partial(process, "-m", "boxkernel", *own) for name, own in words.items()}
        return found | {PEER: partial(process, "-c", PREAMBLE + SCRIPTS[script], data)}

    works = {
        "fit": calls("fit", "train", "fit {1} --model {2} -o {0}"),
        "predict one row": calls("predict", "one", "predict {0} {1}"),
        f"predict {BATCH:,} rows": calls("predict", "all", "predict {0} {1}"),
        f"reasons for {EXPLAINED:,} rows": calls("reasons", "some", "predict {0} {1} --reasons 3"),
    }
    return [line("command line", work, size, own, 5) for work, own in works.items()]


def of_size(size: str) -> list[Row]:
    train, new = (noisy(n, n).astype({"region": "category"}) for n in (SIZES[size], BATCH + 1))
    X, y, new = train.drop(columns="y"), new["y"][:BATCH], new.drop(columns="y")[:BATCH]
    models = {name: kind(random_state=0) for name, kind in KINDS.items()}
    models[PEER] = catboost(X, True)
    fits: Works = {name: partial(model.fit, X, train["y"]) for name, model in models.items()}
    return [
        line("Python", "fit", size, fits),
        *in_python(models, size, new, y),
        *saved(models, size, new[:1]),
        *commands(size, train, new),
        *in_onnx(models, size, train, new),
        on_dask(models, size, new),
    ]


def other_work() -> list[Row]:
    """The features that are no classifier's, each beside its own peer."""
    train, new = (noisy(n, n).astype({"region": "category"}) for n in (20_000, BATCH))
    X, y, new = (
        train.drop(columns="y"),
        train["x0"] * train["x1"] + train["y"],
        new.drop(columns="y"),
    )
    ours = boxkernel.AutoKernelRegressor(random_state=0).fit(X, y)
    peer = catboost(X, False, loss_function="MultiQuantile:alpha=0.05,0.95").fit(X, y)
    train[:2000].to_csv("train", index=False)
    sales(300).to_csv("sales", index=False)
    process("-m", "boxkernel", "fit", "train", "--drop", "region", "--model", "svm", "-o", "svm")
    process("-c", PREAMBLE + SCRIPTS["fit SVC"], "train")

    def both(ours: str, script: str, data: str) -> tuple[Callable[[], Any], ...]:
        head = PREAMBLE if script == "evaluate" else "import sys, pandas as pd\n"
        theirs = partial(process, "-c", head + SCRIPTS[script], data)
        return partial(process, "-m", "boxkernel", *ours.split()), theirs

    works = {
        (f"Python: intervals for {BATCH:,} rows", "CatBoost's quantiles"): (
            partial(ours.predict_interval, new),
            partial(peer.predict, new),
        ),
        ("command line: evaluate 2,000 rows", "CatBoost"): both(
            "evaluate train", "evaluate", "train"
        ),
        ("command line: forecast 300 series", "AutoETS"): both(
            "forecast sales --time ds --series unique_id --horizon 12", "forecast", "sales"
        ),
        ("command line: predict with an SVM", "scikit-learn's `SVC`"): both(
            "predict svm train", "predict SVC", "train"
        ),
    }
    seconds = {names: [timed(call)[0] for call in calls] for names, calls in works.items()}
    return [
        {"table": "interfaces-others", "work": work, "peer": name, "peer, s": theirs}
        | {"ours over the peer's": own / theirs}
        for (work, name), (own, theirs) in seconds.items()
    ]


def sales(count: int) -> pd.DataFrame:
    random, months = np.random.default_rng(0), pd.date_range("2020-01", periods=60, freq="MS")
    logs = random.normal(4, 1, (count, 1)) + 0.2 * np.sin(np.arange(60) * np.pi / 6)
    columns = {"unique_id": np.arange(count).repeat(60), "ds": np.tile(months, count)}
    return pd.DataFrame(columns | {"y": random.poisson(np.exp(logs)).ravel()})


def run() -> list[Row]:
    warm_up()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        small, large = map(of_size, SIZES)
        return [*(row for pair in zip(small, large, strict=True) for row in pair), *other_work()]
