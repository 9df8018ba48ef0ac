"""The command line's reading of columns, as a scikit-learn transformer."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from boxkernel.estimators.convertible import convertible
from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted, listed
from boxkernel.table.columns import Column, choose_columns
from boxkernel.table.inputs import as_rows, as_table, has_names, names_of, renamed
from boxkernel.table.notes import notes_as_warnings
from boxkernel.table.preparation import Preparation
from boxkernel.table.schema import Schema
from boxkernel.table.table import Table, distinct_names

Columns = Sequence[str | int] | str


@convertible
class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a raw table into numbers, as the command line does.

    Numbers, typed or written as text such as "$1,200" or "12 kg", are scaled, and a gap among
    them becomes the median. Text and categories become a column of 0 and 1 for each value, a gap
    included. Identifiers, free text, dates and constants are left out. Each such decision, and
    each cell that has to be guessed at, is told in a `TableWarning`.

    X is a pandas or polars frame, an array, a sparse matrix, a dict or a list of dicts. Named
    columns are found by name, in any order and among others. An array of numbers loses no column.

    Parameters
    ----------
    categorical : list of str or int, default=()
        Columns to read as categories although they hold numbers, by name or position from 0.
    drop : list of str or int, default=()
        Columns to leave out.
    keep : list of str or int, default=()
        Columns to use although they look like identifiers, dates or constants.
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
        The columns that had gaps in training. Later gaps in them give no further warning.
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
        scale: str = "standard",
    ) -> None:
        self.categorical = categorical
        self.drop = drop
        self.keep = keep
        self.scale = scale

    def fit(self, X: Any, y: Any = None) -> Self:
        """Decide what each column is, and learn its median, scale or categories."""
        self._learn(as_rows(X))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and then `transform`, reading X once."""
        return self._encode(self._learn(as_rows(X)))

    def _learn(self, rows: Any) -> Any:
        schema = infer_schema(rows, categorical=self.categorical, drop=self.drop, keep=self.keep)
        preparation = Preparation(scale=self.scale, categorical=tuple(schema.categorical))
        matrix = schema.read(rows)
        self.preparation_ = preparation.fit(matrix)
        keep_columns(self, rows, schema, matrix)
        return matrix

    def transform(self, X: Any) -> Any:
        """The numbers, and then the columns of each category.

        The result is sparse if the training rows were, or if there are over 1,000 categories.
        """
        return self._encode(read_columns(self, X))

    def _encode(self, matrix: Any) -> Any:
        encoded = self.preparation_.transform(matrix)
        asked = getattr(self, "_sklearn_output_config", {}).get("transform")
        as_frame = (asked or get_config()["transform_output"]) != "default"
        return encoded.toarray() if as_frame and sparse.issparse(encoded) else encoded

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A number keeps its name. A category is `column_value`, and its gap `column_nan`."""
        check_is_fitted(self)
        schema = self.schema_
        own = list(getattr(self, "feature_names_in_", schema.file_columns))
        given = own if input_features is None else list(input_features)
        if len(given) != len(own):
            raise ValueError(f"input_features should have length equal to {len(own)}.")
        if given != own and hasattr(self, "feature_names_in_"):
            raise ValueError("input_features is not equal to feature_names_in_.")
        spelt = dict(zip(schema.file_columns, given, strict=True))
        names = [spelt[name] for name in schema.names if name not in schema.categories]
        for j, codes in zip(schema.categorical, self.preparation_.seen_, strict=True):
            name, values = schema.names[j], schema.categories[schema.names[j]]
            names += [f"{spelt[name]}_{values[int(k)] if k >= 0 else 'nan'}" for k in codes]
        return np.array(names if len(set(names)) == len(names) else distinct_names(names, "X"), "O")

    @property
    def categories_(self) -> dict[str, list[str]]:
        return self.schema_.categories

    @property
    def left_out_(self) -> dict[str, str]:
        return self.schema_.left_out

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        given = tags.input_tags
        given.allow_nan = given.categorical = given.string = given.sparse = True
        return tags


def keep_columns(estimator: Any, rows: Any, schema: Schema, matrix: Any) -> None:
    """Set the attributes by which an estimator of raw tables knows its columns again."""
    estimator.schema_, estimator.with_gaps_ = schema, schema.with_gaps(matrix)
    estimator.n_features_in_ = rows.shape[1]
    vars(estimator).pop("feature_names_in_", None)
    if has_names(rows):
        estimator.feature_names_in_ = np.array(names_of(rows), object)


def read_columns(estimator: Any, X: Any) -> Any:
    """The raw matrix of new rows, for an estimator that `keep_columns` has served."""
    check_is_fitted(estimator, "schema_")
    rows, schema, width = as_rows(X), estimator.schema_, estimator.n_features_in_
    if not (has_names(rows) and schema.has_header) and rows.shape[1] != width:
        raise ValueError(
            f"X has {rows.shape[1]} features, but {type(estimator).__name__} is expecting {width} "
            "features as input."
        )
    return schema.read(rows, usual_gaps=estimator.with_gaps_)


def infer_schema(
    X: Any, *, categorical: Columns = (), drop: Columns = (), keep: Columns = ()
) -> Schema:
    """What each column of a caller's table is. `Schema.read` then gives its raw matrix."""
    rows = as_rows(X)
    table, named = _named_table(rows)
    as_text, dropped, kept = (
        _resolve(table, given, Setting(name))
        for name, given in (("categorical", categorical), ("drop", drop), ("keep", keep))
    )
    if clash := [name for name in dropped if name in (*kept, *as_text)]:
        raise ValueError(
            Message(Setting("drop"), f" leaves out {listed(clash)}, which is also asked for.")
        )
    names = [name for name in table.names if name not in dropped]
    only_numbers = not hasattr(rows, "columns") and rows.dtype.kind in "iuf"
    with notes_as_warnings():
        examined = [name for name in names if name in as_text] if only_numbers else names
        found, left_out = choose_columns(table, examined, keep=kept, categorical=as_text)
    known = {column.name: column for column in found}
    columns = [known.get(name) or Column(name) for name in names if name not in left_out]
    if not columns:
        size = f"X, with {counted(len(table), 'sample')}, has no column left to learn from; see "
        raise ValueError(Message(size, Setting("keep"), " and ", Setting("drop"), "."))
    return Schema(
        names=[column.name for column in columns],
        categories={column.name: column.categories for column in columns if column.categories},
        units={column.name: column.unit for column in columns if column.unit},
        sparse=table.matrix is not None,
        left_out=left_out | dict.fromkeys(dropped, "asked"),
        file_columns=table.names,
        has_header=named,
        target="",
    )


def _named_table(rows: Any) -> tuple[Table, bool]:
    """The table, and whether its names are its own. Others are x0, x1, ... as in scikit-learn."""
    if has_names(rows):
        return as_table(rows), True
    names = [f"x{j}" for j in range(rows.shape[1])]
    table = as_table(rows, names)
    if table.matrix is None:
        table = replace(renamed(table, names), has_header=True)
    return table, False


def _resolve(table: Table, given: Any, setting: Setting) -> list[str]:
    """The columns that a parameter lists, by name, by position, or as a mask."""
    names = table.names
    given = [] if given is None else [given] if np.isscalar(given) else list(given)
    if len(given) == len(names) and all(isinstance(item, bool | np.bool_) for item in given):
        given = np.flatnonzero(given).tolist()
    found = []
    for item in given:
        is_position = isinstance(item, Integral) and -len(names) <= int(item) < len(names)
        name = names[item] if is_position else isinstance(item, str) and table.find(item)
        if not name:
            raise ValueError(
                Message(f"X has no column {item!r} (", setting, f"). It has {listed(names, 20)}.")
            )
        found.append(name)
    return found
