"""What a fitted model is, as figures for JSON and as sections to read."""

from typing import Any

import numpy as np

from boxkernel.auto.forecaster import AutoKernelForecaster
from boxkernel.cli.console import Section
from boxkernel.cli.knowledge import model_directions, promises
from boxkernel.cli.options import MACHINES
from boxkernel.features.preparation import Preparation
from boxkernel.fitting.fitted import Facts, Model
from boxkernel.kernels.strings import StringMetric
from boxkernel.model.coding import Classes
from boxkernel.runtime.wording import counted, listed, quoted
from boxkernel.table.schema import Schema

_SHOWN_ALWAYS = ("kernel", "margin", "C", "nu", "alpha")
_LISTED_ALWAYS = ("sigma", "margin", "rank", "gap", "n_iter", "kernel_error")
_NEVER_SHOWN = ("random_state", "categorical", "text", "horizon", "monotonic_cst")
_MOST_COLUMNS_SHOWN = 60
_WIDE_GAP = 0.01


def model_figures(model: Model) -> dict[str, Any]:
    machine, encoder, coding, facts = model.estimator, model.encoder, model.coding, model.facts()
    kind = type(machine).__name__
    parameters = {name: _named(value) for name, value in machine.get_params().items()}
    figures: dict[str, Any] = {
        "model": next((name for name, kinds in MACHINES.items() if kind in kinds.values()), None),
        "estimator": kind,
        "task": "classify" if model.labels else "regress",
        "parameters": parameters,
        "support_vectors": facts.support_size,
        "probabilities": model.has_probabilities,
        "intervals": model.uncertainty is not None,
        "classes": coding.labels if isinstance(coding, Classes) else None,
        "n_features": encoder.width,
        "features": encoder.names,
    }
    if isinstance(coding, Classes) and len(coding.labels) == 2:
        figures |= {"event": model.labels[coding.event], "threshold": coding.threshold}
    if isinstance(machine, AutoKernelForecaster):
        figures |= {"model": "forecaster", "forecast": _forecast_figures(machine)}
    if facts.relevance is not None:
        figures["relevance"] = _shares(facts.relevance, model)
    if facts.members is not None:
        figures["members"] = facts.members
    if facts.margin_width is not None:
        figures["margin_width"] = facts.margin_width
    figures |= {name: value for name, value in vars(facts).items() if name in _LISTED_ALWAYS}
    if (schema := encoder.schema) is not None:
        figures |= {"categories": schema.categories, "left_out": schema.left_out}
        figures |= {"monotone": model_directions(model), "exposure": schema.exposure or None}
        is_automatic = model.kept or model.targets or "forecast" in figures
        unscaled = "automatic" if is_automatic else "none"
        figures["scale"] = step.scale if (step := _preparation(model)) else unscaled
    return figures | dict(model.training)


def _forecast_figures(forecaster: AutoKernelForecaster) -> dict[str, Any]:
    assert forecaster.forecast_ is not None
    return {
        "step": forecaster.step_,
        "series": list(forecaster.labels_.series),
        "n_series": len(forecaster.forecast_.history),
        "horizon": forecaster.forecast_.horizon,
        "known_ahead": forecaster.known_ahead_,
    }


def _forecast_rows(figures: dict[str, Any] | None) -> list[tuple[str, Any, str]]:
    if figures is None:
        return []
    return [
        ("step", figures["step"], ""),
        ("series", figures["n_series"], ","),
        ("horizon", counted(figures["horizon"], "step"), ""),
        ("known ahead", listed(figures["known_ahead"]) if figures["known_ahead"] else None, ""),
    ]


def _preparation(model: Model) -> Preparation | None:
    return next((step for step in model.encoder.parts() if isinstance(step, Preparation)), None)


def _shares(values: np.ndarray, model: Model) -> dict[str, float]:
    """Each column's share, largest first. A category's share is that of its levels together."""
    names = model.encoder.names
    if preparation := _preparation(model):
        owners = [name for name, _ in preparation.describe(model.schema)]
        names, places = np.unique(owners, return_inverse=True)
        values = np.bincount(places, values)
    names = np.arange(len(values)) + 1 if names is None else names
    shares = values / (values.sum() or 1)
    return {str(names[j]): shares[j] for j in np.argsort(-shares, kind="stable")}


def relevance_section(model: Model) -> list[Section]:
    if (relevance := model.facts().relevance) is None:
        return []
    shares = list(_shares(relevance, model).items())
    rows = [[name, f"{share:.1%}"] for name, share in shares[:_MOST_COLUMNS_SHOWN]]
    return [Section("Relevance", rows, ["column", "share"])]


def _named(value: Any) -> Any:
    function = getattr(value, "function", None)
    return function.name if isinstance(function, StringMetric) else value


def settings_text(settings: dict[str, Any]) -> str:
    return ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in settings.items()
    )


def model_section(model: Model, title: str) -> Section:
    figures, defaults = model_figures(model), type(model.estimator)().get_params()
    settings = {
        name: value
        for name, value in figures["parameters"].items()
        if name in _SHOWN_ALWAYS
        or (repr(value) != repr(defaults[name]) and name not in _NEVER_SHOWN)
    }
    settings |= {name: figures[name] for name in ("sigma", "margin", "rank") if figures[name]}
    classes = None if figures["classes"] is None else listed(list(map(str, figures["classes"])), 30)
    members = [f"{share:.0%} {quoted(name)}" for name, share in figures.get("members", {}).items()]
    rows = [
        ("machine", " ".join(filter(None, [figures["model"], f"({figures['estimator']})"])), ""),
        ("parameters", settings_text(settings) or None, ""),
        ("blend of the models", ", ".join(members) or None, ""),
        ("tuned", ", ".join(figures.get("tuned", ())) or None, ""),
        ("target", figures.get("target"), ""),
        *_forecast_rows(figures.get("forecast")),
        ("classes", classes, ""),
        ("probabilities", "yes" if figures["probabilities"] else classes and "no", ""),
        ("event", figures.get("event"), ""),
        ("threshold", figures.get("threshold"), "g"),
        ("intervals", "yes" if figures["intervals"] else None, ""),
        ("training rows", figures.get("n_rows"), ","),
        ("columns used", figures["n_features"], ","),
        ("scaling", figures.get("scale"), ""),
        (
            "landmarks" if settings.get("rank") else "support vectors",
            figures["support_vectors"],
            ",",
        ),
        ("margin width", figures.get("margin_width"), ".4g"),
        ("gap", _gap_text(model.facts(), figures["model"]), ""),
        ("kernel error", figures["kernel_error"], ".2g"),
    ]
    shown = [[name, format(value, form)] for name, value, form in rows if value is not None]
    return Section(title, shown, remarks=promises(model_directions(model), figures.get("event")))


def _gap_text(facts: Facts, machine: str | None) -> str | None:
    """The figure, with no more claimed for it than it shows."""
    if (gap := facts.gap) is None:
        return None
    if machine == "rvm":
        return f"{gap:.2g} (in log evidence, at a local optimum)"
    if not gap <= _WIDE_GAP:
        return f"{gap:.2g} (too wide to show that the fit is optimal)"
    if facts.assumes_definite:
        return f"{gap:.2g} (a proof of the optimum only if the kernel matrix is definite)"
    return f"{gap:.2g} (the objective is within this share of its optimum)"


def column_section(model: Model) -> list[Section]:
    """The columns that `predict` needs, where the model knows them by name."""
    schema, named = model.encoder.schema, model.encoder.names
    names = [] if named is None else schema.names if schema else list(named)
    rows = [[name, _kind(name, schema)] for name in names[:_MOST_COLUMNS_SHOWN]]
    more = len(names) - len(rows)
    remarks = [f"And {more:,} more, which --json lists."] if more else []
    if schema is not None and schema.left_out:
        remarks.append(f"Left out: {listed(list(schema.left_out))}.")
    return [Section("Columns expected", rows, remarks=remarks)] if rows else []


def _kind(name: str, schema: Schema | None) -> str:
    if schema is None:
        return "number"
    return {"pairs": "value for a training row", "text": "text"}.get(schema.form) or str(
        schema.column(name)
    )
