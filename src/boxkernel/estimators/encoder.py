"""The command line's reading of columns, as a scikit-learn transformer."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from boxkernel.estimators.base import drafting
from boxkernel.estimators.tables import Columns, read_training, taking_tables
from boxkernel.export.registration import Convertible
from boxkernel.features.preparation import Preparation
from boxkernel.fitting.background import keep_background
from boxkernel.fitting.fitted import Encoder, Model
from boxkernel.model.coding import Transformed
from boxkernel.model.scorer import Identity
from boxkernel.readers.table import distinct_names
from boxkernel.serving.rows import read_rows
from boxkernel.table.schema import TypedTable


class TableEncoder(TransformerMixin, BaseEstimator, metaclass=Convertible):
    """Turn a raw table into numbers, as the command line does.

    Numbers are scaled, whether they are typed or written as text such as "$1,200" or "12 kg". A
    missing number becomes the median. A category becomes a column of 0 and 1 for each value, and
    one for a missing cell. A date gives its trend, time of day, weekday and season. Free text gives
    up to 64 numbers. Identifiers and constants are left out. A `TableWarning` tells of each column
    that is left out, and of cells that have to be guessed at.

    X is a pandas or polars frame, an array, a sparse matrix, a dict or a list of dicts. Named
    columns are found by name, in any order and among others. An array of numbers loses no column.

    Parameters
    ----------
    categorical : list of str or int, default=()
        Columns to read as categories although they hold numbers, by name or position from 0.
    drop : list of str or int, default=()
        Columns to leave out.
    keep : list of str or int, default=()
        Columns to use although they look like identifiers or constants.
    text : list of str or int, default=()
        Columns to read as free text. Most text is found without being named.
    scale : {"standard", "range", "none"}, default="standard"
        Numbers get mean 0 and variance 1, or run from -1 to 1, or stay. Sparse rows are stretched
        but not shifted.

    Attributes
    ----------
    categories_ : dict of str to list of str
        The values of each column that was read as categories.
    left_out_ : dict of str to str
        The reason for each column that is not used.
    with_gaps_ : list of str
        The columns that had missing cells in training. Later ones there give no further warning.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only where X has named columns.

    Examples
    --------
    >>> rows = [{"size": 1.0, "soil": "clay"}, {"size": 3.0, "soil": "sand"}]
    >>> encoder = TableEncoder().fit(rows)
    >>> encoder.get_feature_names_out().tolist()
    ['size', 'soil_clay', 'soil_sand']
    >>> encoder.transform({"size": 4.0, "soil": "sand"})
    array([[2., 0., 1.]])
    """

    def __init__(
        self,
        *,
        categorical: Columns = (),
        drop: Columns = (),
        keep: Columns = (),
        text: Columns = (),
        scale: str = "standard",
    ) -> None:
        self.categorical = categorical
        self.drop = drop
        self.keep = keep
        self.text = text
        self.scale = scale

    def fit(self, X: Any, y: Any = None) -> Self:
        """Decide what each column is, and learn its median, scale or categories."""
        self._learn(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and then `transform`, reading X once."""
        return self._encode(self._learn(X, y))

    def _learn(self, X: Any, y: Any) -> TypedTable:
        with drafting(self) as draft:
            table = read_training(draft, X, y)
            draft.preparation_ = Preparation(scale=self.scale).fit(table, y)
            keep_background(draft, table)
        return table

    def transform(self, X: Any) -> Any:
        """The numbers, then the columns of each category, and then those of each text.

        The result is sparse if the training rows were, or if there are over 1,000 categories.
        """
        check_is_fitted(self, "schema_")
        return self._encode(read_rows(self, X))

    def _encode(self, table: TypedTable) -> Any:
        encoded = self.preparation_.transform(table)
        asked = getattr(self, "_sklearn_output_config", {}).get("transform")
        as_frame = (asked or get_config()["transform_output"]) != "default"
        return encoded.toarray() if as_frame and sparse.issparse(encoded) else encoded

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A number keeps its name. A category is `column_value`, or `column_nan` if missing."""
        check_is_fitted(self)
        schema = self.schema_
        known = list(getattr(self, "feature_names_in_", schema.file_columns))
        given = known if input_features is None else list(input_features)
        if len(given) != len(known):
            raise ValueError(f"input_features should have length equal to {len(known)}.")
        if given != known and hasattr(self, "feature_names_in_"):
            raise ValueError("input_features is not equal to feature_names_in_.")
        spelt = dict(zip(schema.file_columns, given, strict=True))
        names = [spelt[name] + suffix for name, suffix in self.preparation_.describe(schema)]
        return np.array(names if len(set(names)) == len(names) else distinct_names(names, "X"), "O")

    @property
    def categories_(self) -> dict[str, list[str]]:
        return self.schema_.categories

    @property
    def left_out_(self) -> dict[str, str]:
        return self.schema_.left_out

    @property
    def with_gaps_(self) -> list[str]:
        return list(self.schema_.incomplete)

    def __model__(self) -> Model:
        encoder = Encoder.of(self, partial(read_rows, self), self.preparation_)
        return Model(
            encoder, Identity(), Transformed(len(self.preparation_.describe(self.schema_))), self
        )

    def __sklearn_tags__(self) -> Tags:
        return taking_tables(super().__sklearn_tags__())
