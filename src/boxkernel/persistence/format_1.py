"""Opening files of format 1. Nothing outside this module knows what they held.

A migration takes the fields and the state of an old record, whose parts are migrated already, and
changes them in place to those of today's record.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from boxkernel.model.predictive import ranked_errors
from boxkernel.persistence.records import RECORDS, Values

Migration = Callable[[Values, Values], None]


def from_format_1(name: str, fields: Values, state: Values) -> Any:
    """The object, if its record is gone. Otherwise None, and the record is brought up to date."""
    if name in _GONE:
        return _GONE[name](**fields)
    if "_kernel" in state:
        state["kernel_"] = state.pop("_kernel")
    if name in RECORDS and RECORDS[name].is_foreign:
        # Options that were off used to be written too, and an older scikit-learn lacks some.
        listed = RECORDS[name].fields or {}
        for option in [o for o in fields if o not in listed and fields[o] in (None, False)]:
            del fields[option]
    if name in _CHANGED:
        _CHANGED[name](fields, state)
    return None


def _made(name: str, *arguments: Any, **fields: Any) -> Any:
    return RECORDS[name].kind(*arguments, **fields)


def _schema(fields: Values, state: Values) -> None:
    categories, units = fields.pop("categories", {}), fields.pop("units", {})
    fields["columns"] = {
        name: _made("Number", _made("Numerals", unit, ordinals=True))
        for name, unit in units.items()
    }
    fields["columns"] |= {name: _made("Category", levels) for name, levels in categories.items()}
    fields["allows_missing"] = fields.pop("allows_gaps", True)


def _preparation(fields: Values, state: Values) -> None:
    state["categorical_"] = tuple(fields.pop("categorical"))
    state["skipped_"] = state["texts_"] = ()
    state["limits_"] = None


def _metric_learner(fields: Values, state: Values) -> None:
    if state:
        state["limits_"] = None


def _spread(errors: Any, **size: Any) -> Any:
    return _made("Spread", _made("Size", **size), _made("SymmetricErrors", errors))


def _ridge(fields: Values, state: Values) -> None:
    """A model of 0.1.0 has at most its residuals, and not its rows' weights."""
    if "loo_residuals_" in state and "held_out_errors_" not in state:
        state["held_out_errors_"] = ranked_errors(state["loo_residuals_"][state["support_"]])


def _of_tables(fields: Values, state: Values) -> None:
    if "schema_" in state:
        state["schema_"] = replace(state["schema_"], incomplete=tuple(state.pop("with_gaps_")))


def _automatic(fields: Values, state: Values) -> None:
    """The Blend's features held the level means, and named the table's columns as their origins."""
    _of_tables(fields, state)
    if "blend_" not in state:
        return
    blend, state["novelty_"] = state["blend_"], None
    features = blend["features"]
    state["effects_"] = _made("Effects", features.pop("means"))
    features["incomplete"] = features.pop("gaps")
    numbers = features["numbers"][features["sources"]]
    features["origins"] = np.r_[numbers, features["categories"], features["incomplete"]]
    blend |= {"features": _made("Features", **features), "numbers": state["support_"]}
    state["blend_"] = _made("Blend", parts=blend.pop("members"), **blend)
    state["blend_"].check()


def _member(name: str, weight: float, terms: Any, posterior: Values) -> Any:
    """Each cell listed the landmarks again, before its own rows."""
    starts, centres, coef = (posterior.pop(key) for key in ("starts", "centres", "coef"))
    rank = 0
    if len(starts) > 2:
        # The cells' own rows differ from the first one on.
        first, second = centres[: starts[1]], centres[starts[1] : starts[2]]
        shortest = min(len(first), len(second))
        rank = int(np.argmax(first[:shortest] != second[:shortest]))
    shared = starts[:-1, None] + np.arange(rank)
    expansion = _made(
        "BlockExpansion",
        terms,
        landmarks=centres[:rank],
        landmark_coef=coef[shared],
        starts=starts - rank * np.arange(len(starts)),
        centres=np.delete(centres, shared.ravel()),
        coef=np.delete(coef, shared.ravel(), axis=0),
        **posterior,
    )
    return _made("Part", name, expansion, weight=weight)


def _table_model(fields: Values, state: Values) -> None:
    """An automatic model read the table's codes again as text, and so sorted them as text."""
    schema, machine = fields["schema"], fields["pipeline"][-1]
    if not hasattr(machine, "schema_"):
        return
    columns = dict(schema.columns)
    for name, inner in zip(schema.names, machine.schema_.names, strict=True):
        if codes := machine.schema_.categories.get(inner):
            columns[name] = _made("Category", [columns[name].levels[int(k)] for k in codes])
    fields["schema"] = machine.schema_ = replace(schema, columns=columns)
    machine.categorical = ()


_CHANGED: dict[str, Migration] = {
    "AutoKernelClassifier": _automatic,
    "AutoKernelRegressor": _automatic,
    "KernelRidgeRegressor": _ridge,
    "MetricLearner": _metric_learner,
    "Preparation": _preparation,
    "Schema": _schema,
    "TableEncoder": _of_tables,
    "TableModel": _table_model,
}
#: A record that becomes a plain dict is finished by the migration of its owner.
_GONE: dict[str, Callable[..., Any]] = {
    "Blend": dict,
    "Features": dict,
    "Posterior": dict,
    "Member": _member,
    "Spread": _spread,
    "LevelMeans": lambda column, table: _made("LevelEffects", column, table),
}
