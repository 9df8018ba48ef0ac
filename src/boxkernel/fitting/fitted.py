"""The fitted Model, which is all that export, reasons and the command line see of an estimator.

Each estimator gives its own through the method `__model__`. `wrappers.model_of` adds any Pipeline,
search or threshold around it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boxkernel.kernels.products import dense
from boxkernel.model.coding import Classes, Coding, Regression
from boxkernel.model.predictive import Predictive, Uncertainty
from boxkernel.model.scorer import Scorer
from boxkernel.runtime.arrays import Floats, Indices, Rows
from boxkernel.table.schema import Schema, TypedTable

#: What an Encoder's background is, in words.
TRAINING_ROWS = "some training rows"


def unchanged(X: Any) -> Any:
    return X


@dataclass(frozen=True)
class Encoder:
    """The way from a caller's rows to those that a Scorer takes.

    `read` checks the rows, and parses them if there is a `schema`. Then each of the `steps`
    transforms them. A step may be an Encoder itself.
    """

    read: Callable[[Any], Any]
    steps: tuple[Any, ...]
    schema: Schema | None
    #: The number of columns and their names, as far as training showed them.
    width: int | None
    names: NDArray | None
    #: Some training rows, as `read` gives them. Of a table, they are the matrix of its values.
    background: Rows | None = None

    @classmethod
    def of(cls, first: Any, read: Callable[[Any], Any] = unchanged, *steps: Any) -> "Encoder":
        """An encoder of the columns that the estimator `first` was fitted on."""
        attributes = "schema_", "n_features_in_", "feature_names_in_", "background_"
        schema, width, names, background = (getattr(first, name, None) for name in attributes)
        return cls(read, steps, schema, width, names, background)

    def transform(self, X: Any) -> Rows:
        rows = self.read(X)
        for step in self.steps:
            rows = step.transform(rows)
        return rows

    def parts(self) -> list[Any]:
        """The Schema and the steps as one flat list, with our own transformers taken apart."""
        parts: list[Any] = [] if self.schema is None else [self.schema]
        for step in self.steps:
            step = step.__model__().encoder if answers_as_its_model(step) else step
            inner = step.parts() if isinstance(step, Encoder) else [step]
            parts += [part for part in inner if part is not self.schema]
        return parts

    def of_tables(self) -> "Encoder":
        """The same with a Schema. If it had none, all its columns are plain numbers."""
        if self.schema is not None:
            return self
        if self.width is None:
            raise ValueError("This model does not predict from a table. Load it in Python.")
        named = self.names is not None
        names = list(map(str, range(1, self.width + 1) if self.names is None else self.names))
        schema = Schema(names=names, allows_missing=False, file_columns=names, has_header=named)

        def read(X: Any) -> Any:
            matrix = schema.read(X).matrix
            return self.read(pd.DataFrame(matrix, columns=self.names) if named else matrix)

        return replace(self, read=read, schema=schema)


class KeptRows(NamedTuple):
    """The training rows that a model of a table keeps, by their `numbers` in the training X."""

    schema: Schema
    numbers: Indices
    #: Their first columns are the Schema's features.
    rows: Rows
    #: Places among the classes, or numbers.
    targets: NDArray | None
    #: Whether each row speaks only for its own class, so that it can be cited for a decision.
    are_voters: bool

    def cells(self, places: Indices) -> list[list[Any]]:
        """Some rows as the user would know them. Free text is not kept, and so is missing."""
        schema = self.schema
        firsts = dense(self.rows[places][:, np.unique(schema.origins, return_index=True)[1]])
        values = [
            schema.column(n).values_of(f) for n, f in zip(schema.names, firsts.T, strict=True)
        ]
        return list(map(TypedTable(schema, np.transpose(values)).cells, range(len(places))))


@dataclass(frozen=True)
class Facts:
    """What a fit found, or None where it does not apply. Of several machines, each is the worst."""

    support_size: int | None = None
    #: Each member's weight in a blend, and each encoded column's relevance.
    members: Mapping[str, float] | None = None
    relevance: Floats | None = None
    margin_width: float | None = None
    sigma: float | None = None
    margin: float | None = None
    rank: int | None = None
    gap: float | None = None
    n_iter: int | None = None
    kernel_error: float | None = None
    #: Whether the gap is a proof only for a definite matrix, which the kernel may not give.
    assumes_definite: bool = False


@dataclass(frozen=True)
class Model:
    """An Encoder prepares rows, a Scorer scores them, and a Coding reads the scores."""

    encoder: Encoder
    scorer: Scorer
    coding: Coding
    #: The estimator that gave the Scorer. Its class and parameters are for display.
    estimator: Any
    #: None for a model that gives no intervals.
    uncertainty: Uncertainty | None = None
    #: None for a model whose rows cannot be read as cells.
    kept: KeptRows | None = None
    #: The line of the training file on which each training row stood.
    lines: Indices | None = None
    #: What else is known of the training, by the names that `boxkernel inspect --json` uses.
    training: Mapping[str, Any] = field(default_factory=dict)
    #: A function, since some predictions build a Model and must not pay for its Facts.
    facts: Callable[[], Facts] = Facts

    @property
    def schema(self) -> Schema:
        """The columns of a model whose encoder reads tables."""
        assert self.encoder.schema is not None
        return self.encoder.schema

    @property
    def labels(self) -> list[str]:
        """The classes as the user typed them. A regression has none."""
        classes = self.coding.labels if isinstance(self.coding, Classes) else np.empty(0)
        return self.training.get("classes") or list(map(str, classes))

    @property
    def has_probabilities(self) -> bool:
        return isinstance(self.coding, Classes) and self.coding.temperature is not None

    @property
    def targets(self) -> dict[Any, "Model"]:
        """The Model of each target by its name, if there are several that have one each."""
        if not isinstance(self.scorer, Several):
            return {}
        return {
            name: replace(
                own,
                encoder=replace(self.encoder, steps=(*self.encoder.steps, own.encoder)),
                lines=self.lines,
                training={**self.training, "target": str(name)},
            )
            for name, own in self.scorer.models.items()
        }

    @property
    def suffixes(self) -> list[str]:
        """For each target of a regression, what follows the name of an answer that is about it."""
        if not isinstance(self.coding, Regression) or self.coding.ndim == 1:
            return [""]
        names = list(self.scorer.models) if isinstance(self.scorer, Several) else []
        names = names or list(range(self.coding.count))
        return [f"_{name if isinstance(name, str) else k + 1}" for k, name in enumerate(names)]

    def scores(self, X: Any) -> Floats:
        """Rows by outputs, before the Coding has read them."""
        return self.scorer.scores(self.encoder.transform(X))

    def answers(self, X: Any, read: Callable[[Floats], NDArray]) -> NDArray:
        """What `read`, a method of the Coding, makes of the scores. They need not fit in memory."""
        return self.scorer.apply(self.encoder.transform(X), read)

    def predictive(self, X: Any) -> Predictive:
        """The distribution of each row's target, for a model that has `uncertainty`."""
        assert self.uncertainty is not None
        rows = self.encoder.transform(X)
        return self.uncertainty(rows, self.coding.predict(self.scorer.scores(rows)))


@dataclass(frozen=True, eq=False)
class Several(Scorer):
    """A Model for each target. Each encodes in its own way, so the rows are still a TypedTable."""

    models: dict[Any, Model]

    def scores(self, rows: Any) -> Floats:
        return np.hstack([model.scores(rows) for model in self.models.values()])

    def predictive(self, rows: Any, mean: Floats) -> Predictive:
        each = [model.predictive(rows) for model in self.models.values()]
        return Predictive.of(mean, _SideBySide(each))


class _SideBySide(NamedTuple):
    """The distributions of several targets."""

    each: list[Predictive]

    @property
    def std(self) -> Floats:
        return np.column_stack([own.std for own in self.each])

    def quantile(self, levels: Floats) -> Floats:
        return np.stack([own.quantile(levels) for own in self.each], axis=1)


def answers_as_its_model(estimator: Any) -> bool:
    """False for a foreign estimator, and for a subclass of ours that answers in its own way."""
    kind, names = type(estimator), ("predict", "decision_function", "transform")
    homes = [getattr(kind, name).__module__ for name in names if hasattr(kind, name)]
    return hasattr(kind, "__model__") and all(home.startswith("boxkernel.") for home in homes)
