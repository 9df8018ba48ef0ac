"""What the command line's model knows beside its machine. It needs no scikit-learn."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from boxkernel.fitting.fitted import Encoder, Model
from boxkernel.model.coding import Classes
from boxkernel.model.predictive import SymmetricErrors
from boxkernel.table.schema import Schema
from boxkernel.workflow.target import Target, check_threshold


@dataclass(kw_only=True, repr=False, eq=False)
class TableFit:
    """`TableModel` describes the fields."""

    schema: Schema
    target: Target
    pipeline: Any
    n_rows: int = 0
    tuned: dict[str, Any] = field(default_factory=dict)
    threshold: float | None = None
    event: int = 1
    errors: np.ndarray | None = None
    lines: np.ndarray | None = None
    background: Any = None

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.schema.names, dtype=object)

    def _read(self, X: Any) -> Any:
        return self.schema.read(X).as_input()

    def _around(self, model: Model) -> Model:
        """The Model of the whole, from that of the pipeline."""
        check_threshold(self.threshold, self.target)
        schema = self.schema
        if isinstance(model.coding, Classes):
            coding = replace(model.coding, threshold=self.threshold, named_event=self.event)
            model = replace(model, coding=coding)
        if self.errors is not None:
            model = replace(model, uncertainty=SymmetricErrors(self.errors).predictive)
        training = {
            "target": self.target.name,
            "classes": self.target.labels or None,
            "n_rows": self.n_rows,
            "tuned": self.tuned,
            "threshold": self.threshold,
        }
        columns = len(schema.names), self.feature_names_in_
        encoder = Encoder(self._read, (model.encoder,), schema, *columns, self.background)
        return replace(model, encoder=encoder, lines=self.lines, training=training)


class ServedTable(TableFit):
    """Its `pipeline` is a list of one step, which is Served."""

    def __model__(self) -> Model:
        ((_, machine),) = self.pipeline
        return self._around(machine.__model__())
