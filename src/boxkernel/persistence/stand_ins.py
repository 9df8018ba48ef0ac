"""What stands in for the estimators of a file, where only their Model is wanted.

Loading scikit-learn takes longer than all the rest of a short prediction.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from boxkernel.persistence.records import Values
from boxkernel.serving import automatic
from boxkernel.workflow.table_fit import ServedTable

StandIn = Callable[[Values, Values], Any]
_AUTOMATIC: dict[str, Callable[[Any], automatic.Served]] = {
    "AutoBoxClassifier": automatic.ServedBox,
    "AutoKernelClassifier": automatic.ServedClassifier,
    "AutoKernelForecaster": automatic.ServedForecaster,
    "AutoKernelRegressor": automatic.served_regressor,
}


def stand_ins_for(content: Any) -> dict[str, StandIn]:
    """By record. There are none unless the content is an automatic model with no steps before."""
    match content:
        case {"object": {"class": "TableModel", "parameters": {"pipeline": pipeline}}}:
            match pipeline:
                case {"object": {"parameters": {"steps": [{"tuple": [_, machine]}]}}}:
                    return stand_ins_for(machine)
        case {"object": {"class": str(name)}} if name in _AUTOMATIC:
            return _stand_ins()
    return {}


def _stand_ins() -> dict[str, StandIn]:
    def served(kind: Any) -> StandIn:
        return lambda fields, state: kind(SimpleNamespace(**state))

    return {name: served(kind) for name, kind in _AUTOMATIC.items()} | {
        "Pipeline": lambda fields, state: fields["steps"],
        "TableModel": lambda fields, state: ServedTable(**fields),
    }
