"""The Model of an estimator inside any of scikit-learn's Pipelines, searches and thresholds."""

from dataclasses import replace
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from boxkernel.fitting.fitted import Encoder, Model, unchanged
from boxkernel.fitting.thresholds import THRESHOLD_CLASSIFIERS, with_threshold_of
from boxkernel.model.coding import Classes, Transformed
from boxkernel.model.scorer import Identity


def _layers(estimator: Any) -> list[Any]:
    """The estimator and each that it passes its rows to, from the outside in."""
    if isinstance(estimator, FrozenEstimator):
        inner = estimator.estimator
    elif isinstance(estimator, THRESHOLD_CLASSIFIERS):
        inner = getattr(estimator, "estimator_", estimator.estimator)
    elif isinstance(estimator, Pipeline):
        inner = estimator[-1]
    elif hasattr(estimator, "best_estimator_"):
        inner = estimator.best_estimator_
    else:
        return [estimator]
    return [estimator, *_layers(inner)]


def unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers and the last estimator inside any nesting of searches and Pipelines."""
    *outer, last = _layers(estimator)
    steps = [step for each in outer if isinstance(each, Pipeline) for _, step in each.steps[:-1]]
    return [step for step in steps if hasattr(step, "transform")], last


def model_of(estimator: Any, purpose: str = "used", *, transformers: bool = False) -> Model:
    """The Model of any fitted estimator that ends in one of ours.

    A refusal names the `purpose`. One that ends in a transformer is refused without `transformers`.
    """
    steps, last = unwrap(estimator)
    if hasattr(last, "fit"):
        check_is_fitted(last)
    if hasattr(last, "cv_results_"):
        raise ValueError(f"This search cannot be {purpose}: refit=False left it no model.")
    if hasattr(last, "__model__"):
        model = last.__model__()
    elif transformers and hasattr(last, "transform") and not hasattr(last, "predict"):
        encoder = Encoder.of(last, unchanged, last)
        model = Model(encoder, Identity(), Transformed(last.n_features_in_), last)
    else:
        raise ValueError(
            f"This model cannot be {purpose}: it ends in a {type(last).__name__}, which is not one "
            "of boxkernel's fitted machines."
        )
    if isinstance(model.scorer, Identity) and not transformers:
        raise ValueError(f"This model cannot be {purpose}: it only transforms rows.")
    wrapper = next((e for e in _layers(estimator) if isinstance(e, THRESHOLD_CLASSIFIERS)), None)
    if wrapper is not None and isinstance(model.coding, Classes):
        model = replace(model, coding=with_threshold_of(wrapper, model.coding))
    if not steps:
        return model
    read = steps[0].__model__().encoder.read if hasattr(steps[0], "schema_") else unchanged
    return replace(model, encoder=Encoder.of(steps[0], read, *steps, model.encoder))
