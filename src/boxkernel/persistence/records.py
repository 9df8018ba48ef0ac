"""What a model file can name, and what it holds of each. See docs/reference/model-file.md.

The keys of RECORDS and the names of their fields belong to the file format. A class may move or be
renamed if its record follows. Any other change needs a new format, and a migration.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, NoReturn

Values = dict[str, Any]


@dataclass(frozen=True)
class Unsaved:
    """Stands for a scorer or the like that a model file could not hold."""

    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ValueError(f"{self.name} was not saved with the model. Set it again and refit.")

    split = get_n_splits = __call__


@dataclass(frozen=True)
class Record:
    """An object is its `fields`, which are given to its constructor, and its fitted `state`."""

    #: "module:name". It is imported on first use, so that loading a model loads no other machine.
    home: str
    #: Each field's type, which is checked on loading. A field that an older file lacks takes the
    #: constructor's default. None means a public estimator's parameters, whose names are released.
    fields: Mapping[str, Any] | None = field(default_factory=dict)
    #: The fitted attributes. None means all public ones, whose names end in an underscore.
    state: tuple[str, ...] | None = ()
    #: Whether to work out the held-out errors of the machines inside, at the cost of a second fit.
    completes: Callable[[Any], bool] = lambda value: True
    #: Raises a ValueError if the loaded object cannot be trusted.
    check: Callable[[Any], None] | None = None
    #: Fitted state that a foreign class keeps private, with the functions that get and set it.
    hidden: Mapping[str, tuple[Callable[..., Any], Callable[..., None]]] = field(
        default_factory=dict
    )

    @property
    def kind(self) -> Any:
        module, name = self.home.split(":")
        return getattr(import_module(module), name)

    @property
    def is_foreign(self) -> bool:
        return self.home.startswith("sklearn")

    def describes(self, kind: type) -> bool:
        package = kind.__module__.partition(".")[0]
        is_likely = self.home.startswith(package) and self.home.endswith(f":{kind.__name__}")
        return is_likely and self.kind is kind

    def holds(self, attribute: str) -> bool:
        if self.state is not None:
            return attribute in self.state
        return attribute.endswith("_") and not attribute.startswith("_")


def _check_expansion(machine: Any) -> None:
    """Compiled code trusts these arrays to agree."""
    if not machine.__sklearn_is_fitted__():  # as a search's `estimator`
        return
    coef = machine.sparse_coef_ if hasattr(machine, "sparse_coef_") else machine.dual_coef_
    n_machines, n_centres = coef.shape
    agree = machine.intercept_.shape == (n_machines,) and machine.support_.shape == (n_centres,)
    if not machine.kernel_.comparison.precomputed:
        centres = machine.support_vectors_
        agree &= centres.shape[0] == n_centres
        agree &= centres.ndim == 1 or centres.shape[1] == machine.n_features_in_
    if not agree:
        raise ValueError("the sizes of its coefficients and support vectors do not agree")


def _check_table_model(model: Any) -> None:
    parts = (model.schema, model.target, model.pipeline)
    if list(map(record_name, parts)) != ["Schema", "Target", "Pipeline"]:
        raise ValueError("a part of its model is of the wrong kind")
    if model.event not in (0, 1):
        raise ValueError("its event is neither of two classes")


def _of_thresholds(name: str) -> Callable[..., Any]:
    """A function of the module that knows scikit-learn's thresholds, which is slow to load."""
    return lambda *given: getattr(import_module("boxkernel.fitting.thresholds"), name)(*given)


def _public(name: str, module: str = "boxkernel", **options: Any) -> Record:
    return Record(f"{module}:{name}", fields=None, state=None, **options)


def _machine(name: str) -> Record:
    return _public(name, check=_check_expansion)


def _part(home: str, fields: str) -> Record:
    """A part of inference, which checks itself."""
    return _plain(home, fields, check=lambda part: part.check())


def _plain(home: str, fields: str, **options: Any) -> Record:
    return Record(f"boxkernel.{home}", dict.fromkeys(fields.split(), Any), **options)


def _scaler(name: str, fields: str) -> Record:
    return Record(f"sklearn.preprocessing:{name}", dict.fromkeys(fields.split(), Any), state=None)


def _splitter(name: str, fields: str = "") -> Record:
    return Record(f"sklearn.model_selection:{name}", dict.fromkeys(fields.split(), Any))


def _wrapper(name: str, fields: str, **options: Any) -> Record:
    listed = dict.fromkeys(["estimator", "response_method", *fields.split()], Any)
    return Record(f"sklearn.model_selection:{name}", listed, state=None, **options)


_FOLDS = "n_splits shuffle random_state"
_SHUFFLES = "n_splits test_size train_size random_state"

RECORDS: dict[str, Record] = {
    # Public estimators
    "AdaptiveRidgeRegressor": _public("AdaptiveRidgeRegressor"),
    "AutoBoxClassifier": _public("AutoBoxClassifier"),
    "AutoKernelClassifier": _public("AutoKernelClassifier"),
    "AutoKernelForecaster": _public("AutoKernelForecaster"),
    "AutoKernelRegressor": _public("AutoKernelRegressor"),
    "BoxKernelClassifier": _machine("BoxKernelClassifier"),
    "KernelLassoClassifier": _machine("KernelLassoClassifier"),
    "KernelLassoRegressor": _machine("KernelLassoRegressor"),
    "KernelRidgeClassifier": _machine("KernelRidgeClassifier"),
    "KernelRidgeRegressor": _machine("KernelRidgeRegressor"),
    "KernelSearchCV": _public("KernelSearchCV"),
    "LeastSquaresSVMClassifier": _machine("LeastSquaresSVMClassifier"),
    "MetricLearner": _public("MetricLearner"),
    "NuSupportVectorClassifier": _machine("NuSupportVectorClassifier"),
    "RelevanceVectorClassifier": _machine("RelevanceVectorClassifier"),
    "RelevanceVectorRegressor": _machine("RelevanceVectorRegressor"),
    "SupportVectorClassifier": _machine("SupportVectorClassifier"),
    "SupportVectorRegressor": _machine("SupportVectorRegressor"),
    "TableEncoder": _public("TableEncoder"),
    "svm.NuSVC": _public("NuSVC", "boxkernel.svm"),
    "svm.NuSVR": _public("NuSVR", "boxkernel.svm"),
    "svm.OneClassSVM": _public("OneClassSVM", "boxkernel.svm"),
    "svm.SVC": _public("SVC", "boxkernel.svm"),
    "svm.SVR": _public("SVR", "boxkernel.svm"),
    # Their parts
    "Kernel": Record(
        "boxkernel.kernels:Kernel",
        {
            "name": Any,
            "sigma": float | int | None,
            "degree": Any,
            "coef0": float | int,
            "metric": Any,
            "metric_params": dict,
        },
    ),
    "BatchMetric": Record("boxkernel:BatchMetric", {"function": Any}),
    "StringMetric": Record("boxkernel.kernels.strings:StringMetric", {"name": str}),
    "Unsaved": Record(f"{__name__}:Unsaved", {"name": str}),
    # The automatic estimators' parts of inference: the encoding,
    "Effects": _plain("features.effects:Effects", "levels rare texts pairs slopes"),
    "LevelEffects": _plain("features.effects:LevelEffects", "feature table"),
    "RareEffects": _plain("features.effects:RareEffects", "features limits coef"),
    "PairEffects": _plain("features.effects:PairEffects", "feature partners keys coef"),
    "SlopeEffects": _plain("features.effects:SlopeEffects", "levels number centre unit"),
    "TextMap": _plain("features.words:TextMap", "column terms coef symbols"),
    "Terms": _plain("features.words:Terms", "buckets idf"),
    "Features": _part(
        "gp.features:Features",
        "numbers medians widths sources lows highs categories levels incomplete scales shifts "
        "origins",
    ),
    # a weighted sum of functions,
    "Blend": _part("ensemble.blend:Blend", "features rows numbers parts intercept"),
    "Part": _plain("ensemble.blend:Part", "name function link weight factor"),
    "BlockExpansion": _plain(
        "gp.expansion:BlockExpansion",
        "terms cuts landmarks landmark_coef starts centres coef linear offsets",
    ),
    "Term": _plain("gp.covariance:Term", "kernel amplitude inputs scales mixing"),
    "Cuts": _plain("gp.blocks:Cuts", "normals levels"),
    "Trees": _plain("ensemble.trees:Trees", "axes along cuts values loadings offsets"),
    "Axes": _plain("ensemble.trees:Axes", "columns edges ranks"),
    "Additive": _plain("ensemble.additive:Additive", "numbers centres units lows highs coef"),
    "Warp": _plain("gp.warp:Warp", "is_log shift top factor offset"),
    "Link": _plain("gp.link:Link", "sharpness factor"),
    # and its uncertainty
    "Novelty": _part(
        "ensemble.novelty:Novelty",
        "numbers lows highs of_distance trends watched of_missing categories starts of_levels "
        "reaches",
    ),
    "Spread": _plain(
        "ensemble.ranges:Spread", "size errors floor variance usual signal horizon excess"
    ),
    "Dispersion": _plain("ensemble.counts:Dispersion", "linear quadratic severity signal"),
    "Size": _plain("ensemble.ranges:Size", "knots coef limits"),
    "Horizon": _plain("ensemble.ranges:Horizon", "column last drift"),
    "PredictiveVariance": _plain("gp.variance:PredictiveVariance", "covariance references weights"),
    "Covariance": _plain(
        "gp.covariance:Covariance", "terms linear_inputs linear noise shared signs"
    ),
    "SymmetricErrors": _plain("model.predictive:SymmetricErrors", "sizes"),
    "TabulatedErrors": _plain("model.predictive:TabulatedErrors", "values cuts"),
    # The parts of a forecast
    "Forecast": _part(
        "forecast.model:Forecast", "roles history effects mixture correction horizon floor coupling"
    ),
    "Roles": _plain("forecast.roles:Roles", "step time keys names"),
    "Step": _plain("forecast.steps:Step", "unit size origin shift day clock cycle slots periods"),
    "Panel": _plain("forecast.panel:Panel", "values starts ends"),
    "KnownEffects": _plain(
        "forecast.effects:KnownEffects", "is_log units shared own features coef leading slopes"
    ),
    "Mixture": _plain(
        "forecast.mixture:Mixture", "periods context parameters kernels scales weights variances"
    ),
    "Correction": _plain("forecast.correction:Correction", "landmarks width limits coef"),
    "TableShare": _plain("forecast.scorer:TableShare", "scales steps weights of_new span ends"),
    "Labels": _plain("auto.frames:Labels", "series period zone"),
    # Models of tables
    "TableModel": Record(
        "boxkernel.workflow.table_model:TableModel",
        {
            "schema": Any,
            "target": Any,
            "pipeline": Any,
            "n_rows": int,
            "tuned": dict[str, Any],
            "threshold": float | int | None,
            "event": int,
            "errors": Any,
            "lines": Any,
            "background": Any,
        },
        completes=lambda model: not model.target.classify and model.errors is None,
        check=_check_table_model,
    ),
    "Schema": Record(
        "boxkernel.table.schema:Schema",
        {
            "names": list[str],
            "form": str,
            "columns": dict[str, Any],
            "missing": tuple[str, ...],
            "sparse": bool,
            "allows_missing": bool,
            "incomplete": tuple[str, ...],
            "left_out": dict[str, str],
            "file_columns": list[str],
            "has_header": bool,
            "target": str,
            "time": str,
            "monotone": dict[str, int],
        },
    ),
    "Number": Record(
        "boxkernel.table.columns.number:Number",
        {"numerals": Any, "levels": dict[str, float], "is_code": bool, "usual": tuple[float, ...]},
    ),
    "Exposure": _plain("table.columns.number:Exposure", "numerals levels is_code usual"),
    "Numerals": Record(
        "boxkernel.readers.numbers:Numerals",
        {
            "unit": str,
            "decimal": str,
            "percent": bool,
            "largest": float,
            "missing": tuple[float, ...],
            "ordinals": bool,
            "currency": str,
        },
    ),
    "Category": Record(
        "boxkernel.table.columns.category:Category",
        {"levels": list[str], "aliases": dict[str, str], "is_folded": bool, "forgotten": int},
    ),
    "Date": Record(
        "boxkernel.table.columns.date:Date",
        {"format": Any, "parts": tuple[str, ...], "zones": tuple},
    ),
    "DateFormat": Record(
        "boxkernel.readers.dates:DateFormat",
        {
            "is_clock": bool,
            "orders": tuple[str, ...],
            "last_year": int,
            "count": str,
            "pattern": str,
        },
    ),
    "Zone": Record(
        "boxkernel.readers.zones:Zone", {"offsets": tuple[float, ...], "changes": tuple[float, ...]}
    ),
    "Text": Record("boxkernel.table.columns.text:Text", {"phrases": list[str], "are_hashed": bool}),
    "Target": Record("boxkernel.workflow.target:Target", {"name": str, "labels": list[str]}),
    "Preparation": Record(
        "boxkernel.features.preparation:Preparation",
        {"scale": str},
        state=(
            "categorical_",
            "skipped_",
            "limits_",
            "texts_",
            "fill_",
            "offset_",
            "scale_",
            "seen_",
        ),
    ),
    # scikit-learn's, with the parameters that its oldest supported release has
    "Pipeline": Record(
        "sklearn.pipeline:Pipeline",
        dict.fromkeys(("steps", "transform_input", "memory", "verbose"), Any),
    ),
    "StandardScaler": _scaler("StandardScaler", "copy with_mean with_std"),
    "MinMaxScaler": _scaler("MinMaxScaler", "feature_range copy clip"),
    "MaxAbsScaler": _scaler("MaxAbsScaler", "copy"),
    "RobustScaler": _scaler(
        "RobustScaler", "with_centering with_scaling quantile_range copy unit_variance"
    ),
    "Normalizer": _scaler("Normalizer", "norm copy"),
    "FixedThresholdClassifier": _wrapper("FixedThresholdClassifier", "threshold pos_label"),
    "TunedThresholdClassifierCV": _wrapper(
        "TunedThresholdClassifierCV",
        "scoring thresholds cv refit n_jobs random_state store_cv_results",
        hidden={
            "pos_label": (_of_thresholds("positive_label"), _of_thresholds("set_positive_label"))
        },
    ),
    "FrozenEstimator": Record("sklearn.frozen:FrozenEstimator", {"estimator": Any}),
    "KFold": _splitter("KFold", _FOLDS),
    "StratifiedKFold": _splitter("StratifiedKFold", _FOLDS),
    "GroupKFold": _splitter("GroupKFold", _FOLDS),
    "StratifiedGroupKFold": _splitter("StratifiedGroupKFold", _FOLDS),
    "TimeSeriesSplit": _splitter("TimeSeriesSplit", "n_splits max_train_size test_size gap"),
    "ShuffleSplit": _splitter("ShuffleSplit", _SHUFFLES),
    "StratifiedShuffleSplit": _splitter("StratifiedShuffleSplit", _SHUFFLES),
    "GroupShuffleSplit": _splitter("GroupShuffleSplit", _SHUFFLES),
    "LeaveOneOut": _splitter("LeaveOneOut"),
    "LeaveOneGroupOut": _splitter("LeaveOneGroupOut"),
}


def record_name(value: Any) -> str | None:
    """The name under which a file holds objects of just this class."""
    return next((name for name, record in RECORDS.items() if record.describes(type(value))), None)
