"""The search against GridSearchCV: on random grids, other libraries' pipelines, and requests."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import get_scorer, make_scorer, mean_squared_error
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneOut, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from boxkernel import BoxKernelClassifier, KernelRidgeRegressor, KernelSearchCV
from tests.machines import each_machine, problem
from tests.selection.searching import blobs, fine_score, like_grid_search, wave


class Weighted:
    """A metric with a parameter of its own."""

    def __init__(self, w=1.0):
        self.w = w

    def get_params(self, deep=True):
        return {"w": self.w}

    def set_params(self, w):
        self.w = w
        return self

    def __call__(self, a, b):
        return float(np.hypot(self.w * (a[0] - b[0]), a[1] - b[1]))


#: Parameters to hold, and a grid to go with them.
KERNELS = [
    ({}, {"kernel": ["gaussian", "cauchy", "exponential"], "sigma": [0.7, 2.0, "scale"]}),
    ({"kernel": RBF(1.0)}, {"kernel__length_scale": [3.0, 0.5, 0.1]}),
    ({"metric": Weighted()}, {"metric__w": [0.1, 1.0, 4.0], "sigma": [0.7, 1.5]}),
    ({"kernel": "exponential"}, {"metric": ["Mahalanobis", "SEuclidean", "cityblock", "L2"]}),
]
STEPS = [
    {"scale__with_std": [True, False]},
    {"scale": [MinMaxScaler((0, 4)), PCA(2), "passthrough"]},
]
OTHERS = {
    "margin": [2.0, 0.5, 0.2],
    "C": [0.3, 1.0, 5.0],
    "nu": [0.6, 0.5, 0.4],
    "alpha": [0.1, 0.03, 0.01],
    "fit_intercept": [True, False],
    "class_weight": [None, "balanced", {0: 3}],
}


@each_machine("tol")
@pytest.mark.parametrize("seed", range(len(KERNELS)))
@pytest.mark.slow
def test_the_search_equals_grid_search_on_random_grids(machine, seed):
    random, own = np.random.default_rng([seed, len(machine.__name__)]), machine().get_params()
    X, y = problem(machine, 32, 2, seed=seed)
    held, grid = KERNELS[seed] if "kernel" in own else ({}, {})
    name = random.choice([name for name in OTHERS if name in own] or ["verbose"])
    grid = grid | {str(name): OTHERS.get(name, [0])}
    model = machine(**held, tol=min(own["tol"], 1e-9))
    if random.random() < 0.5:
        model = Pipeline([("scale", StandardScaler()), ("last", model)])
        grid = {f"last__{name}": v for name, v in grid.items()} | STEPS[random.integers(2)]
    grid = {name: [v[k] for k in random.permutation(len(v))[:2]] for name, v in grid.items()}
    named = "neg_mean_squared_error" if not is_classifier(model) else "roc_auc"
    scoring = fine_score if random.random() < 0.6 else named
    like_grid_search(model, grid, X, y, scoring=scoring, tolerance=2e-4, refit=False)


@pytest.mark.slow
def test_a_pipeline_of_imbalanced_learn_has_a_default_grid():
    imblearn = pytest.importorskip("imblearn")
    X, y = blobs(60)
    y[:20], sampler = 0, imblearn.under_sampling.RandomUnderSampler(random_state=0)
    steps = [("scale", StandardScaler()), ("draw", sampler), ("box", BoxKernelClassifier())]
    model = imblearn.pipeline.Pipeline(steps)
    search = KernelSearchCV(model, cv=2, scoring=fine_score).fit(1000 * X, y)
    widths = sorted(set(search.cv_results_["param_box__sigma"]))
    assert widths[3] == pytest.approx(clone(model).fit(X, y)[-1].sigma_, rel=0.01)
    grid = [{n: [v] for n, v in point.items()} for point in search.cv_results_["params"][::9]]
    peer = GridSearchCV(model, grid, cv=2, scoring=fine_score).fit(1000 * X, y)
    assert_allclose(search.cv_results_["mean_test_score"][::9], peer.cv_results_["mean_test_score"])


@pytest.mark.parametrize("library", ["sklearn", "imblearn"])
@pytest.mark.parametrize("scorer", ["own", "weighted", "unweighted", "several"])
@pytest.mark.slow
def test_metadata_goes_where_it_is_requested(library, scorer):
    (X, y), random = wave(60), np.random.default_rng(0)
    if scorer == "own":
        pytest.importorskip("sklearn", "1.7")  # an older GridSearchCV refuses this case
    pipeline = pytest.importorskip(f"{library}.pipeline").Pipeline  # before any request is made
    with config_context(enable_metadata_routing=True):
        scale = StandardScaler().set_fit_request(sample_weight=True)
        ridge = KernelRidgeRegressor().set_fit_request(sample_weight="trust")
        ridge.set_score_request(sample_weight=True)
        model = pipeline([("s", scale), ("r", ridge)])
        weighted = make_scorer(mean_squared_error).set_score_request(sample_weight="worth")
        unweighted = get_scorer("r2").set_score_request(sample_weight=False)
        scorings = {"own": None, "weighted": weighted, "unweighted": unweighted}
        options = {"scoring": scorings.get(scorer, {"a": weighted, "b": unweighted})}
        options |= {"cv": GroupKFold(2), "refit": "a" if scorer == "several" else True}
        worth = {} if scorer in ("own", "unweighted") else {"worth": random.random(60)}
        fit = {name: random.random(60) for name in ("sample_weight", "trust")} | worth
        fit["groups"] = np.arange(60) // 7
        both = like_grid_search(model, {"r__alpha": [1, 0.1]}, X, y, fit=fit, **options)
        assert_allclose(*(search.predict(X) for search in both), atol=1e-9)
        given = {"sample_weight": fit["trust"]} if scorer == "own" else worth
        if scorer != "several":  # for which GridSearchCV's own score fails on an alias
            assert_allclose(*(search.score(X, y, **given) for search in both))
        if scorer == "own":
            nested = (cross_validate(s, X, y, cv=2, params=fit)["test_score"] for s in both)
            assert_allclose(*nested)


@pytest.mark.parametrize("search", [KernelSearchCV, GridSearchCV])
@pytest.mark.parametrize("scoring", [None, "r2"])
def test_a_missing_request_is_an_error(search, scoring):
    X, y = wave(30)
    with config_context(enable_metadata_routing=True):
        ridge = KernelRidgeRegressor().set_fit_request(sample_weight=False)
        # Older versions of scikit-learn raise TypeError for a scorer that is given by name.
        with pytest.raises((UnsetMetadataPassedError, TypeError), match="sample_weight"):
            search(ridge, {"alpha": [1]}, scoring=scoring).fit(X, y, sample_weight=np.ones(30))


def test_a_missing_request_inside_a_pipeline_is_an_error():
    X, y = wave(30)
    with config_context(enable_metadata_routing=True):
        ridge = KernelRidgeRegressor().set_fit_request(sample_weight=True)
        model = Pipeline([("s", StandardScaler()), ("r", ridge)])
        scorer = get_scorer("r2").set_score_request(sample_weight=True)
        with pytest.raises(UnsetMetadataPassedError, match="StandardScaler"):
            KernelSearchCV(model, {}, scoring=scorer).fit(X, y, sample_weight=np.ones(30))


def test_weights_that_the_machine_declines_reach_the_scorer_alone():
    (X, y), weights = wave(30), np.arange(30.0)
    with config_context(enable_metadata_routing=True):
        ridge = KernelRidgeRegressor().set_fit_request(sample_weight=False)
        ridge.set_score_request(sample_weight=True)
        ours, _ = like_grid_search(ridge, {"alpha": [1]}, X, y, fit={"sample_weight": weights})
    assert_allclose(ours.predict(X), KernelRidgeRegressor(alpha=1).fit(X, y).predict(X))


@pytest.mark.parametrize("scoring", [None, "r2", "explained_variance", "d2_absolute_error_score"])
@pytest.mark.slow
def test_leaving_one_out_names_a_score_that_works(scoring):
    (X, y), model, grid = wave(12), KernelRidgeRegressor(), {"alpha": [1, 0.1]}
    with pytest.raises(ValueError, match=r'one row.*scoring="neg_mean_squared_error"'):
        KernelSearchCV(model, grid, cv=LeaveOneOut(), scoring=scoring).fit(X, y)
    like_grid_search(model, grid, X, y, cv=LeaveOneOut(), scoring="neg_mean_squared_error")


@pytest.mark.filterwarnings("ignore")
def test_a_score_that_no_fold_has_is_an_error():
    search = KernelSearchCV(BoxKernelClassifier(), {}, cv=LeaveOneOut(), scoring="roc_auc")
    with pytest.raises(ValueError, match=r'any fold.*scoring="accuracy"'):
        search.fit(*blobs(12))
