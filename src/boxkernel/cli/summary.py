"""What a fitted model is, as figures for JSON and as sections to read."""

from typing import Any

import numpy as np

from boxkernel.cli.console import Section
from boxkernel.cli.options import MACHINES
from boxkernel.features.preparation import Preparation
from boxkernel.fitting.fitted import Model
from boxkernel.kernels.strings import StringMetric
from boxkernel.model.coding import Classes
from boxkernel.runtime.wording import listed, quoted
from boxkernel.table.schema import Schema
from boxkernel.workflow.table_model import support_size

_SHOWN_ALWAYS = ("kernel", "margin", "C", "nu", "alpha")
_NEVER_SHOWN = ("random_state", "categorical", "text")
_MOST_COLUMNS_SHOWN = 60
_WIDE_GAP = 0.01


def model_figures(model: Model) -> dict[str, Any]:
    machine, encoder = model.estimator, model.encoder
    kind = type(machine).__name__
    parameters = {name: _named(value) for name, value in machine.get_params().items()}
    figures = {
        "model": next((name for name, kinds in MACHINES.items() if kind in kinds.values()), None),
        "estimator": kind,
        "task": "classify" if model.labels else "regress",
        "parameters": parameters,
        "support_vectors": support_size(machine),
        "probabilities": model.has_probabilities,
        "intervals": model.uncertainty is not None,
        "classes": getattr(machine, "classes_", None),
        "n_features": encoder.width,
        "features": encoder.names,
    }
    if isinstance(coding := model.coding, Classes) and len(coding.labels) == 2:
        figures |= {"event": model.labels[coding.event], "threshold": coding.threshold}
    if hasattr(machine, "relevance_"):
        figures["relevance"] = _relevance(model)
    if hasattr(machine, "members_"):
        figures["members"] = machine.members_
    if hasattr(machine, "margin_width_"):
        figures["margin_width"] = np.min(machine.margin_width_)
    for name in ("sigma", "margin", "rank", "gap", "n_iter", "kernel_error"):
        value = getattr(machine, f"{name}_", None)
        figures[name] = None if value is None else np.max(value)  # the worst over the classes
    if (schema := encoder.schema) is not None:
        figures |= {"categories": schema.categories, "left_out": schema.left_out}
        unscaled = "automatic" if model.kept else "none"
        figures["scale"] = getattr(_preparation(model), "scale", unscaled)
    return figures | dict(model.training)


def _preparation(model: Model) -> Preparation | None:
    return next((step for step in model.encoder.parts() if isinstance(step, Preparation)), None)


def _relevance(model: Model) -> dict[str, float]:
    """Each column's share, largest first. A category's share is that of its levels together."""
    values, names = model.estimator.relevance_, model.encoder.names
    if preparation := _preparation(model):
        owners = [name for name, _ in preparation.describe(model.schema)]
        names, places = np.unique(owners, return_inverse=True)
        values = np.bincount(places, values)
    names = np.arange(len(values)) + 1 if names is None else names
    shares = values / (values.sum() or 1)
    return {str(names[j]): shares[j] for j in np.argsort(-shares, kind="stable")}


def relevance_section(model: Model) -> list[Section]:
    if not hasattr(model.estimator, "relevance_"):
        return []
    shares = list(_relevance(model).items())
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
    figures, machine = model_figures(model), model.estimator
    defaults = type(machine)().get_params()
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
        ("gap", _gap_text(figures, machine), ""),
        ("kernel error", figures["kernel_error"], ".2g"),
    ]
    return Section(title, [[name, format(v, form)] for name, v, form in rows if v is not None])


def _gap_text(figures: dict[str, Any], machine: Any) -> str | None:
    """The figure, with no more claimed for it than it shows."""
    if (gap := figures["gap"]) is None:
        return None
    if figures["model"] == "rvm":
        return f"{gap:.2g} (in log evidence, at a local optimum)"
    if not gap <= _WIDE_GAP:
        return f"{gap:.2g} (too wide to show that the fit is optimal)"
    # Only the machines that offer to repair a matrix need it to be definite.
    if getattr(machine, "spectrum", "") is None and not machine.kernel_.definite:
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
